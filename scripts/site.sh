#!/usr/bin/env bash
# Builds the manual as a site, or serves it to this machine alone.
source "$(dirname "$0")/manual_env.sh"

[[ $# == 0 || $* == serve ]] || die "usage: ./run site [serve]"
make_manual_env
settings=(--config-file "$root/scripts/manual/mkdocs.yml")
if (($# > 0)); then
  manual_python -m mkdocs serve "${settings[@]}" --no-strict --dev-addr 127.0.0.1:8000
else
  manual_python -m mkdocs build "${settings[@]}"
  say "The site is in build/site. Its search needs a web server, such as ./run site serve."
fi
