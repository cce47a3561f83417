#!/usr/bin/env bash
# Usage: slurm.sh [--dry-run] NODES GPUS_PER_NODE COMMAND...
# Submits the command to Slurm, with one process for each GPU. Two minutes before the time limit, training saves and
# stops. sbatch's own variables, such as SBATCH_PARTITION and SBATCH_TIMELIMIT, set the rest. CPUS is 4 for each process
# unless set.
source "$(dirname "$0")/common.sh"
[[ $# -ge 3 && $1 =~ ^[1-9][0-9]*$ && $2 =~ ^[1-9][0-9]*$ ]] || usage
nodes=$1 gpus=$2
shift 2

perform sbatch --job-name=lrmt "--nodes=$nodes" "--ntasks-per-node=$gpus" "--gpus-per-node=$gpus" \
    "--cpus-per-task=${CPUS:-4}" --signal=TERM@120 \
    "--wrap=$(quoted srun --kill-on-bad-exit=1 "--cpus-per-task=${CPUS:-4}" env LRMT_CLUSTER=auto "$@")"
