#!/usr/bin/env bash
# Usage: gke.sh [--dry-run] NAME COMMAND...
# Submits the command to a GKE cluster through xpk. Set CLUSTER, ZONE, TPU_TYPE, and IMAGE, a container image that has
# lrmt_jax[tpu,gcs] installed. SLICES is 1 unless set.
source "$(dirname "$0")/common.sh"
[[ $# -ge 2 && $1 =~ ^[a-z][-a-z0-9]*$ ]] || usage
name=$1
shift
need CLUSTER ZONE TPU_TYPE IMAGE

# xpk pastes the command into YAML and a shell script, and base64 passes through both unchanged.
script=$(quoted env LRMT_CLUSTER=auto "$@" | base64 | tr -d '\n')
if [[ $dry_run ]]; then quoted env LRMT_CLUSTER=auto "$@" | sed 's/^/# /'; fi
perform xpk workload create "--cluster=$CLUSTER" "--zone=$ZONE" "--workload=$name" "--docker-image=$IMAGE" \
    "--tpu-type=$TPU_TYPE" "--num-slices=${SLICES:-1}" "--command=eval \"exec \$(echo $script | base64 -d)\""
