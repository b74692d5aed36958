#!/usr/bin/env bash
# examples_test.sh NAME PROGRAM
# Runs one example, and checks what it prints.
set -euo pipefail
name=$1 program=$2
source=$(dirname "$(readlink -f "$0")")/../..
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# Guessing among ten classes has the loss 2.30.
learns() {
  tee /dev/stderr | awk -F '[ ,]' 'NR == 1 { first = $2 } END { exit !(first > 2.2 && $2 < 2) }'
}

case $name in
  queues)
    [[ $("$program") == "63 batches, with the sum $((4 * 1000 * 1001 / 2))" ]]
    ;;
  custom_stages)
    seq 1 2000 >a.txt
    seq 2001 2500 >b.txt
    "$program" a.txt b.txt >packed.txt
    [[ $(head -n -1 packed.txt | awk '{ print length }' | sort -u) == 64 ]]
    tr -d '\n' <packed.txt | tr ' ' '\n' | sort -n | cmp - <(seq 1 2500)
    ;;
  custom_format)
    mkdir data
    "$program" write data/train-0 0 30
    "$program" write data/train-1 30 30
    "$program" write data/test-0 60 12
    gzip data/test-0
    [[ $("$program" inspect data) == "72 sound, 0 bad, up to 5 points" ]]
    for order in --shuffle --shuffle=global; do
      flags=(--data=data --num_epochs=1 "$order")
      rm -f ./*.state
      "$program" read whole.state 99 "${flags[@]}" --batch_size=4 >whole.txt
      cut -d ' ' -f 1 whole.txt | sort -n | cmp - <(seq 0 59)
      [[ $(cut -d ' ' -f 2 whole.txt | sort -u | wc -l) == 60 ]]
      # One worker takes five steps, and two go on from there.
      "$program" read 0.state 5 "${flags[@]}" --batch_size=4 >parts.txt
      cp 0.state 1.state
      for _ in $(seq 10); do
        for task in 0 1; do
          "$program" read $task.state 1 "${flags[@]}" --batch_size=2 --worker_replicas=2 --task=$task
        done
      done >>parts.txt
      cmp whole.txt parts.txt
    done
    truncate --size=-5 data/train-1
    if "$program" inspect data >found.txt; then exit 1; fi
    grep -q 'train-1: record 29 at byte .* cut short' found.txt
    grep -q '^71 sound, 1 bad' found.txt
    ;;
  self_play)
    [[ $("$program") == "3000 positions, each used 4 to 4 times" ]]
    ;;
  from_c)
    "$source/scripts/generate_shapes.sh" shapes 20 1
    "$program" --data=shapes --batch_size=3 --noshuffle >labels.txt
    printf 'labels: %s\n' '0 1 2' '3 4 5' '6 7 8' '6 7 8' | cmp - labels.txt
    ;;
  libtorch_loop)
    "$source/scripts/generate_shapes.sh" shapes 2000 1
    "$program" shapes | learns
    ;;
  clones)
    "$source/scripts/generate_shapes.sh" shapes 2000 1
    "$program" shapes run | learns
    again=$("$program" shapes run)
    [[ -z $again ]] # It had finished.
    ;;
  *) exit 2 ;;
esac
