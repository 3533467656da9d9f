#!/usr/bin/env bash
# Installs the compilers that run without a GPU, and the tools that the tests use, on Debian 12.
# What is already there is left alone. docs/targets.md says what each one is.
#
#   SPIRV_ASSAY_PREFIX   where the builds from conda-forge go (default /opt/spirv-assay, 1.5 GB)
set -euo pipefail

prefix=${SPIRV_ASSAY_PREFIX:-/opt/spirv-assay}

debian_packages=(
    libvulkan1 mesa-vulkan-drivers chromium-common # the loader; lavapipe and RADV; SwiftShader
    ocl-icd-libopencl1 mesa-opencl-icd binutils    # the loader; Clover; the linker that PoCL runs
    spirv-tools glslang-tools oclgrind
    gcc libc6-dev libvulkan-dev ocl-icd-opencl-dev # to build repro.c
)

fail() {
    echo "error: $*" >&2
    exit 2
}

as_root() {
    if [[ $EUID -eq 0 ]]; then "$@"; else sudo "$@"; fi
}

install_debian_packages() {
    command -v dpkg-query >/dev/null ||
        fail "this is not Debian: install the packages that docs/targets.md lists by hand"
    local package missing=()
    for package in "${debian_packages[@]}"; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
            missing+=("$package")
    done
    if ((${#missing[@]})); then
        as_root apt-get update -q
        as_root env DEBIAN_FRONTEND=noninteractive \
            apt-get install -qy --no-install-recommends "${missing[@]}"
    fi
}

# install_conda_packages FOLDER NAME[=VERSION]...
# Each runtime brings its own LLVM, so each has a folder of its own.
install_conda_packages() {
    local folder=$prefix/$1 package version complete=true action=create
    shift
    for package in "$@"; do
        [[ $package == *=* ]] && version=${package#*=} || version='[0-9]'
        (cd "$folder/conda-meta" && compgen -G "${package%=*}-$version*.json") &>/dev/null ||
            complete=false
    done
    $complete && return
    command -v micromamba >/dev/null ||
        fail "install micromamba, which fetches the newer drivers from conda-forge, and run this again"
    mkdir -p "$prefix" 2>/dev/null || as_root install -d -o "$(id -u)" "$prefix"
    [[ -w $prefix ]] || fail "cannot write to $prefix: set SPIRV_ASSAY_PREFIX to a folder of yours"
    [[ -d $folder/conda-meta ]] && action=install
    micromamba "$action" -qy -p "$folder" --override-channels -c conda-forge "$@"
}

(($# == 0)) || fail "this script takes no arguments; SPIRV_ASSAY_PREFIX says where it installs"
install_debian_packages
install_conda_packages mesa mesa-lavapipe=26.2.3 spirv-tools=2026.4 glslang vulkan-validation-layers
install_conda_packages pocl pocl-cpu=7.1
install_conda_packages intel intel-opencl-rt=2026.2 # under Intel's own licence
echo "The drivers are installed. To list them: spirv-assay targets --config reports/nightly.toml"
