#!/usr/bin/env bash
# Replays kept repros on the compilers that they were found on, and lists in Markdown those that no
# longer fail. A fix is no failure of ours, so the exit status is 0, or 2 if something could not be run.
#
#   replay.sh OUT FOLDER...   each FOLDER holds a folder of repros for each of some labels of the config
#
#   SPIRV_ASSAY          the program (default: spirv-assay)
#   SPIRV_ASSAY_CONFIG   the targets (default: nightly.toml, beside this)
set -euo pipefail

program=${SPIRV_ASSAY:-spirv-assay}
config=${SPIRV_ASSAY_CONFIG:-$(dirname "$0")/nightly.toml}

if (($# < 2)); then
    echo "usage: $0 OUT FOLDER..." >&2
    exit 2
fi
out=$1
shift

status=0 number=0
for folder; do
    number=$((number + 1))
    for repros in "${folder%/}"/*/; do
        repros=${repros%/}
        label=${repros##*/}
        if ! grep -qxF "[targets.$label]" "$config"; then
            echo "- \`$repros\` is of no target in the config"
            continue
        fi
        run=$out/$number-$label
        if ! { "$program" run "$repros" --config "$config" --target "$label" --no-reduce --out "$run" >&2 ||
            (($? == 1)); }; then
            echo "- \`$repros\` could not be replayed"
            status=2
            continue
        fi
        awk -F, -v repros="$repros" '
            $2 ~ /^(Fail|Crash|Timeout|ExpectedFail)$/ { failing++; next }
            { others = others "  - `" $1 "`: " $2 "\n" }
            END { printf "- `%s`: %d of %d still fail\n%s", repros, failing, NR, others }
        ' "$run/results.csv"
    done
done
exit "$status"
