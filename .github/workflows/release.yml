name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  binaries:
    strategy:
      matrix:
        include:
          - { runner: ubuntu-22.04, name: linux-x86_64, programs: vaultgate vaultgate-shim }
          - { runner: ubuntu-22.04-arm, name: linux-arm64, programs: vaultgate vaultgate-shim }
          - { runner: macos-14, name: macos-arm64, programs: vaultgate vaultgate-shim }
          - { runner: macos-14, name: macos-x86_64, programs: vaultgate vaultgate-shim, target: x86_64-apple-darwin }
          - { runner: windows-2022, name: windows-x86_64, programs: vaultgate-shim }
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup update stable
      - if: matrix.target
        run: rustup target add ${{ matrix.target }}
      - shell: bash
        env:
          PROGRAMS: ${{ matrix.programs }}
          TARGET: ${{ matrix.target }}
        run: |
          for program in $PROGRAMS; do
            cargo install --locked --root staged --target-dir target ${TARGET:+--target "$TARGET"} \
              --path "$([ "$program" = vaultgate ] && echo deploy/launcher || echo shim)"
          done
          cp LICENSE staged/bin
          tar -czf "vaultgate-$GITHUB_REF_NAME-${{ matrix.name }}.tar.gz" -C staged/bin .
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.name }}
          path: "*.tar.gz"

  # Each architecture is built on its own kind of machine, as Rust under emulation takes hours.
  images:
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04, architecture: amd64 }
          - { runner: ubuntu-24.04-arm, architecture: arm64 }
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v4
      - uses: docker/login-action@v3
        with: { registry: ghcr.io, username: "${{ github.actor }}", password: "${{ github.token }}" }
      - run: |
          for target in gateway vault vault-graphify; do
            image="ghcr.io/${GITHUB_REPOSITORY,,}-$target:${GITHUB_REF_NAME#v}-${{ matrix.architecture }}"
            docker build --file deploy/docker/Dockerfile --target "$target" --tag "$image" .
            docker push "$image"
          done

  publish:
    needs: [binaries, images]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    steps:
      - uses: actions/checkout@v4
      - run: grep --quiet "^version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - uses: docker/login-action@v3
        with: { registry: ghcr.io, username: "${{ github.actor }}", password: "${{ github.token }}" }
      - run: |
          for target in gateway vault vault-graphify; do
            image="ghcr.io/${GITHUB_REPOSITORY,,}-$target:${GITHUB_REF_NAME#v}"
            docker buildx imagetools create --tag "$image" --tag "${image%:*}:latest" "$image-amd64" "$image-arm64"
          done
      - uses: actions/download-artifact@v4
        with: { path: dist, merge-multiple: true }
      - run: deploy/plugin/pack.sh dist
      - working-directory: dist
        run: sha256sum -- * > ../SHA256SUMS
      - env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --notes-file CHANGELOG.md dist/* SHA256SUMS
