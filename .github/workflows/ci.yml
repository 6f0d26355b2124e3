# Only Linux has been run so far, by .ci/run. The macOS and Windows jobs are checked by actionlint alone.
name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

env:
  # Cargo.toml's rust-version.
  RUSTUP_TOOLCHAIN: "1.95"

defaults:
  run:
    shell: bash

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - name: Keep line ends as they are committed
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
      - name: Format and lints
        if: runner.os == 'Linux'
        run: cargo fmt --check && cargo clippy --locked --all-targets -- -D warnings
      - name: All tests
        if: runner.os != 'Windows'
        run: cargo test --locked --no-fail-fast
      - name: Unit tests and the model test
        if: runner.os == 'Windows'
        run: cargo test --locked --lib && cargo test --locked --test cli proof::model
      # Many of them need sh scripts, Unix signals or git daemon, so a failure here does not fail the job.
      - name: End-to-end tests, for information
        if: runner.os == 'Windows'
        continue-on-error: true
        timeout-minutes: 30
        run: cargo test --locked --test cli

  binaries:
    needs: test
    if: github.event_name == 'push'
    strategy:
      fail-fast: false
      matrix:
        include:
          # The older image, so that the binary runs on an older C library.
          - { os: ubuntu-22.04, target: x86_64-unknown-linux-gnu, program: git-delivery }
          - { os: macos-latest, target: aarch64-apple-darwin, program: git-delivery }
          - { os: windows-latest, target: x86_64-pc-windows-msvc, program: git-delivery.exe }
    runs-on: ${{ matrix.os }}
    env:
      TARGET: ${{ matrix.target }}
      PROGRAM: ${{ matrix.program }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target "$TARGET"
      - run: cargo build --locked --release --target "$TARGET"
      - name: Try it and pack it
        run: |
          cp "target/$TARGET/release/$PROGRAM" .
          "./$PROGRAM" --version
          tar -czf "git-delivery-$TARGET.tar.gz" "$PROGRAM" LICENSE README.md man
      - uses: actions/upload-artifact@v4
        with:
          name: git-delivery-${{ matrix.target }}
          path: git-delivery-*.tar.gz
          if-no-files-found: error

  release:
    needs: binaries
    if: startsWith(github.ref, 'refs/tags/')
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - name: Draft a release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum git-delivery-*.tar.gz >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --generate-notes git-delivery-*.tar.gz SHA256SUMS
