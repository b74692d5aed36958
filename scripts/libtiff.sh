#!/usr/bin/env bash
# Builds the distribution's libtiff into .env/libtiff without JBIG, for the wheel. Its own package
# links JBIG-KIT, whose GPL would then cover the wheel.
source "$(dirname "$0")/common.sh"
prefix=$root/.env/libtiff

build() (
  say "Building libtiff without JBIG."
  mkdir -p "$prefix/work/lists/partial" "$prefix/work/sources" "$prefix/licenses"
  cd "$prefix/work"
  # The system's archives, as sources of source packages.
  for list in /etc/apt/sources.list /etc/apt/sources.list.d/{debian,ubuntu}.sources; do
    if [[ -f $list ]]; then sed -E 's/^(Types: )?deb( |$)/\1deb-src\2/' "$list" >"sources/${list##*/}"; fi
  done
  apt=(apt-get -qq -o Dir::Etc::SourceList=/dev/null -o "Dir::Etc::SourceParts=$PWD/sources"
    -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD")
  "${apt[@]}" update
  "${apt[@]}" source tiff
  cmake -S tiff-*/ -B build -G Ninja --log-level=WARNING -DCMAKE_BUILD_TYPE=Release \
    -DCMAKE_C_COMPILER=/usr/bin/gcc "-DCMAKE_INSTALL_PREFIX=$prefix" -DCMAKE_INSTALL_LIBDIR=lib \
    -Djbig=OFF -Dcxx=OFF -Dtiff-{tools,tests,contrib,docs}=OFF
  cmake --build build --target install >/dev/null
  cp tiff-*/LICENSE.md "$prefix/licenses"
  rm -rf "$prefix/work"
)

apt_install dpkg-dev
ensure libtiff "$(dpkg-query --show libtiff-dev)" build
