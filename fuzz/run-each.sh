#!/usr/bin/env bash
# Runs every fuzz target for some seconds, on stable Rust.
#
#   fuzz/run-each.sh SECONDS [FLAG OF cargo fuzz]...
#
# SPIRV_ASSAY_FUZZ_SEED fixes libFuzzer's seed, and leaves out what earlier runs added to the corpus.
set -euo pipefail
cd "$(dirname "$0")/.."

seconds=${1:?usage: fuzz/run-each.sh SECONDS [FLAG OF cargo fuzz]...}
shift

corpus=fuzz/corpus
if [[ ${SPIRV_ASSAY_FUZZ_SEED:-} ]]; then
    corpus=$(mktemp -d)
    trap 'rm -rf "$corpus"' EXIT
fi

# Random bytes seldom get far into a parser, so each starts from files of its format.
sow() {
    local folder=$corpus/$1 inputs=harness/tests/cli/inputs
    mkdir -p "$folder"
    case $1 in
    binary) for text in "$inputs"/*.spvasm; do spirv-as "$text" -o "$folder/${text##*/}.spv"; done ;;
    assembly) cp "$inputs"/*.spvasm "$folder" ;;
    case) cp corpus/faults/*.case "$folder" ;;
    amber) cp "$inputs"/*.amber "$folder" ;;
    vkscript) cp "$inputs"/*.vk_shader_test "$folder" ;;
    baseline) printf '# known\nvulkan/sdiv-negative,Fail\n' >"$folder/seed" ;;
    conversions) printf 'f32,f16,rtz,0,0x3f801001\n' >"$folder/seed" ;;
    esac
}

cargo fuzz build -s none "$@"
for target in $(cargo fuzz list); do
    echo "fuzzing $target"
    sow "$target"
    # naga's own bugs are collected, so that only a failure of ours ends the run.
    settings=()
    [[ $target != naga ]] || settings=(SPIRV_ASSAY_FINDINGS=fuzz/artifacts/naga/findings)
    env "${settings[@]}" cargo fuzz run -s none "$@" "$target" "$corpus/$target" -- \
        -seed="${SPIRV_ASSAY_FUZZ_SEED:-0}" -reload=0 \
        -max_total_time="$seconds" -max_len=65536 -len_control=0 -verbosity=0 -print_final_stats=1
done
