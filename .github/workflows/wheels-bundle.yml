# One bundle: a build in up to four jobs, then the test on a GPU. wheels.yml calls it.
name: Bundle

on:
  workflow_call:
    inputs:
      job: { type: string, required: true }
      site-url: { type: string, required: true }
      tool-repository: { type: string, required: true }
      tool-ref: { type: string, required: true }
    secrets:
      cache-user:
        required: false
      cache-password:
        required: false

permissions: {}

jobs:
  first:
    name: Build
    uses: ./.github/workflows/wheels-build.yml
    permissions:
      contents: read
    with:
      job: ${{ inputs.job }}
      site-url: ${{ inputs.site-url }}
      tool-repository: ${{ inputs.tool-repository }}
      tool-ref: ${{ inputs.tool-ref }}
      hands-over-as: first
    secrets:
      cache-user: ${{ secrets.cache-user }}
      cache-password: ${{ secrets.cache-password }}

  second:
    name: Build, part 2
    needs: first
    if: needs.first.outputs.status == 'stopped'
    uses: ./.github/workflows/wheels-build.yml
    permissions:
      contents: read
    with:
      job: ${{ inputs.job }}
      site-url: ${{ inputs.site-url }}
      tool-repository: ${{ inputs.tool-repository }}
      tool-ref: ${{ inputs.tool-ref }}
      continues: first
      hands-over-as: second
    secrets:
      cache-user: ${{ secrets.cache-user }}
      cache-password: ${{ secrets.cache-password }}

  third:
    name: Build, part 3
    needs: second
    if: needs.second.outputs.status == 'stopped'
    uses: ./.github/workflows/wheels-build.yml
    permissions:
      contents: read
    with:
      job: ${{ inputs.job }}
      site-url: ${{ inputs.site-url }}
      tool-repository: ${{ inputs.tool-repository }}
      tool-ref: ${{ inputs.tool-ref }}
      continues: second
      hands-over-as: third
    secrets:
      cache-user: ${{ secrets.cache-user }}
      cache-password: ${{ secrets.cache-password }}

  fourth:
    name: Build, part 4
    needs: third
    if: needs.third.outputs.status == 'stopped'
    uses: ./.github/workflows/wheels-build.yml
    permissions:
      contents: read
    with:
      job: ${{ inputs.job }}
      site-url: ${{ inputs.site-url }}
      tool-repository: ${{ inputs.tool-repository }}
      tool-ref: ${{ inputs.tool-ref }}
      continues: third
    secrets:
      cache-user: ${{ secrets.cache-user }}
      cache-password: ${{ secrets.cache-password }}

  gpu:
    name: Test on the GPU
    needs: [first, second, third, fourth]
    if: ${{ !cancelled() && fromJSON(inputs.job).gpu_runner && contains(needs.*.outputs.status, 'built') }}
    runs-on: ${{ fromJSON(inputs.job).gpu_runner }}
    timeout-minutes: 120
    permissions:
      contents: read
    defaults:
      run:
        shell: ${{ fromJSON(inputs.job).shell }}
    env:
      UV_PYTHON_PREFERENCE: only-managed
    steps:
      # Also clears what an earlier night left on the runner.
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          repository: ${{ inputs.tool-repository }}
          ref: ${{ inputs.tool-ref }}
          path: rocm-build-tool
          persist-credentials: false
      # setup-python would need an administrator, and a PowerShell that may run scripts.
      - uses: astral-sh/setup-uv@20cfd1bf945f4377ade1205e4dbc17946fc9a30d # v10.0.1
        with:
          version: "0.12.4"
          python-version: "3.12"
          activate-environment: true
          venv-path: ${{ runner.temp }}/rocm-build
          no-project: true
          enable-cache: false
        env:
          UV_PYTHON_INSTALL_DIR: ${{ runner.tool_cache }}/uv-python
      - run: uv pip install --reinstall-package rocm-build ./rocm-build-tool
      - id: python
        run: uv venv --no-project --clear wheel-python
        env:
          UV_PYTHON: ${{ fromJSON(inputs.job).python }}
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: untested-${{ fromJSON(inputs.job).id }}
          path: bundle
      - id: verify
        run: rocm-build verify --bundle bundle --require-gpu --junit junit.xml
        env:
          ROCM_BUILD_PYTHON: ./wheel-python
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: bundle-${{ fromJSON(inputs.job).id }}
          path: bundle
          compression-level: 0
          retention-days: 2
          overwrite: true
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: gpu-report-${{ fromJSON(inputs.job).id }}
          path: junit.xml
          overwrite: true
