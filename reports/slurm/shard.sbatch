#!/usr/bin/env bash
# One shard on a node of its own. If Slurm requeues it, it goes on where it stopped.
#SBATCH --job-name=spirv-assay
#SBATCH --exclusive
#SBATCH --requeue
#SBATCH --open-mode=append
exec "$1" shard "$2" "$SLURM_ARRAY_TASK_ID/$3" "${@:4}"
