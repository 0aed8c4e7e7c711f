# What the scripts in this folder share. Sourcing it moves to the root of the checkout.
# shellcheck shell=bash
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# Debian's own, which sees the python3-* packages.
python=/usr/bin/python3

# shellcheck disable=SC2034 # holds tests/requirements.txt, for the scripts that source this
venv=${TENSORD_VENV-build/checks/venv}

die() {
    echo "$0: $*" >&2
    exit 1
}

apt_get() {
    local command=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 "$@")
    if ((EUID == 0)); then
        "${command[@]}" >/dev/null
    elif command -v sudo >/dev/null; then
        sudo "${command[@]}" >/dev/null
    else
        die "there is no sudo; as root, run: apt-get $*"
    fi
}

is_installed() {
    dpkg-query --show --showformat='${db:Status-Status}\n' "$1" 2>/dev/null | grep -qx installed
}

# install_packages [PACKAGE]...: whatever is missing of these and of what the build needs.
install_packages() {
    command -v apt-get >/dev/null || die "this needs Debian or Ubuntu; README.md shows another way"
    local package missing=()
    for package in gcc libc6-dev meson ninja-build pkg-config protobuf-c-compiler scdoc \
        "${libraries[@]}" "$@"; do
        is_installed "$package" || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    echo "Installing ${missing[*]}"
    # One broken source in the machine's list must not stop an install that does not need it.
    apt_get update || true
    apt_get install --yes --no-install-recommends "${missing[@]}"
}

libraries=(libcsv-dev libexif-dev libgrpc-dev libinih-dev libjansson-dev libjpeg-dev
    libmicrohttpd-dev libpng-dev libprotobuf-c-dev libsndfile1-dev libssl-dev libsystemd-dev
    libuv1-dev libzip-dev uthash-dev zlib1g-dev)

# make_venv FOLDER REQUIREMENTS [OPTION OF venv]...: unless it already holds those.
make_venv() {
    ! cmp -s "$2" "$1/installed.txt" || return 0
    "$python" -m venv "${@:3}" "$1"
    "$1/bin/pip" install --quiet --requirement "$2"
    cp "$2" "$1/installed.txt"
}

processor_has() {
    local flag
    for flag; do grep -qw "$flag" /proc/cpuinfo || return; done
}

# Best first. Read from the kernel, so that a plugin which wrongly refuses one fails.
instruction_sets=()
if processor_has avx512f avx512bw avx512dq avx512vl; then instruction_sets+=(avx512); fi
if processor_has avx2 fma; then instruction_sets+=(avx2); fi
if processor_has asimd; then instruction_sets+=(neon); fi
instruction_sets+=(portable)

# configure FOLDER [MESON OPTION]...
configure() {
    local again=()
    [[ ! -e $1/build.ninja ]] || again=(--reconfigure)
    meson setup "${again[@]}" --prefix="$PWD/$1/prefix" --libdir=lib "$@"
}

# compile FOLDER: builds, and installs into FOLDER/prefix.
compile() {
    ninja -C "$1" -j "$(nproc)"
    meson install -C "$1" --no-rebuild --quiet
}

# extract_sample FOLDER: writes elevation.npy, a terrain model among matplotlib's sample data.
extract_sample() {
    "$python" -m zipfile --extract \
        /usr/share/matplotlib/mpl-data/sample_data/jacksboro_fault_dem.npz "$1"
}
