name: Nightly

on:
  schedule:
    - cron: "17 1 * * *"
  workflow_dispatch:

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
    secrets:
      cache-user: ${{ secrets.ROCM_BUILD_CACHE_USER }}
      cache-password: ${{ secrets.ROCM_BUILD_CACHE_PASSWORD }}
