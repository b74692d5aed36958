# shellcheck shell=bash disable=SC2034
# Sourced for the names of Debian 12's packages: those that the libraries need, and the others.
library_packages=(
  g++ cmake ninja-build pkgconf libtbb-dev libboost-dev libfmt-dev
  libzstd-dev zlib1g-dev libdeflate-dev libisal-dev libjpeg-dev libpng-dev libhwy-dev
  libwebp-dev libgif-dev libtiff-dev libutf8proc-dev libcurl4-openssl-dev
  nlohmann-json3-dev libsimdjson-dev libyaml-cpp-dev
)
development_packages=(
  ccache python3-venv libdlpack-dev libopenmpi-dev openmpi-bin
  libgtest-dev libgmock-dev librapidcheck-dev libbenchmark-dev libprotobuf-dev libssl-dev
)
