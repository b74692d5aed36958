#!/usr/bin/env bash
# Builds what the GPU kit carries, and packs it. The arguments go to kit/pack.py.
source "$(dirname "$0")/configure.sh"
caller=$PWD
python=$root/.env/python/bin/python

# The wheel needs ml_dtypes, and the benchmark's records crc32c. A GPU machine may have neither.
wheels=(ml_dtypes crc32c)
download_wheels() {
  say "Downloading the wheels of ${wheels[*]}."
  "$python" -m pip --quiet --disable-pip-version-check download --no-deps --only-binary=:all: \
    --platform=manylinux_2_28_x86_64 --platform=manylinux2014_x86_64 \
    --dest="$root/.env/gpu-kit-wheels" "${wheels[@]}"
}

if [[ ${STOKER_SETUP:-} == debian ]]; then
  die "The kit carries conda-forge's libraries, which run on other distributions. Unset STOKER_SETUP."
fi
"$root/scripts/conda_env.sh" python "$root/tests/python/environment.yml"

defaults=()
if [[ " $* " != *" --help "* && " $* " != *" -h "* ]]; then
  if [[ " $* " != *" --photos"* ]]; then
    type -P apt-get >/dev/null ||
      die "The kit's photographs come from Debian, and there is no apt-get. Pass --photos=FOLDER."
    unpack_debian_package photographs lomiri-wallpapers-16.04
    share=$root/.env/photographs/usr/share
    defaults+=("--photos=$share/backgrounds" "--credits=$share/doc/lomiri-wallpapers-16.04/copyright")
  fi
  ensure gpu-kit-wheels "${wheels[*]}" download_wheels
  configure release
  cmake --build --preset release --target stoker >&2
  "$root/scripts/python_env.sh"
  defaults+=(--wheels "$root"/build-python/dist/*.whl "$root"/.env/gpu-kit-wheels/*.whl)
  cd "$caller"
fi
PYTHONPATH=$root:$root/bench exec "$python" -B -P -m kit.pack "${defaults[@]}" "$@"
