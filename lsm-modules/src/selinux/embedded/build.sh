#!/bin/sh
# Compile the embedded policy with checkpolicy: build.sh [OUTPUT [MORE_RULES]]
set -eu
here=$(dirname "$0")
source=$(mktemp)
trap 'rm -f "$source"' EXIT
{
    cat "$here/classes.conf"
    echo 'sensitivity s0; dominance { s0 }'
    seq -f 'category c%g;' 0 1023
    echo 'level s0:c0.c1023;'
    # Rules must come before the users.
    sed "/^role user_r types/r ${2:-/dev/null}" "$here/rules.conf"
} > "$source"
checkpolicy -M -U deny -c 33 -o "${1:-$here/policy.33}" "$source"
