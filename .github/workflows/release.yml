name: Release

on:
  push:
    tags: ["v*"]

permissions: {}

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
          fetch-depth: 0
      - name: The tag is the version
        run: test "v$(cargo pkgid faultline | sed 's/.*@//')" = "$GITHUB_REF_NAME"
      - run: .ci/run
      - run: .ci/install-check

  build:
    strategy:
      matrix:
        include:
          # Built in an old Debian, so that it runs with the C library of later systems.
          - { os: ubuntu-latest, container: "rust:1-bookworm", name: linux-x86_64, features: "" }
          - { os: macos-latest, container: "", name: macos-aarch64, features: metal }
          - { os: windows-latest, container: "", name: windows-x86_64, features: "" }
    runs-on: ${{ matrix.os }}
    container: ${{ matrix.container }}
    timeout-minutes: 60
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: .ci/archive
        shell: bash
        env:
          NAME: faultline-${{ github.ref_name }}-${{ matrix.name }}
          FEATURES: ${{ matrix.features }}
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.name }}
          path: target/archive/*.tar.gz

  publish:
    needs: [check, build]
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          merge-multiple: true
      - run: |
          sha256sum ./*.tar.gz > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes ./*.tar.gz SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
