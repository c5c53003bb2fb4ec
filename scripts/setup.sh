#!/bin/bash
# Installs the Debian or Ubuntu packages that memtrace needs. Does nothing when all are there.
set -euo pipefail

build_packages=(
    gcc make libc6-dev pkg-config clang dpkg-dev
    libbpf-dev libcapstone-dev libdw-dev libelf-dev libglib2.0-dev libiberty-dev libjson-c-dev
    libcsv-dev libdeflate-dev libedit-dev libncurses-dev libsqlite3-dev libzstd-dev
    libdebuginfod-dev liblzma-dev libmicrohttpd-dev libprotobuf-c-dev protobuf-c-compiler
    # make dist
    libbz2-dev
)
test_packages=(
    # Test frameworks and sanitizers
    check libclang-rt-dev python3 python3-pytest python3-pytest-xdist
    # To install the Python package
    python3-pip python3-setuptools python3-wheel
    # To run %%memtrace in a kernel
    python3-ipykernel python3-jupyter-client
    # Test programs
    binutils binutils-gold dwz g++ gcc-multilib golang-go libc6-dbg libgoogle-perftools-dev
    libjemalloc-dev libmimalloc-dev llvm musl-tools
    # Real programs to trace, and tools to compare with
    gdb heaptrack openmpi-bin redis-server redis-tools sqlite3 strace sudo time valgrind xz-utils
    # For ctest, which memtrace check wraps
    cmake
    # Accelerator runtimes, and the vendors' headers for test doubles
    libamdhip64-dev libdrm-dev libhsa-runtime-dev libze-dev ocl-icd-opencl-dev pocl-opencl-icd
    # To complete command lines, and to open CSV files as a spreadsheet does
    bash-completion gnumeric procps
    # The page, in real browsers
    chromium chromium-driver firefox-esr python3-selenium
    # systemd-analyze, for the guide's unit. It is not made the init system.
    systemd
    # A terminal for memtrace top
    tmux
    # make lint
    clang-format clang-tidy flake8 mandoc mypy shellcheck
    # scripts/vm
    busybox-static cpio kmod qemu-system-x86
    # For arm64, with scripts/arm64-root
    binutils-aarch64-linux-gnu e2fsprogs qemu-system-arm qemu-user
)
# For ESLint. A Node.js from elsewhere brings its own npm, and Debian's would conflict with it.
command -v npm >/dev/null || test_packages+=(npm)
# Likewise, a Rust from rustup is left alone.
command -v rustc >/dev/null || test_packages+=(rustc)
program_packages=(
    curl default-jdk-headless ffmpeg g++ git golang-go nginx nodejs perl postgresql python3-numpy
    python3-pytest redis-server ripgrep
    # Test suites of their own
    libpython3.11-testsuite stress-ng
)

usage() {
    echo "usage: scripts/setup.sh [--tests | --programs]"
    echo "Installs what the build needs; with --tests, also what tests, lint and benchmarks need."
    echo "--programs adds what make check-programs traces. Outside a container, the packages of"
    echo "nginx, PostgreSQL and Redis start their services, which the tests do not use."
}

fail() {
    printf 'setup: %s\n' "$@" >&2
    exit 1
}

# A package also counts as installed when another provides it, as pkgconf does pkg-config.
installed_packages() {
    dpkg-query --show --showformat='${db:Status-Status} ${Package} ${Provides}\n' |
        sed -n 's/^installed //p' | tr -s ', ' '\n'
}

packages=("${build_packages[@]}")
case "$*" in
"") ;;
--tests) packages+=("${test_packages[@]}") ;;
--programs) packages+=("${program_packages[@]}") ;;
-h | --help) usage && exit ;;
*) usage >&2 && exit 2 ;;
esac

command -v apt-get >/dev/null ||
    fail "this script knows only Debian and Ubuntu." \
        "Install your system's equivalents of these packages, then run make:" "${packages[*]}"

install_packages() {
    local missing apt=(env DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=120)
    mapfile -t missing < <(printf '%s\n' "${packages[@]}" | grep -vxFf <(installed_packages))
    ((${#missing[@]})) || return 0
    if ((EUID != 0)); then
        command -v sudo >/dev/null ||
            fail "installing packages takes root, and there is no sudo. As root, run:" \
                "apt-get install ${missing[*]}"
        apt=(sudo "${apt[@]}")
    fi

    echo "setup: installing ${missing[*]}"
    # One unreachable source fails the update, though the others may hold all that is needed.
    "${apt[@]}" update || echo "setup: some package lists could not be updated; trying anyway" >&2
    "${apt[@]}" install -y --no-install-recommends "${missing[@]}"
}

if [[ $* != --tests ]]; then
    install_packages
elif command -v micromamba >/dev/null; then
    "$(dirname "$0")/runtimes" --install &
    runtimes=$!
    install_packages
    wait "$runtimes"
else
    echo "setup: there is no micromamba, so the tests of PyTorch, CUDA and NVTX will be skipped" >&2
    install_packages
fi
[[ $* != --tests ]] || "$(dirname "$0")/glibc" trixie >/dev/null ||
    echo "setup: the glibc of Debian 13 could not be fetched, so its tests will be skipped" >&2
[[ $* != --tests ]] || "$(dirname "$0")/prometheus" --install ||
    echo "setup: Prometheus could not be fetched, so its tests will be skipped" >&2
[[ $* != --tests ]] || "$(dirname "$0")/arm64-root" --install ||
    echo "setup: the packages for arm64 could not be fetched, so its tests will be skipped" >&2
[[ $* != --tests ]] || "$(dirname "$0")/lint-tools" ||
    echo "setup: version 14 of clang-format and clang-tidy could not be fetched, so lint may fail" >&2
