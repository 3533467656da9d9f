#!/usr/bin/env bash
# Builds lavapipe, ANV and rusticl from Debian's Mesa source, with assertions, and makes targets of them.
# It brings Debian 13's compilers with it, and needs user namespaces to run them. docs/mesa.md has more.
#
#   build-mesa.sh FOLDER NAME
#
# The first run puts the source in FOLDER/mesa. Edit it, and run this again with another NAME.
# Each run adds `lavapipe-NAME`, `anv-NAME` and `rusticl-NAME` to FOLDER/targets.toml.
#
#   JOBS       how many files are compiled at once (default: one for each core)
#   COVERAGE   anv, lavapipe or rusticl: that driver counts what a campaign reaches. docs/reach.md has more.
set -euo pipefail

# shellcheck source=scripts/debian13.sh
source "$(dirname "$0")/debian13.sh"

tools=(
    bash coreutils dash findutils grep mawk sed
    bison flex g++ gcc glslang-tools meson ninja-build pkgconf python3-{mako,packaging,ply,yaml}
    lib{drm,elf,expat1,zstd}-dev zlib1g-dev libvulkan1 spirv-tools
    llvm-19-dev lib{clang-,clang-cpp,clc-,llvmspirvlib-}19-dev libclc-19 bindgen rustc rustfmt
)
options=(
    -Dbuildtype=plain -Db_ndebug=false -Dllvm=enabled -Dshared-llvm=enabled
    -Dgallium-drivers=llvmpipe '-Dvulkan-drivers=swrast,intel' '-Dtools=drm-shim,intel'
    -Dplatforms= -Dvideo-codecs= -D{egl,gbm,gles1,gles2,glx,intel-rt}"=disabled" -Dopengl=false
    -Dgallium-rusticl=true -Dstatic-libclc=spirv64
)
products=(
    src/gallium/targets/lavapipe/libvulkan_lvp.so
    src/gallium/targets/rusticl/libRusticlOpenCL.so.1.0.0
    src/intel/vulkan/libvulkan_intel.so
    src/intel/tools/libintel_noop_drm_shim.so
)
declare -A libraries=([lavapipe]=${products[0]} [rusticl]=${products[1]} [anv]=${products[2]})

fail() {
    echo "error: $*" >&2
    exit 2
}

download() {
    local work=$folder/downloads
    rm -rf "$work"
    debian13_open "$work/apt"
    if [[ ! -d $folder/mesa ]]; then
        debian13_mesa_source "$work/mesa"
        mv "$work/mesa" "$folder"
    fi
    if [[ ! -d $folder/root ]]; then
        debian13_unpack "$work/root" "${tools[@]}"
        # What the packages' scripts would have made.
        ln -s gcc "$work/root/usr/bin/cc"
        ln -s g++ "$work/root/usr/bin/c++"
        ln -s mawk "$work/root/usr/bin/awk"
        mkdir -p "$work"/root/{dev,proc,tmp,mesa,build}
        mv "$work/root" "$folder"
    fi
    rm -r "$work"
}

in_root() {
    # shellcheck disable=SC2016 # the inner shell expands them
    unshare --map-root-user --mount sh -ec '
        for place in /dev /proc "$0/mesa" "$0/build"; do
            mount --rbind "$place" "$0/root/${place##*/}"
        done
        exec unshare --root="$0/root" env -i PATH=/usr/bin:/usr/lib/llvm-19/bin LC_ALL=C.UTF-8 "$@"
    ' "$folder" "$@"
}

# print_target LABEL API FILE
print_target() {
    cat <<END

[targets.$1-$name]
target = "$2:builds/$name/$3"
launcher = "root/lib64/ld-linux-x86-64.so.2 --library-path \${CONFIG_DIR}/root/lib/x86_64-linux-gnu"
END
}

# keep_driver LABEL LIBRARY
keep_driver() {
    cat >"$kept/$1.json" <<END
{"file_format_version": "1.0.1", "ICD": {"library_path": "./$2", "api_version": "1.4.0"}}
END
    print_target "$1" vulkan "$1.json"
}

# keep_counting LIBRARY: puts a counting copy in its place, beside a script that reports on it.
keep_counting() {
    local tool=$folder/build/mesa-reach loader
    rm -rf "$tool" "$kept/notes"
    cp -r "$(dirname "$0")/mesa-reach" "$tool"
    in_root python3 /build/mesa-reach instrument /build "/build/$1" /build/reach --jobs "$jobs"
    cp -r "$folder"/build/reach/{"${1##*/}",notes,reach.json} "$tool" "$kept"
    loader=$(printf '%q ' "$folder/root/lib64/ld-linux-x86-64.so.2" --library-path "$folder/root/lib/x86_64-linux-gnu")
    {
        echo '#!/usr/bin/env bash'
        printf '%q ' exec python3 "$kept/mesa-reach" report --launcher "$loader" --gcov "$folder/root/usr/bin/gcov" "$kept"
        echo '"$@"'
    } >"$kept/report"
    chmod +x "$kept/report"
}

(($# == 2)) || fail "usage: $0 FOLDER NAME"
name=$2
[[ $name =~ ^[A-Za-z0-9][A-Za-z0-9_-]*$ ]] || fail "NAME takes letters, digits, - and _"
[[ -z ${COVERAGE:-} || ${libraries[$COVERAGE]:-} ]] || fail "COVERAGE takes anv, lavapipe or rusticl"
jobs=${JOBS:-$(nproc)}
unshare --map-root-user --mount true || fail "this machine does not allow user namespaces"
mkdir -p "$1/build"
folder=$(realpath "$1")
[[ -d $folder/mesa && -d $folder/root ]] || download
[[ -f $folder/build/build.ninja ]] || in_root meson setup /build /mesa "${options[@]}"
in_root ninja -C /build -j "$jobs" "${products[@]}"

kept=$folder/builds/$name
mkdir -p "$kept"
install -t "$kept" "${products[@]/#/"$folder"/build/}"
[[ -z ${COVERAGE:-} ]] || keep_counting "${libraries[$COVERAGE]}"
echo "$kept/libRusticlOpenCL.so.1.0.0" >"$kept/rusticl.icd"
{
    print_target rusticl opencl rusticl.icd
    echo 'env = { RUSTICL_ENABLE = "llvmpipe", RUSTICL_FEATURES = "fp64" }'
    keep_driver lavapipe libvulkan_lvp.so
    keep_driver anv libvulkan_intel.so
    cat <<END
env.LD_PRELOAD = "\${CONFIG_DIR}/builds/$name/libintel_noop_drm_shim.so"
env.INTEL_STUB_GPU_PLATFORM = "lnl"
execute = "nir"
END
} >"$kept/targets.part"
cat "$folder"/builds/*/targets.part >"$folder/targets.toml"
echo "Built. To test it: spirv-assay fuzz --config ${folder@Q}/targets.toml --target anv-$name"
