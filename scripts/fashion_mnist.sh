#!/usr/bin/env bash
# Prints a folder that holds Fashion-MNIST's four files, or fails. It needs no root.
source "$(dirname "$0")/common.sh"

installed=/usr/share/datasets/fashion-mnist
if [[ -f $installed/train-images-idx3-ubyte.gz ]]; then
  echo "$installed"
  exit
fi

unpack_debian_package fashion-mnist dataset-fashion-mnist
echo "$root/.env/fashion-mnist$installed"
