#!/usr/bin/env bash
# Submits a night to Slurm: an array of shards, and a merge that starts when they have ended.
# Prints the id of the merge, whose exit status is the night's.
#
#   submit.sh DIR SHARDS SEED [FLAG...]
#
# DIR, the program and this repository must be where every node sees them. The flags go to `fuzz`.
# With `--target NEW --against GOOD` among them, or SPIRV_ASSAY_TARGET and SPIRV_ASSAY_AGAINST set,
# only a regression is red.
# sbatch reads its own settings from SBATCH_PARTITION, SBATCH_TIMELIMIT and the like.
set -euo pipefail

if (($# < 3)); then
    echo "usage: $0 DIR SHARDS SEED [FLAG...]" >&2
    exit 2
fi
night=$1 shards=$2 seed=$3
shift 3
here=$(dirname "$(realpath "$0")")
mkdir -p "$night"

array=$(sbatch --parsable --array="1-$shards" --output="$night/log-%a.txt" \
    "$here/shard.sbatch" "$here/../nightly.sh" "$night" "$shards" "$seed" "$@")
# With `afterany`, a shard that fails is named in the report, and does not hold it back.
sbatch --parsable --dependency="afterany:${array%;*}" --output="$night/log-merge.txt" \
    "$here/merge.sbatch" "$here/../nightly.sh" "$night"
