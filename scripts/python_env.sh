#!/usr/bin/env bash
# Builds the wheel with the environment's toolchain, and installs it in .env/python.
source "$(dirname "$0")/common.sh"

"$root/scripts/conda_env.sh" python "$root/tests/python/environment.yml"
source "$root/scripts/toolchain.sh"
PIP_ROOT_USER_ACTION=ignore use_pyarrow "$root/.env/python/bin/python"

# A build folder beside build/ has the same relative paths, so ccache serves all but the binding.
folder=$root/build-python
stamp=$toolchain$(<"$root/.env/python.stamp")$(<"$root/.env/pyarrow.stamp")
if [[ ! -f $folder/toolchain.stamp || $(<"$folder/toolchain.stamp") != "$stamp" ]]; then
  rm -rf "$folder"
fi
rm -rf "$folder/dist"

pip=("$root/.env/python/bin/python" -m pip --quiet --disable-pip-version-check)
"${pip[@]}" wheel --no-build-isolation --no-deps --config-settings "build-dir=$folder" \
  --wheel-dir "$folder/dist" "$root"
"${pip[@]}" install --root-user-action=ignore --no-deps --force-reinstall "$folder"/dist/*.whl
printf '%s\n' "$stamp" >"$folder/toolchain.stamp"
