#!/usr/bin/env bash
# Installs what is missing, builds in build/ and runs every test. Arguments go to cmake.
set -euo pipefail
# shellcheck source=examples/setup.sh
source "$(dirname "$0")/../examples/setup.sh"

build_release all -DNVSIM_TESTS=ON "$@"
cd "$root/build"
ctest --parallel "$cores" --output-on-failure --no-tests=error
