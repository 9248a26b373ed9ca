#!/usr/bin/env bash
# Checks this node's GPU with the programs of this folder, in under eight minutes. It goes on after
# a failure, and writes report.txt, which lists each part as passed, failed or skipped.
#
# Usage: check-gpu [--out FOLDER] [--emulated] [--only PART,...] [--seconds N]
#   --out FOLDER     for the report and the log (default: gpu-checks in the current folder, or a
#                    temporary folder if that is read-only)
#   --emulated       rehearse on the emulated GPU, with small cases
#   --only PART,...  run only these parts, which have the names of the report
#   --seconds N      the limit of the run (default: 465); those of the parts change in proportion
#
# It exits 1 if a part failed, and 2 without a GPU.
set -euo pipefail

say() { printf '%s\n' "$*" >&2; }
die() { say "check-gpu: ${*:2}" && exit "$1"; }

# Packing puts the text of these files in place of their lines.
source scripts/lib/gpu-checks/report.sh
source scripts/lib/gpu-checks/node.sh
source scripts/lib/gpu-checks/parts.sh
source scripts/lib/gpu-checks/run.sh

while (($#)); do
  case $1 in -h | --help) sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0" && exit ;; esac
  take_run_option "${@:1:2}"
  shift "$taken"
done
if [[ -z $out && -w . ]]; then out=$PWD/gpu-checks; fi
out=${out:-$(mktemp -d -t gpu-checks.XXXXXX)}

top=$(dirname "$(realpath -- "$0")")
program=$top/bin/fusedstep gpu_tests=$top/bin/gpu_tests
[[ -x $program && -x $gpu_tests ]] || die 2 "$top/bin lacks a program, or the permission to run it"
if [[ $(LD_TRACE_LOADED_OBJECTS=1 "$program" --version 2>&1 || true) == *GLIBC_* && -x $program-portable ]]; then
  say "This node's C library is too old, so the programs use the one in $top/lib/libc."
  program+=-portable gpu_tests+=-portable
fi
launcher=("$top/bin/mpirun" -n) launcher_flags=() peers=$top/share/peers with_stand_in=''
run_checks
