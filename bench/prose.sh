#!/usr/bin/env bash
# Prints a folder that holds Linux's documentation as .txt files, or fails. It needs no root.
source "$(dirname "$0")/../scripts/common.sh"

package=linux-doc-6.1
unpack_debian_package prose "$package"
echo "$root/.env/prose/usr/share/doc/$package/html/_sources"
