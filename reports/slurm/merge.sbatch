#!/usr/bin/env bash
#SBATCH --job-name=spirv-assay-merge
exec "$1" merge "$2"
