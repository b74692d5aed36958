#!/usr/bin/env bash
# Builds the program of the last release from Git's history, as .env/release/build/stoker.
source "$(dirname "$0")/../scripts/common.sh"
source "$root/scripts/toolchain.sh"
release=45a548e

build_release() {
  local folder=$root/.env/release
  mkdir -p "$folder"
  git -C "$root" archive "$release" | tar --extract --directory="$folder"
  cmake -S "$folder" -B "$folder/build" -G Ninja -DCMAKE_BUILD_TYPE=Release -DSTOKER_BUILD_C=OFF \
    -DSTOKER_BUILD_TRAINER=OFF -DSTOKER_BUILD_TESTS=OFF
  cmake --build "$folder/build" --target stoker
}

ensure release "$release $toolchain" build_release
