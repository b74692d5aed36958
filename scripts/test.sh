#!/usr/bin/env bash
# Builds everything and runs the tests.
source "$(dirname "$0")/manual_env.sh"

pytest_in() {
  cd "$root/tests/$1"
  exec "$root/.env/python/bin/python" -B -m pytest --quiet -p no:cacheprovider "${@:2}"
}

preset=release
if [[ ${1:--} != -* ]]; then preset=$1 && shift; fi

if [[ $preset == python ]]; then
  "$root/scripts/python_env.sh"
  pytest_in python "$@"
elif [[ $preset == commands ]]; then
  "$root/scripts/conda_env.sh" python "$root/tests/python/environment.yml"
  configure release
  cmake --build --preset release --target stoker stoker-trainer summaries
  pytest_in commands "$@"
elif [[ $preset == docs ]]; then
  # With an installation of your own, and a wheel in .env/python, nothing is built.
  if [[ -z ${STOKER_INSTALLATION:-} ]]; then
    make_wheel_if_stale
    install_for_manual
  else
    STOKER_INSTALLATION=$(realpath "$STOKER_INSTALLATION")
    source "$root/scripts/toolchain.sh"
  fi
  make_manual_env
  STOKER_FASHION_MNIST=$("$root/scripts/fashion_mnist.sh")
  export STOKER_FASHION_MNIST
  pytest_in docs "$@"
fi

configure "$preset"
cmake --build --preset "$preset"

ctest=(ctest --preset "$preset" --parallel "$(nproc)" "$@")
# Where a kernel randomises more than 28 bits of an address, GCC's sanitizers cannot start.
if [[ $preset != release ]] && setarch --addr-no-randomize true 2>/dev/null; then
  ctest=(setarch --addr-no-randomize "${ctest[@]}")
fi
results=$(mktemp --directory)
trap 'rm -rf "$results"' EXIT
status=0
GTEST_OUTPUT=xml:$results/ "${ctest[@]}" || status=$?
skipped=$(find "$results" -type f -exec cat {} + | grep --count '<skipped message=.*no corpus') || true
say "$skipped tests were skipped for want of the corpus, which STOKER_CORPUS names."
exit "$status"
