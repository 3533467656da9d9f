#!/usr/bin/env bash
# One night, in shards. Slurm, GitLab and GitHub all run this; docs/nightly.md says how.
#
#   nightly.sh shard DIR K/N SEED [FLAG...]   runs a shard into DIR/shard-K, or goes on with it
#   nightly.sh merge DIR [EARLIER|FLAG...]    merges DIR/shard-* into DIR/report
#
# A shard that finds bugs has done its job, so only the merge exits with 1 for what is new.
#
#   SPIRV_ASSAY          the program (default: spirv-assay)
#   SPIRV_ASSAY_CONFIG   the night's targets, time and baselines (default: nightly.toml, beside this,
#                        with the baseline known.csv)
#   SPIRV_ASSAY_TARGET   the one target to run (default: those of the config)
#   SPIRV_ASSAY_AGAINST  its last good build, so that only a regression is red (default: the config's)
set -euo pipefail

program=${SPIRV_ASSAY:-spirv-assay}
config=${SPIRV_ASSAY_CONFIG:-$(dirname "$0")/nightly.toml}
baseline=$(dirname "$0")/known.csv

usage() {
    echo "usage: $0 shard DIR K/N SEED [FLAG...] | merge DIR [EARLIER|FLAG...]" >&2
    exit 2
}

shard() {
    local night=$1 shard=$2 seed=$3 status=0
    shift 3
    # Our baseline is of our own targets, and gives way to the caller's.
    [[ -z ${SPIRV_ASSAY_CONFIG:-} && " $*" != *" --baseline"* ]] || baseline=
    "$program" fuzz --config "$config" --seed "$seed" --shard "$shard" \
        ${baseline:+--baseline "$baseline"} \
        ${SPIRV_ASSAY_TARGET:+--target "$SPIRV_ASSAY_TARGET"} \
        ${SPIRV_ASSAY_AGAINST:+--against "$SPIRV_ASSAY_AGAINST"} \
        --resume --out "$night/shard-${shard%/*}" "$@" &
    # A scheduler may signal this script alone. The run then writes its report, and we wait for it.
    local run=$!
    trap 'kill -TERM "$run"; wait "$run" || true; exit 143' TERM INT
    wait "$run" || status=$?
    ((status == 1)) || exit "$status"
}

merge() {
    local night=$1
    shift
    # The shards hold all that an earlier merge does.
    rm -rf "${night:?}/report"
    exec "$program" report --out "$night/report" "$night"/shard-*/ "$@"
}

case ${1:-} in
shard) (($# >= 4)) || usage ;;
merge) (($# >= 2)) || usage ;;
*) usage ;;
esac
"$@"
