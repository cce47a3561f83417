#!/usr/bin/env bash
# Usage: tpu.sh [--dry-run] create NAME       asks for a Cloud TPU pod, as a queued resource
#        tpu.sh [--dry-run] install NAME      installs this checkout's last commit on every host
#        tpu.sh [--dry-run] run NAME COMMAND...   starts the command on every host, and returns
#        tpu.sh [--dry-run] log NAME          shows the end of each host's output
#        tpu.sh [--dry-run] delete NAME       frees the pod, which costs money until then
# Set ZONE. For create, set TPU_TYPE (such as v5litepod-16) and RUNTIME (such as v2-alpha-tpuv5-lite), and SPOT=1 for a
# cheaper pod that may be taken away. gcloud's own settings give the project.
source "$(dirname "$0")/common.sh"
[[ $# -ge 2 && $2 =~ ^[a-z][-a-z0-9]*$ ]] || usage
action=$1 name=$2
shift 2
need ZONE

everywhere() {
    perform gcloud compute tpus tpu-vm ssh "$name" "--zone=$ZONE" --worker=all "--command=$1"
}

case $action:$# in
create:0)
    need TPU_TYPE RUNTIME
    perform gcloud compute tpus queued-resources create "$name" "--node-id=$name" "--zone=$ZONE" \
        "--accelerator-type=$TPU_TYPE" "--runtime-version=$RUNTIME" ${SPOT:+--spot}
    ;;
install:0)
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    perform git -C "$(dirname "$0")/.." archive --prefix=lrmt_jax/ --output "$scratch/lrmt_jax.tar.gz" HEAD
    perform gcloud compute tpus tpu-vm scp "$scratch/lrmt_jax.tar.gz" "$name:" "--zone=$ZONE" --worker=all
    # The images' own Python is too old.
    everywhere "python3 -m pip install --quiet uv && python3 -m uv venv --allow-existing --python 3.13 lrmt-venv &&
python3 -m uv pip install --python lrmt-venv --reinstall-package lrmt_jax './lrmt_jax.tar.gz[tpu,gcs]'"
    ;;
run:[1-9]*)
    everywhere ". lrmt-venv/bin/activate; LRMT_CLUSTER=auto nohup $(quoted "$@") >>lrmt.log 2>&1 </dev/null &"
    ;;
log:0) everywhere "tail -n 20 lrmt.log" ;;
delete:0) perform gcloud compute tpus queued-resources delete "$name" "--zone=$ZONE" --force ;;
*) usage ;;
esac
