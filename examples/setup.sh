# shellcheck shell=bash
# Set-up shared by examples/quickstart.sh, tests/run.sh and .ci/run. Source it; it only defines things.

root=$(cd "${BASH_SOURCE[0]%/*}/.." && pwd)
cores=$(getconf _NPROCESSORS_ONLN)

# Installs Debian packages, or names them where it cannot.
install_packages() {
    (($# > 0)) || return 0
    if ! command -v apt-get >/dev/null; then
        echo "nvsim needs these packages, by their Debian names: $*" >&2
        echo "Install their counterparts with this system's package manager, then run this again." >&2
        echo "SimGrid (3.32 or later) can also be built from source; put its simgrid.pc on PKG_CONFIG_PATH." >&2
        return 1
    fi
    local as_root=(env DEBIAN_FRONTEND=noninteractive)
    if [[ $(id -u) != 0 ]]; then
        if ! command -v sudo >/dev/null; then
            echo "nvsim needs some packages, and there is no sudo. As root, run: apt-get install $*" >&2
            return 1
        fi
        as_root=(sudo "${as_root[@]}")
    fi
    echo "Installing $*" >&2
    # One unreachable third-party source fails the update, yet the install can still succeed.
    "${as_root[@]}" apt-get update -qq >&2 || true
    "${as_root[@]}" apt-get install -y -qq --no-install-recommends "$@" >&2
}

# Looks for the programs and libraries themselves, so that a copy built from source counts.
install_build_needs() {
    local need missing=()
    for need in "${CC:-cc}:gcc" "${CXX:-c++}:g++" make:make cmake:cmake pkg-config:pkg-config python3:python3; do
        command -v "${need%%[ :]*}" >/dev/null || missing+=("${need##*:}")
    done
    for need in simgrid:libsimgrid-dev libcjson:libcjson-dev expat:libexpat1-dev yajl:libyajl-dev \
        zlib:zlib1g-dev check:check; do
        pkg-config --exists "${need%:*}" 2>/dev/null || missing+=("${need#*:}")
    done
    install_packages "${missing[@]}"
}

# build_release TARGET [CMAKE_OPTION...] builds in build/, with its chatter on standard error.
build_release() {
    local target=$1
    shift
    install_build_needs
    cmake -S "$root" -B "$root/build" -DCMAKE_BUILD_TYPE=Release "$@" >&2
    cmake --build "$root/build" --parallel "$cores" --target "$target" >&2
}
