#!/usr/bin/env bash
# `find` says where memprofile is to go and its key in the cache, unless it is on the PATH already.
# `build` puts it there.
set -euo pipefail

folder=$RUNNER_TEMP/memprofile
# Outside the user's checkout, their rust-toolchain.toml and .cargo/config.toml have no say.
cd "$(dirname "$0")/.."

find_memprofile() {
  if command -v memprofile; then return; fi
  local sources
  sources=$(find Cargo.toml Cargo.lock build.rs proto src npm -type f | LC_ALL=C sort |
    git hash-object --stdin-paths --no-filters | git hash-object --stdin)
  {
    echo "folder=$folder"
    # A program that is built on one image may not start on an older one.
    echo "key=memprofile-$RUNNER_OS-$RUNNER_ARCH-${ImageOS:-}-$sources"
  } >>"$GITHUB_OUTPUT"
  echo "$folder/bin" >>"$GITHUB_PATH"
}

build_memprofile() {
  local version
  version=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
  # These are meant for the user's own build.
  unset RUSTC RUSTFLAGS RUSTUP_TOOLCHAIN CARGO_ENCODED_RUSTFLAGS "${!CARGO_BUILD_@}" "${!CARGO_PROFILE_@}"
  rustup toolchain install "$version" --profile minimal --no-self-update
  rustup run "$version" cargo install --locked --path . --root "$folder" --target-dir "$folder-build"
}

case $1 in
  find) find_memprofile ;;
  build) build_memprofile ;;
esac
