#!/usr/bin/env bash
# The set-up without conda: the distribution's packages, and PyTorch's wheel in .env/venv.
source "$(dirname "$0")/common.sh"

source "$root/scripts/debian_packages.sh"
wheel='torch==2.10.*'

type -P apt-get >/dev/null ||
  die "The set-up needs micromamba, mamba, conda or apt-get. CONTRIBUTING.md shows plain CMake."

apt_install "${library_packages[@]}" "${development_packages[@]}"

create() {
  say "Installing PyTorch's wheel, for its libtorch, in .env/venv. It takes several gigabytes."
  /usr/bin/python3 -m venv "$root/.env/venv"
  "$root/.env/venv/bin/python" -m pip install --quiet --no-compile "$wheel"
}

ensure venv "$wheel" create
