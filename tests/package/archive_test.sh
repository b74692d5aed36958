#!/usr/bin/env bash
# The archive serves programs outside the tree, through pkg-config and CMake, wherever it is moved.
# The arguments and the compilers come from CMakeLists.txt.
set -euo pipefail
cmake=$1 source=$2 build=$3
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
unset CMAKE_PREFIX_PATH

"${cmake%/*}/cpack" --config "$build/CPackConfig.cmake" -B archive >/dev/null
mkdir first
tar -xzf archive/stoker-*.tar.gz -C first --strip-components=1
cp -r "$source/examples" project
mkdir -p photos/wide photos/tall
for i in {1..40}; do
  for class in wide tall; do cp "$source/tests/data/images/$class.jpg" "photos/$class/$i.jpg"; done
done

echo "pkg-config"
flags_of() { PKG_CONFIG_PATH=$(echo "$work"/first/lib*/pkgconfig) pkg-config "$@"; }
if [[ -f first/include/stoker/c/stoker.h ]]; then
  read -ra flags < <(flags_of --cflags --libs stoker-c)
  "$CC" -std=c99 -Wall -Wextra -Wpedantic -Werror project/from_c.c "${flags[@]}" -o from_c
  readelf --dynamic from_c | grep -F libstdc++ # So that no other library's choice comes first.
  [[ $(./from_c --data=photos --batch_size=2 --noshuffle | uniq) == "labels: 0 0" ]]
fi
read -ra flags < <(flags_of --cflags --libs stoker)
printf '%s\n' '#include "stoker/pipeline/core/catalog.h"' \
  'int main() { return stoker::open_data({{"photos"}})->files().size() != 80; }' >count.cpp
"$CXX" -std=c++20 count.cpp "${flags[@]}" -o count
./count

echo "Every header finds those of Stoker's that it includes."
missing=$(grep -rhoP '#include "\K[^"]+' first/include | sort -u | while read -r header; do
  [[ -f first/include/$header ]] || echo "$header"
done)
[[ -z $missing ]]

echo "CMake, after a move"
prefix="$work/moved here"
mv first "$prefix"
targets=(batches)
if [[ -f $prefix/include/stoker/c/stoker.h ]]; then targets+=(from_c); fi
if [[ -f $prefix/bin/stoker-trainer ]]; then
  printf '%s\n' '#include "stoker/trainer/placement.h"' \
    'int main() { return stoker::place_clones({.num_clones = 2, .clone_on_cpu = true}).num_clones != 2; }' \
    >project/clones.cpp # The example itself takes long to compile, and is run elsewhere.
  targets+=(clones)
fi
"$cmake" -S project -B project/build -DCMAKE_PREFIX_PATH="$prefix" \
  -DCMAKE_DISABLE_FIND_PACKAGE_Torch=ON >/dev/null
"$cmake" --build project/build --target "${targets[@]}"

project/build/batches photos >images.f32 2>/dev/null
"$prefix/bin/stoker" dump --data=photos --batch_size=64 --common_queue_min=640 --seed=7 --output=dump
size=$((80 * 3 * 224 * 224 * 4))
[[ $(wc -c <images.f32) -eq $size ]]
tail --bytes=$size dump/image.npy | cmp - images.f32
libraries=$(ldd project/build/batches "$prefix/bin/stoker")
[[ $libraries == *libstoker_pipeline* && $libraries != *libtorch* ]]

echo "The pipeline needs nothing but the package and the system."
elsewhere=$(ldd "$prefix/bin/stoker" | grep '=>' | grep -vF "=> $prefix/" | grep -Ev '=> (/usr)?/lib' || true)
[[ -z $elsewhere ]]

if [[ -f $prefix/bin/stoker-trainer ]]; then
  echo "The installed program trains."
  project/build/clones
  "$prefix/bin/stoker" train --data=photos --model_name=lenet --image_size=28 --clone_on_cpu \
    --max_number_of_steps=2 --train_dir=run --json | grep '"step":2'
fi
