#!/bin/sh
# Compiles every BPF program in the repository: the examples, and those of the tests and the
# benchmark. Each object goes beside its source, or to the same path under OUT.
#
# Usage: build.sh VMLINUX_H_DIRECTORY [CPU [OUT]]
set -eu
include=$(realpath "$1")
cpu=${2:-v3}
root=$(realpath "$(dirname "$0")/../../..")
out=$(realpath -m "${3:-$root}")
cd "$root"

compile() {
    source=$1 object=$out/$2
    shift 2
    mkdir -p "$(dirname "$object")"
    clang-19 -O2 -g -target bpfel -Wall -Werror -I "$include" -fdebug-compilation-dir=. \
        "-fdebug-prefix-map=$include=." "$@" -c "$source" -o "$object"
    # DWARF goes, BTF stays.
    llvm-strip-19 -g "$object"
}

tests=lsm-modules/tests/bpf/programs
for source in lsm-modules/examples/bpf/*.bpf.c "$tests"/*.bpf.c benches/src/bin/bpf/*.bpf.c; do
    compile "$source" "${source%.c}.o" "-mcpu=$cpu"
done
for version in v1 v2 v3 v4; do
    compile "$tests/eperm.c" "$tests/eperm.$version.bpf.o" "-mcpu=$version"
done
for name in refused warned; do
    for case in $(sed -n 's/^#if CASE_//p' "$tests/$name.c"); do
        compile "$tests/$name.c" "$tests/$name.$case.bpf.o" "-mcpu=$cpu" "-DCASE_$case"
    done
done
