#!/usr/bin/env bash
# Builds what a release publishes into dist/: the Python packages, the C++ archive, or both.
source "$(dirname "$0")/common.sh"
dist=$root/dist
tools=$root/.env/package/bin

# The wheel is built from the source distribution, which shows that this is complete. Debian 12's
# compiler and libraries need an older libstdc++ than conda-forge's, and a process can have only one.
python_packages() {
  source "$root/scripts/debian_packages.sh"
  apt_install "${library_packages[@]}"
  local drafts
  drafts=$(mktemp --directory "$dist/.drafts-XXXXXX")
  # shellcheck disable=SC2064 # The folder is known now.
  trap "rm -rf $(printf %q "$drafts")" EXIT
  env -u CMAKE_PREFIX_PATH -u STOKER_PYARROW CC=/usr/bin/gcc CXX=/usr/bin/g++ PKG_CONFIG=/usr/bin/pkg-config \
    "$tools/python" -m build --outdir "$drafts" "$root"

  # The build has bundled all the libraries, so auditwheel only has to say how old a system may be.
  local platform
  platform=$("$tools/auditwheel" show "$drafts"/*.whl | tr '\n' ' ' |
    sed -nE 's/.*is +consistent +with +the +following +platform +tag: +"(manylinux[^"]*)".*/\1/p')
  [[ $platform ]] || die "auditwheel finds that the wheel is no manylinux wheel."
  "$tools/python" -m wheel tags --remove --platform-tag="$platform" "$drafts"/*.whl >/dev/null
  mv "$drafts"/* "$dist"
}

# It leaves the trainer out, which only runs beside the libtorch that it was built with.
cxx_archive() {
  source "$root/scripts/toolchain.sh"
  PIP_ROOT_USER_ACTION=ignore use_pyarrow "$tools/python"
  local folder=$root/build-archive
  cmake -S "$root" -B "$folder" -G Ninja --log-level=WARNING -DCMAKE_BUILD_TYPE=Release \
    -DSTOKER_BUILD_TESTS=OFF -DSTOKER_BUILD_TRAINER=OFF -DSTOKER_BUILD_C=ON -DSTOKER_BUILD_ARROW=ON \
    "-DSTOKER_PYARROW=$STOKER_PYARROW"
  cmake --build "$folder" --target package
  mv "$folder"/stoker-*.tar.gz "$dist"
}

(($# > 0)) || set -- python c++
mkdir -p "$dist"
"$root/scripts/conda_env.sh" package "$root/scripts/package.yml"
for package in "$@"; do
  case $package in
    python) (python_packages) ;;
    c++) (cxx_archive) ;;
    *) die "There is no package '$package'. Choose python or c++." ;;
  esac
done
ls -l "$dist"
