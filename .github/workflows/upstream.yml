# Tries the start of a real build on Windows, with AMD's SDK and PyTorch's sources, for each row of the version table.
name: Upstream

on:
  schedule:
    - cron: "43 4 * * 1"
  workflow_dispatch:

permissions: {}

jobs:
  plan:
    name: Plan
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: read
    outputs:
      refs: ${{ steps.refs.outputs.refs }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.12"
      - run: python -m pip install .
      - id: refs
        run: rocm-build ci refs

  start:
    name: torch ${{ matrix.torch }} on ${{ matrix.os }}
    needs: plan
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    permissions:
      contents: read
    strategy:
      fail-fast: false
      matrix:
        torch: ${{ fromJSON(needs.plan.outputs.refs) }}
        os: [windows-2022, windows-2025-vs2026] # the two need different fixups
    env:
      ROCM_BUILD_TARGET: gfx1150
      ROCM_BUILD_TORCH: ${{ matrix.torch }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.12"
      - id: install
        run: python -m pip install .
      - id: canary
        run: rocm-build --until canary --log-dir logs/canary
      # The sources can be tried even where the compiler failed.
      - id: patch
        if: ${{ !cancelled() && steps.install.outcome == 'success' }}
        run: rocm-build --until patch --log-dir logs/patch
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: logs-${{ matrix.os }}-${{ strategy.job-index }}
          path: logs
