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
      # The wheels have a job of their own.
      - run: .ci/install-check git packages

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

  wheel:
    strategy:
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: cargo xtask wheel --out target/wheel
      - run: .ci/wheel-check target/wheel
        shell: bash
      - uses: actions/upload-artifact@v7
        with:
          name: wheel-${{ matrix.os }}
          path: target/wheel/*.whl

  # Trusted publishing: the index is told to trust this workflow and environment, so there is no token to keep.
  publish-wheels:
    needs: [check, build, wheel]
    runs-on: ubuntu-latest
    timeout-minutes: 10
    environment: pypi
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          pattern: wheel-*
          path: dist
          merge-multiple: true
      - uses: pypa/gh-action-pypi-publish@release/v1

  publish:
    needs: [check, build, wheel]
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          merge-multiple: true
      - run: |
          sha256sum ./*.tar.gz ./*.whl > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes ./*.tar.gz ./*.whl SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
