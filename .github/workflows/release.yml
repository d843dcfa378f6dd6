name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
jobs:
  build:
    strategy:
      matrix:
        include:
          # In an older system's container, as a binary needs the glibc that it was built with.
          - { os: ubuntu-24.04, container: "ubuntu:22.04", target: x86_64-unknown-linux-gnu }
          - { os: ubuntu-24.04-arm, container: "ubuntu:22.04", target: aarch64-unknown-linux-gnu }
          - { os: macos-latest, target: aarch64-apple-darwin }
          - { os: macos-latest, target: x86_64-apple-darwin }
    runs-on: ${{ matrix.os }}
    container: ${{ matrix.container }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - name: Install a C compiler and rustup
        if: matrix.container
        run: |
          apt-get update
          apt-get install --yes --no-install-recommends ca-certificates curl gcc git libc6-dev
          curl --fail --silent --show-error --output /tmp/rustup-init https://sh.rustup.rs
          sh /tmp/rustup-init -y --default-toolchain none
          echo "$HOME/.cargo/bin" >>"$GITHUB_PATH"
      - uses: actions/checkout@v7
      - run: rustup toolchain install 1.95.0 --target "$TARGET" && rustup default 1.95.0
      - run: cargo build --release --locked --target "$TARGET"
      - run: |
          cp "target/$TARGET/release/workbuddy-mcp" .
          tar -czf "workbuddy-mcp-$TARGET.tar.gz" workbuddy-mcp LICENSE THIRD_PARTY_NOTICES.md README.md
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.target }}
          path: workbuddy-mcp-*.tar.gz
  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          merge-multiple: true
      - run: |
          sha256sum ./*.tar.gz > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes ./*.tar.gz SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
