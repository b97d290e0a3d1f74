name: Shared checkups

on:
  pull_request:
    paths: ["results/shared/**"]

permissions:
  contents: read

jobs:
  validate:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    steps:
      # The base, so that the validator is not the pull request's.
      - uses: actions/checkout@v7
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          fetch-depth: 0
          persist-credentials: false
      - uses: ./
        with:
          args: --version
      - run: |
          git fetch --quiet origin "pull/$NUMBER/head"
          .ci/shared-check "$BASE" "$HEAD"
        env:
          NUMBER: ${{ github.event.pull_request.number }}
          BASE: ${{ github.event.pull_request.base.sha }}
          HEAD: ${{ github.event.pull_request.head.sha }}
