#!/usr/bin/env bash
# Writes the files that come from the option table.
source "$(dirname "$0")/configure.sh"

configure release
cmake --build --preset release --target generate_options
build/scripts/generate_options "$root"
