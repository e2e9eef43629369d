# The quick form of the real tier: PyTorch's and llama.cpp's own sources, with Debian's ROCm.
name: Real build

on:
  schedule:
    - cron: "29 3 * * 0"
  workflow_dispatch:

permissions: {}

jobs:
  real:
    name: Real sources and compilers
    runs-on: ubuntu-24.04
    timeout-minutes: 240
    permissions:
      contents: read
    env:
      ROCM_BUILD_TEST_REAL: /opt/rocm-build-real
      ROCM_BUILD_TEST_THEROCK: /opt/therock
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0 # some tests run the released commit
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.12"
      - name: Make room for the Debian root, which takes 12 GB
        run: sudo rm -rf /usr/local/lib/android /usr/local/.ghcup /usr/share/dotnet /usr/share/swift
      - run: python -m pip install -e ".[test]"
      - run: sudo git clone --quiet https://github.com/ROCm/TheRock.git "$ROCM_BUILD_TEST_THEROCK"
      # sudo resets PATH, whatever else it is told to keep.
      - run: sudo --preserve-env env "PATH=$PATH" python -m tests.real.provision
      - run: sudo --preserve-env env "PATH=$PATH" python -m pytest -n0 tests/real
