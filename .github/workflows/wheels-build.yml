# One job of a build, on a CPU runner. wheels-bundle.yml calls it.
# Values travel in variables, so each command reads the same in cmd and in bash.
# A step is one command, because cmd goes on after a failure.
name: Build

on:
  workflow_call:
    inputs:
      job: { type: string, required: true }
      site-url: { type: string, required: true }
      tool-repository: { type: string, required: true }
      tool-ref: { type: string, required: true }
      continues: { type: string, default: "" }
      hands-over-as: { type: string, default: "" }
    outputs:
      status:
        value: ${{ jobs.build.outputs.status }}
    secrets:
      cache-user:
        required: false
      cache-password:
        required: false

permissions: {}

jobs:
  build:
    name: Build
    runs-on: ${{ fromJSON(inputs.job).runner }}
    timeout-minutes: 1380 # the token lasts a day; hosted runners end after six hours regardless
    permissions:
      contents: read
    outputs:
      status: ${{ steps.build.outputs.status || steps.resume.outputs.status }}
    defaults:
      run:
        shell: ${{ fromJSON(inputs.job).shell }}
    env:
      # A hosted image's own Python keeps its files' times from job to job, so Ninja finds nothing changed.
      UV_PYTHON_PREFERENCE: ${{ fromJSON(inputs.job).hosted && 'system' || 'only-managed' }}
      ROCM_BUILD_WORKSPACE: ${{ fromJSON(inputs.job).workspace }}
      ROCM_BUILD_TIME_LIMIT: ${{ fromJSON(inputs.job).time_limit }}
    steps:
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
      - id: build
        if: ${{ !inputs.continues }}
        run: rocm-build --update --junit logs/junit.xml
        continue-on-error: true # exit 75 is no failure; a later step judges
        env:
          ROCM_BUILD_TARGET: ${{ fromJSON(inputs.job).target }}
          ROCM_BUILD_TORCH: ${{ fromJSON(inputs.job).torch }}
          ROCM_BUILD_RECIPE: ${{ fromJSON(inputs.job).recipe }}
          ROCM_BUILD_PYTHON: ./wheel-python
          ROCM_BUILD_PUBLISHED: ${{ inputs.site-url }}
          ROCM_BUILD_CACHE_USER: ${{ secrets.cache-user }}
          ROCM_BUILD_CACHE_PASSWORD: ${{ secrets.cache-password }}
      - if: inputs.continues
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: workspace-${{ inputs.continues }}-${{ fromJSON(inputs.job).id }}
      - id: unpack
        if: inputs.continues
        run: rocm-build ci unpack workspace.tar.zst
      - id: resume
        if: inputs.continues
        run: rocm-build resume --junit logs/junit.xml
        continue-on-error: true
        env:
          ROCM_BUILD_CACHE_USER: ${{ secrets.cache-user }}
          ROCM_BUILD_CACHE_PASSWORD: ${{ secrets.cache-password }}
      - id: pack
        if: contains(steps.*.outputs.status, 'stopped') && fromJSON(inputs.job).hosted && inputs.hands-over-as
        run: rocm-build ci pack workspace.tar.zst
      - if: steps.pack.outcome == 'success'
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: workspace-${{ inputs.hands-over-as }}-${{ fromJSON(inputs.job).id }}
          path: workspace.tar.zst
          compression-level: 0
          retention-days: 1
          overwrite: true
      - name: Fail unless the build is done or handed over
        if: contains(steps.*.outcome, 'failure') && steps.pack.outcome != 'success'
        run: exit 1
      - if: contains(steps.*.outputs.status, 'built')
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: ${{ fromJSON(inputs.job).gpu_runner && 'untested' || 'bundle' }}-${{ fromJSON(inputs.job).id }}
          path: ${{ steps.build.outputs.bundle || steps.resume.outputs.bundle }}
          compression-level: 0
          retention-days: 2
          overwrite: true
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: logs-${{ inputs.hands-over-as || 'last' }}-${{ fromJSON(inputs.job).id }}
          path: logs
          overwrite: true
