# Builds, tests and publishes all that a nightly.toml lists. Other repositories can call it.
name: Wheels

on:
  workflow_call:
    inputs:
      config:
        type: string
        default: nightly.toml
      target:
        description: Build only the jobs that hold this target.
        type: string
        default: ""
      keep:
        description: Bundles to keep for each target, torch ref and Python.
        type: number
        default: 3
      site-url:
        description: The Pages address, if it is not OWNER.github.io/REPOSITORY.
        type: string
        default: ""
      tool-repository:
        description: Where rocm-build is, if not in the calling repository.
        type: string
        default: ${{ github.repository }}
      tool-ref:
        type: string
        default: ""
    secrets:
      cache-user:
        required: false
      cache-password:
        required: false

permissions: {}

jobs:
  plan:
    name: Plan
    # A pull request must never reach a self-hosted runner, whatever the caller's triggers are.
    if: contains(fromJSON('["schedule", "workflow_dispatch", "push"]'), github.event_name)
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: read
    outputs:
      matrix: ${{ steps.matrix.outputs.matrix }}
      site-url: ${{ steps.site.outputs.url }}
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
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.12"
      - run: python -m pip install ./rocm-build-tool
      - id: matrix
        run: rocm-build ci matrix "$CONFIG" --target "$TARGET"
        env:
          CONFIG: ${{ inputs.config }}
          TARGET: ${{ inputs.target }}
      - id: site
        run: echo "url=${GIVEN:-https://$GITHUB_REPOSITORY_OWNER.github.io/${GITHUB_REPOSITORY#*/}}" >> "$GITHUB_OUTPUT"
        env:
          GIVEN: ${{ inputs.site-url }}

  bundle:
    name: ${{ matrix.name }}
    needs: plan
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.matrix) }}
    uses: ./.github/workflows/wheels-bundle.yml
    permissions:
      contents: read
    with:
      job: ${{ toJSON(matrix) }}
      site-url: ${{ needs.plan.outputs.site-url }}
      tool-repository: ${{ inputs.tool-repository }}
      tool-ref: ${{ inputs.tool-ref }}
    secrets:
      cache-user: ${{ secrets.cache-user }}
      cache-password: ${{ secrets.cache-password }}

  publish:
    name: Publish
    needs: [plan, bundle]
    # One broken target does not hold back the others.
    if: ${{ !cancelled() && needs.plan.result == 'success' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    environment: github-pages
    concurrency:
      group: wheel-index
    permissions:
      contents: write # releases hold the files, and a branch holds the pages
      pages: write # serves the index
      id-token: write # Pages asks for it
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          repository: ${{ inputs.tool-repository }}
          ref: ${{ inputs.tool-ref }}
          path: rocm-build-tool
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.12"
      - run: python -m pip install ./rocm-build-tool
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: bundle-*
          path: bundles
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          path: site
          persist-credentials: true # for the push
      - id: open
        name: Open the branch of the index
        working-directory: site
        # Should the fetch fail by accident, the push is refused and nothing is deployed.
        run: |
          if git fetch --depth 1 origin wheel-index; then
            git switch --force-create wheel-index FETCH_HEAD
          else
            git switch --orphan wheel-index
          fi
      - id: publish
        if: hashFiles('bundles/**/manifest.json') != ''
        run: rocm-build publish bundles --to site --keep "$KEEP" --site-url "$SITE_URL" --files-dir assets --files-url "$FILES_URL"
        continue-on-error: true # it may have refused only one bundle; the last step judges
        env:
          KEEP: ${{ inputs.keep }}
          SITE_URL: ${{ needs.plan.outputs.site-url }}
          FILES_URL: ${{ github.server_url }}/${{ github.repository }}/releases/download
      - id: upload
        name: Upload the files, then push the pages
        if: steps.publish.outputs.published
        run: |
          for folder in $ADDED; do
            # A draft is what an upload that was cut off leaves.
            draft=$(gh release view "$folder" --json isDraft --jq .isDraft || true)
            if [ "$draft" = true ]; then gh release delete "$folder" --yes; fi
            if [ "$draft" != false ]; then gh release create "$folder" --prerelease --notes "Files of $SITE_URL" "assets/$folder"/*; fi
          done
          cd site
          git add --all -- . ':!.publish.lock'
          git -c user.name=rocm-build -c user.email=rocm-build@localhost commit --allow-empty --message "Publish wheels"
          git push origin wheel-index
        env:
          ADDED: ${{ steps.publish.outputs.added }}
          SITE_URL: ${{ needs.plan.outputs.site-url }}
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
      - id: pages
        if: steps.publish.outputs.published
        uses: actions/upload-pages-artifact@56afc609e74202658d3ffba0e8f6dda462b719fa # v3.0.1
        with:
          path: site
      - id: deploy
        name: Deploy the pages under their own commit
        if: steps.publish.outputs.published
        # Pages ignores a commit that it has deployed before, and deploy-pages always names the workflow's.
        run: |
          answer=$(curl --fail --silent --show-error --retry 3 --header "Authorization: Bearer $ACTIONS_ID_TOKEN_REQUEST_TOKEN" "$ACTIONS_ID_TOKEN_REQUEST_URL")
          token=$(python -c 'import json, sys; print(json.load(sys.stdin)["value"])' <<< "$answer")
          echo "::add-mask::$token"
          commit=$(git -C site rev-parse HEAD)
          gh api "repos/$GH_REPO/pages/deployments" --field "artifact_id=$ARTIFACT" --raw-field "pages_build_version=$commit" --raw-field "oidc_token=$token"
        env:
          ARTIFACT: ${{ steps.pages.outputs.artifact_id }}
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
      - id: served
        if: steps.publish.outputs.published
        run: rocm-build ci served site "$SITE_URL"
        env:
          SITE_URL: ${{ needs.plan.outputs.site-url }}
      - id: prune
        name: Delete the files that no page names any more
        if: steps.served.outcome == 'success'
        run: for folder in $REMOVED; do gh release delete "$folder" --cleanup-tag --yes; done
        env:
          REMOVED: ${{ steps.publish.outputs.removed }}
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
      - name: Fail if a bundle was refused
        if: steps.publish.outcome == 'failure'
        run: exit 1
