#!/usr/bin/env bash
# Installs the compilers that run without a GPU, and the tools that the tests use, on Debian 12.
# What is already there is left alone. docs/targets.md says what each one is.
#
#   SPIRV_ASSAY_PREFIX   where the builds from conda-forge and Debian 13 go
#                        (default /opt/spirv-assay, 2.1 GB)
set -euo pipefail

prefix=${SPIRV_ASSAY_PREFIX:-/opt/spirv-assay}
scripts=$(dirname "$0")
# shellcheck source=scripts/debian13.sh
source "$scripts/debian13.sh"

debian_packages=(
    libvulkan1 mesa-vulkan-drivers chromium-common # the loader; lavapipe and RADV; SwiftShader
    ocl-icd-libopencl1 mesa-opencl-icd binutils    # the loader; Clover; the linker that PoCL runs
    spirv-tools glslang-tools oclgrind
    clang-15 llvm-spirv-15                         # to read OpenCL C
    gcc libc6-dev libvulkan-dev ocl-icd-opencl-dev # to build repro.c
    libegl-dev libgl-dev                           # the same for OpenGL, with its loader
    python3 xz-utils                               # to build Intel's shim
    patchelf                                       # to run Debian 13's SPIRV-Cross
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

make_prefix() {
    mkdir -p "$prefix" 2>/dev/null || as_root install -d -o "$(id -u)" "$prefix"
    [[ -w $prefix ]] || fail "cannot write to $prefix: set SPIRV_ASSAY_PREFIX to a folder of yours"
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
    make_prefix
    [[ -d $folder/conda-meta ]] && action=install
    micromamba "$action" -qy -p "$folder" --override-channels -c conda-forge "$@"
}

# build_intel_shim LIBRARIES WORK
# Debian packages the shim of every driver but Intel's. Its two dozen files take seconds with gcc
# alone, where Mesa's own build would first make all of its utilities.
build_intel_shim() (
    local libraries=$1 work=$2
    local src=$work/mesa/src include=$work/tools/usr/include
    local dev=$src/intel/dev
    debian13_mesa_source "$work/mesa" include src/{c11,compiler,drm-shim,intel,util}
    debian13_unpack_bare "$work/tools" libdrm-dev python3-mako python3-markupsafe
    export PYTHONPATH=$work/tools/usr/lib/python3/dist-packages
    python3 "$dev/gen_wa_helpers.py" "$dev"/{mesa_defs.json,intel_wa.h,intel_wa.c}
    python3 "$dev/intel_device_info_gen_h.py" "$dev/intel_device_info_gen.h"
    python3 "$dev/intel_device_info_serialize_gen_c.py" "$dev/serialize.c"
    echo '#define MESA_GIT_SHA1 ""' >"$src/git_sha1.h"
    gcc -shared -fPIC -w -fvisibility=hidden -ffunction-sections -fdata-sections \
        -Wl,--gc-sections,-z,defs -o "$libraries/libintel_noop_drm_shim.so" \
        -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -DNDEBUG -DMESA_DEBUG=0 -DPACKAGE_VERSION='""' \
        -DHAVE_{ENDIAN_H,LIBDRM,LINUX_FUTEX_H,MEMFD_CREATE,PTHREAD,SECURE_GETENV,STRUCT_TIMESPEC,SYSCONF} \
        -DHAVE_FUNC_ATTRIBUTE_{ALIAS,PACKED,VISIBILITY} -DHAVE_PROGRAM_INVOCATION_NAME \
        -I"$src"{,/../include,/intel,/intel/dev,/util} -I"$include"{,/libdrm} \
        "$src"/intel/tools/intel_noop_drm_shim.c "$src"/drm-shim/*.c "$src"/c11/impl/threads_posix.c \
        "$dev"/{intel_{debug,device_info,hwconfig,kmd,wa},i915/intel_device_info,serialize}.c \
        "$src"/util/{anon_file,futex,hash_table,log,os_misc,parson,ralloc,set,simple_mtx,vma}.c \
        "$src"/util/u_{call_once,debug,printf,process}.c "$libraries/libdrm.so.2" -lm
)

# Debian 13's Mesa needs a newer C library than the host's, so it comes with its own, and its loader.
install_debian13_mesa() (
    local root=$prefix/debian13 work libraries
    [[ -d $root ]] && return
    make_prefix
    work=$(realpath "$(mktemp -d "$root.XXXXXX")")
    # shellcheck disable=SC2064 # the variable is gone by then
    trap "rm -rf ${work@Q}" EXIT
    libraries=$work/root/usr/lib/x86_64-linux-gnu
    debian13_open "$work/apt"
    debian13_unpack "$work/root" mesa-drm-shim mesa-opencl-icd mesa-vulkan-drivers
    build_intel_shim "$libraries" "$work"
    gcc -shared -fPIC -DROOT="\"$(realpath "$root")\"" -o "$libraries/librelocate_libclc.so" \
        "$scripts/relocate-libclc.c"
    # Short names, for configs.
    ln -s usr/lib/x86_64-linux-gnu "$work/root/lib"
    ln -s lib/ld-linux-x86-64.so.2 "$work/root/ld.so"
    mv "$work/root" "$root"
)

# The programs of the built-in chains, in one folder. Debian 12's SPIRV-Cross is two years older
# than Debian 13's, which is made to start under that system's loader.
install_translators() (
    local folder=$prefix/translators root work tool
    [[ -d $folder ]] && return
    root=$(realpath "$prefix/debian13")
    work=$(realpath "$(mktemp -d "$folder.XXXXXX")")
    # shellcheck disable=SC2064 # the variable is gone by then
    trap "rm -rf ${work@Q}" EXIT
    debian13_open "$work/apt"
    debian13_unpack_bare "$work/root" spirv-cross
    install -D -t "$work/bin" "$work/root/usr/bin/spirv-cross"
    patchelf --set-interpreter "$root/ld.so" --force-rpath --set-rpath "$root/lib" "$work/bin/spirv-cross"
    ln -s ../mesa/bin/glslangValidator "$work/bin"
    for tool in llvm-dis llvm-spirv opt; do
        ln -s "../pocl/bin/$tool-19" "$work/bin/$tool"
    done
    mv "$work/bin" "$folder"
)

(($# == 0)) || fail "this script takes no arguments; SPIRV_ASSAY_PREFIX says where it installs"
install_debian_packages
install_conda_packages mesa mesa-lavapipe=26.2.3 spirv-tools=2026.4 glslang vulkan-validation-layers \
    mesa-llvmpipe=26.2.3 libegl
install_conda_packages pocl pocl-cpu=7.1 llvm-spirv-19 llvm-tools-19
install_conda_packages intel intel-opencl-rt=2026.2 # under Intel's own licence
install_debian13_mesa
install_translators
echo "The drivers are installed. To list them: spirv-assay targets --config reports/nightly.toml"
