#!/usr/bin/env bash
# Checks the given files, or all that Git does not ignore. The quick linters go first.
source "$(dirname "$0")/configure.sh"

if (($# > 0)); then
  mapfile -t files < <(realpath --canonicalize-existing --relative-to="$root" -- "$@")
  ((${#files[@]} == $#)) || exit 2
else
  listed=$(git -C "$root" ls-files --cached --others --exclude-standard)
  mapfile -t files <<<"$listed"
fi

"$root/scripts/conda_env.sh" lint "$root/scripts/lint.yml"
export PATH=$root/.env/lint/bin:$PATH
cd "$root"

cpp=() sources=() python=() typed=() shell=() workflows=()
for file in "${files[@]}"; do
  [[ -f $file ]] || continue
  case $file in
    *.h | *.c) cpp+=("$file") ;;
    *.cpp) cpp+=("$file") sources+=("$file") ;;
    tests/*.py) python+=("$file") ;;
    *.py | *.pyi) python+=("$file") typed+=("$file") ;;
    .github/workflows/*) workflows+=("$file") ;;
    *.sh | run | .ci/run | kit/check) shell+=("$file") ;;
  esac
done

failed=()
check() {
  say "$1"
  "$@" || failed+=("$1")
}

includes() { python -B scripts/check_includes.py "$@"; }
clang_tidy() { python -B scripts/tidy.py "$@"; }

if ((${#cpp[@]} > 0)); then
  check clang-format --dry-run --Werror "${cpp[@]}"
  check includes "${cpp[@]}"
fi
if ((${#shell[@]} > 0)); then check shellcheck "${shell[@]}"; fi
if ((${#workflows[@]} > 0)); then check actionlint "${workflows[@]}"; fi
if ((${#python[@]} > 0)); then
  check ruff check --quiet "${python[@]}"
  check ruff format --quiet --diff "${python[@]}"
fi
if ((${#typed[@]} > 0)); then check mypy --no-error-summary "${typed[@]}"; fi
if ((${#sources[@]} > 0)); then
  configure lint
  cmake --build --preset lint --target build.ninja >/dev/null # Learns of new sources.
  check clang_tidy "${sources[@]}"
fi

((${#failed[@]} == 0)) || die "Findings from: ${failed[*]}."
