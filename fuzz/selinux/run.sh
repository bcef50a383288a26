#!/bin/bash
# Fuzz the policy parser: run.sh [SECONDS]. Needs checkpolicy, cargo-fuzz and a nightly toolchain.
set -euo pipefail
cd "$(dirname "$0")"
source=../../lsm-modules/tests/selinux/features.conf
mkdir -p corpus/policy
sed -E -f ${source%/*}/without-mls.sed $source > corpus/plain.conf
for version in 30 31 32 33; do
    checkpolicy -M -c $version -o corpus/policy/mls.$version $source
    checkpolicy -c $version -o corpus/policy/plain.$version corpus/plain.conf
done
# Only release 3.9 and later can write these.
cp ${source%/*}/{features.35,cases/*.3[045]} corpus/policy
cargo fuzz run --fuzz-dir . --sanitizer none --debug-assertions policy -- \
    -max_total_time="${1:-600}" -max_len=16384 -timeout=5
