name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/cache@v4
        with:
          path: ${{ runner.temp }}/cache
          key: ci-${{ hashFiles('Cargo.lock', '.ci/*') }}
          restore-keys: ci-
      - uses: mamba-org/setup-micromamba@v2
      # The tests give vaults to other users and make networks of their own, so they run as root.
      - run: sudo --preserve-env env "PATH=$PATH" "HOME=$HOME" .ci/run
        env:
          CI_CACHE: ${{ runner.temp }}/cache
      - run: sudo chown --recursive "$USER" "$RUNNER_TEMP/cache"
