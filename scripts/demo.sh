#!/usr/bin/env bash
# Trains two clones of LeNet from nothing, and evaluates the result.
source "$(dirname "$0")/configure.sh"

if [[ ! -x $root/build/stoker-trainer ]]; then
  core_minutes=20
  say "The first run installs a toolchain and compiles Stoker. On this machine's $(nproc) cores" \
    "the compiling takes about $((core_minutes / $(nproc) + 1)) minutes."
fi
configure release
cmake --build --preset release --target stoker stoker-trainer

if ! data=$(scripts/fashion_mnist.sh); then
  say "Fashion-MNIST cannot be had here, so the demo uses generated images of ten shapes instead."
  data=$root/.env/shapes
  ensure shapes "$(cksum <scripts/generate_shapes.sh)" scripts/generate_shapes.sh "$data"
fi

# Each clone takes a GPU of its own if it can, and otherwise they share the one there is.
gpus=$(nvidia-smi --list-gpus 2>/dev/null | grep -c '^GPU') || true
if [[ -v CUDA_VISIBLE_DEVICES ]]; then
  IFS=, read -ra visible <<<"${CUDA_VISIBLE_DEVICES%%-1*}"
  if ((${#visible[@]} < gpus)); then gpus=${#visible[@]}; fi
fi
if [[ $(scripts/libtorch_variant.sh 2>/dev/null) == cpu ]]; then gpus=0; fi
case $gpus in
  0) placement=(--clone_on_cpu) ;;
  1) placement=('--devices=0,0') ;;
  *) placement=() ;;
esac

show_and_run() {
  printf '\n$ %s\n' "$*" >&2
  "$@"
}

task=("--dataset_dir=$data" --dataset_name=fashion_mnist --model_name=lenet)
rm -rf runs/demo
show_and_run build/stoker train "${task[@]}" --dataset_split_name=train \
  --num_clones=2 "${placement[@]}" --optimizer=adam --opt_epsilon=1e-8 --learning_rate=0.002 \
  --learning_rate_decay_type=polynomial --num_epochs_per_decay=1.5 --batch_size=64 \
  --max_number_of_steps=700 --log_every_n_steps=50 --train_dir=runs/demo
show_and_run build/stoker eval "${task[@]}" --dataset_split_name=test --checkpoint_path=runs/demo
