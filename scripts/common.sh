# shellcheck shell=bash
# Sourced by every script.
set -euo pipefail

root=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")

say() { printf 'stoker: %s\n' "$*" >&2; }

die() {
  say "$@"
  exit 1
}

# Prints the first of micromamba, mamba and conda that is installed, or fails. An interactive shell
# may have only a function of that name, and the program's path in a variable.
conda_tool() {
  local tool
  for tool in micromamba mamba conda "${MAMBA_EXE:-}" "${CONDA_EXE:-}"; do
    if type -P "$tool"; then return; fi
  done
  return 1
}

# ensure NAME DESCRIPTION COMMAND…
# Has COMMAND make .env/NAME afresh, unless it was finished before from the same description. The
# stamp is written last, so an interrupted set-up starts again. It holds the path too, because
# environments do not survive a move.
ensure() {
  local folder=$root/.env/$1
  local stamp=$folder$'\n'$2
  mkdir -p "$root/.env"
  {
    flock 9
    if [[ -d $folder && -f $folder.stamp && $(<"$folder.stamp") == "$stamp" ]]; then return; fi
    rm -rf "$folder.stamp" "$folder"
    "${@:3}" >&2 </dev/null 9>&-
    printf '%s\n' "$stamp" >"$folder.stamp"
  } 9>"$folder.lock"
}

# Installs those of the packages that are missing.
apt_install() {
  local package status apt missing=()
  for package in "$@"; do
    status=$(dpkg-query --show --showformat='${db:Status-Status} ' "$package" 2>/dev/null) || true
    [[ " $status" == *" installed "* ]] || missing+=("$package")
  done

  if ((${#missing[@]} > 0)); then
    apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
    if ((EUID != 0)); then
      type -P sudo >/dev/null || die "As root, run: apt-get install ${missing[*]}"
      apt=(sudo "${apt[@]}")
    fi
    say "Installing ${missing[*]}."
    "${apt[@]}" update >&2
    "${apt[@]}" install --yes --no-install-recommends "${missing[@]}" >&2
  fi
}

# use_pyarrow PYTHON
# Points CMake at the Arrow in pyarrow's wheel, of the version that pyproject.toml builds with.
use_pyarrow() {
  local wheel
  wheel=$(grep --only-matching 'pyarrow==[0-9.*]*' "$root/pyproject.toml")
  ensure pyarrow "$wheel" "$1" -m pip install --quiet --disable-pip-version-check --no-compile \
    --no-deps --target "$root/.env/pyarrow" "$wheel"
  export STOKER_PYARROW=$root/.env/pyarrow/pyarrow
}

# unpack_debian_package NAME PACKAGE
# Keeps the files of a package in .env/NAME. It needs no root.
unpack_debian_package() { ensure "$1" "$2" fetch_debian_package "$root/.env/$1" "$2"; }

fetch_debian_package() (
  say "Fetching Debian's $2."
  type -P apt-get >/dev/null || die "That needs apt-get, which this machine does not have."
  mkdir -p "$1/apt/lists/partial"
  cd "$1"
  # A new machine has no package lists yet, and only root may write the system's.
  own_lists=(-qq -o "Dir::State::Lists=$PWD/apt/lists" -o "Dir::Cache=$PWD/apt")
  if ! apt-get -qq download "$2" 2>/dev/null; then
    apt-get "${own_lists[@]}" update
    apt-get "${own_lists[@]}" download "$2"
  fi
  dpkg-deb --extract "$2"_*.deb .
  rm -rf apt "$2"_*.deb
)
