# What the launchers share. Each takes --dry-run first, and then only prints its commands.
set -euo pipefail

dry_run=""
if [[ ${1:-} == --dry-run ]]; then
    dry_run=1
    shift
fi

# Prints the comment at the head of the launcher.
usage() {
    sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0" >&2
    exit 2
}

# The arguments as one line, from which any POSIX shell reads them back unchanged.
quoted() {
    local word line="" quote="'\\''"
    for word in "$@"; do
        [[ $word =~ ^[A-Za-z0-9_./:=,@+-]+$ ]] || word="'${word//\'/$quote}'"
        line+="${line:+ }$word"
    done
    printf '%s\n' "$line"
}

perform() {
    if [[ $dry_run ]]; then quoted "$@"; else "$@"; fi
}

# Refuses to go on unless the named variables are set.
need() {
    local name
    for name in "$@"; do
        [[ ${!name:-} ]] || { echo "error: set $name" >&2; usage; }
    done
}
