# Tries the action on one of the bundled guests.
name: allocations
on: pull_request

permissions:
  contents: read
  pull-requests: write

jobs:
  review:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: ./
        with:
          module: fixtures/moonbit/markup_after.wasm
          token: ${{ github.token }}
