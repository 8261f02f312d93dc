#!/bin/bash
#SBATCH --job-name=nvsim-sweep
#SBATCH --array=0-7
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=8
#SBATCH --time=01:00:00
#
# Usage: sbatch examples/sweep.sbatch STUDY.json FOLDER
#
# Each task of the array takes its share of the points, and the last to finish writes FOLDER/results.csv.
# FOLDER must be on a file system that all nodes share. If tasks run out of time, submit the same line again.
# To use one job of many tasks instead, drop --array, raise --ntasks and put srun before nvsim.
set -euo pipefail

nvsim sweep "${1:?a study file}" --output "${2:?a folder}" -j "${SLURM_CPUS_PER_TASK:-1}"
