#!/usr/bin/env bash
# The set-up without conda: the distribution's packages, and PyTorch's wheel in .env/venv.
source "$(dirname "$0")/common.sh"

packages=(
  g++ cmake ninja-build ccache pkgconf python3-venv
  libtbb-dev libboost-dev libfmt-dev
  libzstd-dev zlib1g-dev libdeflate-dev libisal-dev libjpeg-dev libpng-dev libhwy-dev
  libwebp-dev libgif-dev libtiff-dev libutf8proc-dev libcurl4-openssl-dev
  nlohmann-json3-dev libsimdjson-dev libyaml-cpp-dev libdlpack-dev libopenmpi-dev openmpi-bin
  libgtest-dev libgmock-dev librapidcheck-dev libbenchmark-dev libprotobuf-dev libssl-dev
)
wheel='torch==2.10.*'

type -P apt-get >/dev/null ||
  die "The set-up needs micromamba, mamba, conda or apt-get. docs/building.md shows plain CMake."

apt_install "${packages[@]}"

create() {
  say "Installing PyTorch's wheel, for its libtorch, in .env/venv. It takes several gigabytes."
  /usr/bin/python3 -m venv "$root/.env/venv"
  "$root/.env/venv/bin/python" -m pip install --quiet --no-compile "$wheel"
}

ensure venv "$wheel" create
