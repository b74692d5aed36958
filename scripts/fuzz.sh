#!/usr/bin/env bash
# fuzz.sh [TARGET…] [--seconds=600]
# Builds the fuzzer, and gives each target, or all, that much CPU time.
source "$(dirname "$0")/configure.sh"

seconds=600 targets=()
for argument; do
  case $argument in
    --seconds=*) seconds=${argument#*=} ;;
    -*) die "usage: ./run fuzz [TARGET…] [--seconds=600]" ;;
    *) targets+=("$argument") ;;
  esac
done
[[ $seconds =~ ^[1-9][0-9]*$ ]] || die "--seconds is '$seconds', but must be a whole number above 0."

configure fuzz
cmake --build --preset fuzz

fuzzer=(build-fuzz/stoker-fuzz)
mapfile -t known < <("${fuzzer[@]}")
((${#known[@]} > 0)) || die "${fuzzer[*]} does not start."
((${#targets[@]} > 0)) || targets=("${known[@]}")
for target in "${targets[@]}"; do
  [[ " ${known[*]} " == *" $target "* ]] || die "There is no target '$target'. Choose from: ${known[*]}."
done

# Most inputs are written to a file, and a fuzzer that stops leaves its files behind.
TMPDIR=$(mktemp --directory --tmpdir=/dev/shm 2>/dev/null || mktemp --directory)
trap 'rm -rf "$TMPDIR"' EXIT
# What the sanitizer holds back of freed memory would count against the limit.
export TMPDIR ASAN_OPTIONS=quarantine_size_mb=32:allow_addr2line=1:${ASAN_OPTIONS:-}
export UBSAN_OPTIONS=print_stacktrace=1:${UBSAN_OPTIONS:-}

# Between two inputs, a task that waits in oneTBB's own memory would look like a leak.
limits=(-max_len=8192 -len_control=50 -timeout=30 -malloc_limit_mb=200 -rss_limit_mb=600
  -detect_leaks=0)

failed=()
for target in "${targets[@]}"; do
  folder=build-fuzz/runs/$target
  corpora=("$folder/corpus")
  mkdir -p "${corpora[0]}"
  if [[ -d tests/data/fuzz/$target ]]; then corpora+=("tests/data/fuzz/$target"); fi
  say "Fuzzing $target for $seconds seconds of CPU time, into $folder."
  if "${fuzzer[@]}" "--target=$target" "--seconds=$seconds" "--seeds=${corpora[0]}" \
    "${limits[@]}" -print_final_stats=1 "-artifact_prefix=$folder/" "${corpora[@]}" 2>"$folder/log"; then
    say "No finding in $(sed -n 's/^stat::number_of_executed_units: *//p' "$folder/log") executions."
  else
    grep --invert-match --extended-regexp $'^(#[0-9]+\t|\tNEW_FUNC|stat::)' "$folder/log" >&2
    failed+=("$target")
  fi
done

((${#failed[@]} == 0)) || die "Findings from: ${failed[*]}. CONTRIBUTING.md says how to keep them."
