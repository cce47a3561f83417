#!/usr/bin/env bash
# Usage: local.sh [--dry-run] N COMMAND...
# Runs the command as N cooperating processes on this machine, each with one GPU if there are any.
# The first gets standard input. If one fails, the others are ended.
source "$(dirname "$0")/common.sh"
[[ $# -ge 2 && $1 =~ ^[1-9][0-9]{0,2}$ ]] || usage
count=$1
shift

port=$(python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')
processes=()
for ((i = 0; i < count; i++)); do
    command=(env "LRMT_CLUSTER=127.0.0.1:$port,$i,$count" "JAX_LOCAL_DEVICE_IDS=$i" "$@")
    if [[ $dry_run ]]; then
        quoted "${command[@]}"
    elif ((i == 0)); then
        "${command[@]}" <&0 &
    else
        "${command[@]}" </dev/null &
    fi
    processes+=("${!:-}")
done
[[ $dry_run ]] && exit

signal() {
    for process in $(jobs -rp); do kill "-$1" "$process" 2>/dev/null || true; done
}
trap 'signal TERM' TERM INT HUP # Training then saves, and stops.

# The first's status says most, so the others' count only if that is 0.
deadline="" statuses=()
while ((${#statuses[@]} < count)); do
    alive=$(jobs -rp)
    alive=" ${alive//$'\n'/ } "
    for i in "${!processes[@]}"; do
        if [[ -z ${statuses[i]:-} && $alive != *" ${processes[i]} "* ]]; then
            wait "${processes[i]}" && statuses[i]=0 || statuses[i]=$?
            ((statuses[i] == 0)) || deadline=${deadline:-$((SECONDS + 10))}
        fi
    done
    [[ $deadline ]] && ((SECONDS >= deadline)) && signal KILL
    sleep 0.1 || true
done
for status in "${statuses[@]}"; do ((status == 0)) || exit "$status"; done
