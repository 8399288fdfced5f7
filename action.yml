name: memprofile
description: Shows what a pull request does to a WebAssembly module's allocations, and holds them to a budget.
branding:
  icon: bar-chart-2
  color: purple

inputs:
  module:
    description: Path of the .wasm file, once it is built.
    required: true
  build:
    description: Shell command that builds the module. It runs in the head's checkout and in the base's. Leave it out for a module that is committed.
    default: ""
  args:
    description: Run options and the guest's arguments, quoted as in a shell, such as `--dir data -- data/big.json`.
    default: ""
  budget:
    description: Path of the budget file. Without this, memprofile.toml is used if it exists.
    default: ""
  check-args:
    description: Further options for `memprofile check`, such as `--expect-status 1`.
    default: ""
  base:
    description: The commit to compare with.
    default: ${{ github.event.pull_request.base.sha }}
  token:
    description: A token that may write to pull requests. With one, a single comment is kept up to date.
    default: ""
  working-directory:
    description: The folder that the paths and the build command start from.
    default: .

runs:
  using: composite
  steps:
    - name: Install memprofile
      shell: bash
      run: command -v memprofile || cargo install --locked --path "$GITHUB_ACTION_PATH"
    - name: Compare allocations
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        INPUT_MODULE: ${{ inputs.module }}
        INPUT_BUILD: ${{ inputs.build }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_BUDGET: ${{ inputs.budget }}
        INPUT_CHECK_ARGS: ${{ inputs.check-args }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_TOKEN: ${{ inputs.token }}
        PULL_REQUEST: ${{ github.event.pull_request.number }}
      run: bash "$GITHUB_ACTION_PATH/action/review.sh"
