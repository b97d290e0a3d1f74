name: Nightly

on:
  schedule:
    - cron: "17 1 * * *"
  workflow_dispatch:

permissions: {}

# A new night ends the last one's jobs that still wait for an offline runner.
concurrency:
  group: nightly
  cancel-in-progress: true

jobs:
  plan:
    if: vars.FAULTLINE_RUNNERS != ''
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: read
    outputs:
      jobs: ${{ steps.plan.outputs.jobs }}
      count: ${{ steps.plan.outputs.count }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - id: plan
        run: cargo xtask night plan
        env:
          FAULTLINE_RUNNERS: ${{ vars.FAULTLINE_RUNNERS }}

  run:
    name: run ${{ matrix.kind }} ${{ matrix.shard }}
    needs: plan
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.plan.outputs.jobs) }}
    runs-on: ${{ matrix.labels }}
    timeout-minutes: 295
    defaults:
      run:
        shell: ${{ matrix.shell }}
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
          # Keeps the last build.
          clean: false
      - run: cargo xtask night run
        timeout-minutes: 255
        env:
          KIND: ${{ matrix.kind }}
          SHARD: ${{ matrix.shard }}
          FAULTLINE_NIGHT_FLAGS: ${{ vars.FAULTLINE_NIGHT_FLAGS }}
      - run: cargo xtask night sweep
        if: ${{ !cancelled() }}
        timeout-minutes: 30
        env:
          KIND: ${{ matrix.kind }}
          SHARD: ${{ matrix.shard }}
          FAULTLINE_SWEEP_SECONDS: ${{ vars.FAULTLINE_SWEEP_SECONDS }}
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: results-${{ matrix.kind }}-${{ matrix.index }}
          path: target/night
          if-no-files-found: ignore
          retention-days: 7

  wait:
    needs: plan
    runs-on: ubuntu-latest
    timeout-minutes: 320
    permissions:
      actions: read
      contents: read
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: cargo xtask night wait
        env:
          GH_TOKEN: ${{ github.token }}
          JOBS: ${{ needs.plan.outputs.count }}

  publish:
    needs: [plan, wait]
    if: always() && needs.plan.result == 'success'
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: write
    outputs:
      site: ${{ steps.site.outcome }}
    steps:
      - uses: actions/checkout@v7
        with:
          ref: ${{ github.ref }}
      - uses: actions/download-artifact@v8
        with:
          pattern: results-*
          path: target/night
          merge-multiple: true
      - run: cargo xtask night merge
      - run: cargo xtask night summary
      - run: cargo xtask site --out site
      - id: site
        uses: actions/upload-pages-artifact@v5
        with:
          path: site
      - run: cargo xtask night commit
        if: ${{ !cancelled() }}
      # Last, so that news turns the night red and stops nothing.
      - run: cargo xtask check

  pages:
    needs: publish
    if: always() && needs.publish.outputs.site == 'success'
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - id: deploy
        uses: actions/deploy-pages@v5
