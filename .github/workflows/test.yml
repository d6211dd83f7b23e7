name: Test

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    name: ${{ matrix.command }}
    runs-on: ubuntu-24.04
    # The scripts install what they need from Debian and conda-forge.
    container:
      image: mambaorg/micromamba:debian12
      options: --user root
    strategy:
      fail-fast: false
      matrix:
        command:
          - .ci/run
          - scripts/sanitize thread
          - scripts/sanitize fuzz
          - scripts/test-platforms arm64
          - scripts/test-platforms windows
          - scripts/test-platforms wheels
    steps:
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
      - run: ${{ matrix.command }}
