name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    container: debian:12
    steps:
      - run: apt-get update && apt-get install --yes --no-install-recommends bzip2 ca-certificates git
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: git config --global --add safe.directory "$PWD"
      - run: .ci/run

  packages:
    if: startsWith(github.ref, 'refs/tags/')
    needs: checks
    strategy:
      matrix:
        include:
          - runner: ubuntu-24.04
            setup: conda
          - runner: ubuntu-24.04-arm
            setup: debian
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    container: debian:12
    env:
      STOKER_SETUP: ${{ matrix.setup }}
    steps:
      - run: apt-get update && apt-get install --yes --no-install-recommends bzip2 ca-certificates git
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: ./run package
      - uses: actions/upload-artifact@v4
        with:
          name: packages-${{ runner.arch }}
          path: dist/
          if-no-files-found: error
