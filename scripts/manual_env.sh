# shellcheck shell=bash
# Sourced for what the reference, the site and the tests of the manual need.
source "$(dirname "${BASH_SOURCE[0]}")/configure.sh"

make_manual_env() {
  "$root/scripts/conda_env.sh" manual "$root/scripts/manual/environment.yml"
  # The grammar by which the headers are read comes as a wheel.
  "$root/.env/manual/bin/python" -m pip install --quiet --disable-pip-version-check \
    --root-user-action=ignore --no-deps tree-sitter-cpp==0.23.4
}

manual_python() {
  # The theme would warn of MkDocs 2, which the environment does not take.
  NO_MKDOCS_2_WARNING=1 PYTHONPATH=$root/scripts "$root/.env/manual/bin/python" -B "$@"
}

# Builds Stoker, and installs it afresh in the folder that STOKER_INSTALLATION then names.
install_for_manual() {
  configure release
  cmake --build --preset release --target cli/all c/all generate_options
  export STOKER_INSTALLATION=$root/build/installation
  rm -rf "$STOKER_INSTALLATION"
  cmake --install build --prefix "$STOKER_INSTALLATION" >/dev/null
}

# Even with nothing to compile, packing the wheel takes a while.
make_wheel_if_stale() {
  local stamp=$root/build-python/toolchain.stamp
  "$root/scripts/conda_env.sh" python "$root/tests/python/environment.yml"
  if [[ ! -f $stamp || -n $(cd "$root" && find .env/python.stamp CMakeLists.txt pyproject.toml \
    cli cmake pipeline python runtime tools -type f -newer "$stamp" -print -quit) ]]; then
    "$root/scripts/python_env.sh"
  fi
}
