name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  DO_NOT_TRACK: "1"

jobs:
  linux:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: astral-sh/setup-uv@v6
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v2
      - run: bash .ci/run

  others:
    strategy:
      fail-fast: false
      matrix:
        include:
          - {os: ubuntu-latest, python: "3.13", resolution: highest}
          # Old releases of DuckDB and sqlglot differ from the oracle's recorded answers.
          - {os: ubuntu-latest, python: "3.11", resolution: lowest-direct, options: --ignore tests/oracle}
          - {os: windows-latest, python: "3.12", resolution: highest}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: astral-sh/setup-uv@v6
        with:
          python-version: ${{ matrix.python }}
      # Without CI set, the tests that need Postgres or Chromium skip.
      - run: CI='' uv run --resolution ${{ matrix.resolution }} pytest -n auto ${{ matrix.options }}
        shell: bash
