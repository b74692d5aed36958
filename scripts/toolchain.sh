# shellcheck shell=bash
# Sourced to set up the build environment, if need be, and to point CMake at it. Afterwards
# $toolchain describes that environment.
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

setup=${STOKER_SETUP:-auto}
if [[ $setup == auto ]]; then
  setup=debian
  if [[ -f $root/.env/conda.stamp ]] || conda_tool >/dev/null; then setup=conda; fi
fi

case $setup in
  conda)
    variant=$("$root/scripts/libtorch_variant.sh")
    "$root/scripts/conda_env.sh" conda "$root/environment.yml" "$variant"
    # The environment's own activation would add compiler flags, and breaks on a space in its path.
    prefix=$root/.env/conda
    export PATH=$prefix/bin:$PATH CMAKE_PREFIX_PATH=$prefix
    export CC=x86_64-conda-linux-gnu-gcc CXX=x86_64-conda-linux-gnu-g++
    # So does the script that it puts in front of pkg-config.
    export PKG_CONFIG='pkg-config.bin --define-prefix'
    toolchain=$(<"$prefix.stamp")
    ;;
  debian)
    "$root/scripts/debian_env.sh"
    prefix=$("$root/.env/venv/bin/python" -c 'import site; print(site.getsitepackages()[0])')/torch
    export CMAKE_PREFIX_PATH=$prefix CC=${CC:-gcc} CXX=${CXX:-g++}
    use_pyarrow "$root/.env/venv/bin/python"
    toolchain=$(<"$root/.env/venv.stamp")$(<"$root/.env/pyarrow.stamp")$CXX
    ;;
  *) die "STOKER_SETUP is '$setup'; it can be auto, conda or debian." ;;
esac
export toolchain

# Keyed by relative paths and by content, so that clones in other folders share the cache.
export CMAKE_CXX_COMPILER_LAUNCHER=ccache CCACHE_BASEDIR=$root CCACHE_NOHASHDIR=1
export CCACHE_COMPILERCHECK=content
export CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_ctime,include_file_mtime
