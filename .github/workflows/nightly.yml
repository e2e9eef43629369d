name: Nightly

on:
  schedule:
    - cron: "17 1 * * *"
  workflow_dispatch:
    inputs:
      target:
        description: One target of nightly.toml, such as gfx1150. Empty builds them all.
        type: string
        default: ""

permissions: {}

concurrency:
  group: nightly

jobs:
  wheels:
    name: Wheels
    uses: ./.github/workflows/wheels.yml
    permissions:
      contents: write # releases hold the files, and a branch holds the pages
      pages: write # serves the index
      id-token: write # Pages asks for it
    with:
      target: ${{ inputs.target || '' }}
    secrets:
      cache-user: ${{ secrets.ROCM_BUILD_CACHE_USER }}
      cache-password: ${{ secrets.ROCM_BUILD_CACHE_PASSWORD }}
