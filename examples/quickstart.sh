#!/usr/bin/env bash
# Installs what is missing, builds build/nvsim and simulates a DGX H100. Arguments go to `nvsim run`.
set -euo pipefail
# shellcheck source=examples/setup.sh
source "$(dirname "$0")/setup.sh"

build_release nvsim
"$root/build/nvsim" run "$root/topologies/dgx_h100.json" "$@"
