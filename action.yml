name: memprofile
description: Shows what a pull request does to a WebAssembly module's allocations, and holds them to a budget.
branding:
  icon: bar-chart-2
  color: purple

inputs:
  module:
    description: Path of the .wasm file, once it is built. For several, write one on each line.
    default: ""
  command:
    description: A command to profile in place of a module, such as `cargo memprofile test` or `npx vitest run`. For several, write one on each line.
    default: ""
  build:
    description: Shell command that builds the module, or installs what the command needs. It runs in the head's checkout and in the base's.
    default: ""
  args:
    description: Run options and the guest's arguments, quoted as in a shell, such as `--dir data -- data/big.json`.
    default: ""
  budget:
    description: Path of the budget file, or one on each line for the modules and then the commands. Without this, memprofile.toml is used if it exists.
    default: ""
  check-args:
    description: Further options for `memprofile check`, such as `--expect-status 1`.
    default: ""
  base:
    description: The commit to compare with. For a pull request, its base as the checkout has it. For a push, the branch's earlier tip.
    default: ${{ github.event.pull_request.base.sha || github.event.before }}
  token:
    description: A token that may write to pull requests. With one, a single comment is kept up to date.
    default: ""
  working-directory:
    description: The folder that the paths and the build command start from.
    default: .

runs:
  using: composite
  steps:
    - name: Look for memprofile
      id: find
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/action/install.sh" find
    - name: Restore memprofile
      id: restore
      if: steps.find.outputs.key != ''
      uses: actions/cache/restore@v4
      with:
        path: ${{ steps.find.outputs.folder }}
        key: ${{ steps.find.outputs.key }}
    - name: Build memprofile
      if: steps.find.outputs.key != '' && steps.restore.outputs.cache-hit != 'true'
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/action/install.sh" build
    # The plain cache action saves only if the job succeeds, and a broken budget fails it.
    - name: Save memprofile
      if: steps.find.outputs.key != '' && steps.restore.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ steps.find.outputs.folder }}
        key: ${{ steps.find.outputs.key }}
    - name: Compare allocations
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        INPUT_MODULE: ${{ inputs.module }}
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_BUILD: ${{ inputs.build }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_BUDGET: ${{ inputs.budget }}
        INPUT_CHECK_ARGS: ${{ inputs.check-args }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_TOKEN: ${{ inputs.token }}
        PULL_REQUEST: ${{ github.event.pull_request.number }}
        PULL_REQUEST_BASE: ${{ github.event.pull_request.base.sha }}
        PULL_REQUEST_HEAD: ${{ github.event.pull_request.head.sha }}
      run: bash "$GITHUB_ACTION_PATH/action/review.sh"
