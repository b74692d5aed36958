#!/usr/bin/env bash
# Writes docs/reference/, and Python's types for the options.
source "$(dirname "$0")/manual_env.sh"

make_manual_env
install_for_manual
build/scripts/generate_options "$root"
manual_python -m manual.generate "$STOKER_INSTALLATION"
