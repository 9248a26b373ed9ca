# shellcheck shell=bash disable=SC2034  # The job scripts read these.
# What the SLURM job scripts share. sbatch runs a copy of a script, far from its neighbours, so
# this file stands beside the program and they find it on PATH.
set -euo pipefail

bin=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
share=$bin/../share/fusedstep
# shellcheck source=scripts/lib/common.sh
source "$share/lib/common.sh"
[[ -n ${SLURM_JOB_ID:-} ]] || die 2 "submit this with sbatch"
allow_mpi_as_root
export OMP_PLACES=${OMP_PLACES:-cores} OMP_PROC_BIND=${OMP_PROC_BIND:-spread}

fusedstep=$bin/fusedstep
results=${FUSEDSTEP_RESULTS:-$PWD}/fusedstep-${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}
read -ra launcher <<<"${FUSEDSTEP_LAUNCHER:-srun}"
have "${launcher[0]}" || die 2 "FUSEDSTEP_LAUNCHER: there is no program ${launcher[0]}"
is_srun() { [[ ${launcher[0]##*/} == srun ]]; }
if is_srun && [[ ${launcher[*]} != *--mpi* && -z ${SLURM_MPI_TYPE:-} ]]; then launcher+=(--mpi=pmix); fi

# The numbers of such as "72(x2),36", from the least.
counts_in() { tr , '\n' <<<"$1" | sed 's/(.*//' | sort -n; }

# Sets `launch`: what starts the job's tasks, each bound to its CPUs.
prepare_launch() {
  local tasks cpus cores binding
  tasks=$(counts_in "$SLURM_TASKS_PER_NODE" | tail -n 1)
  cpus=${SLURM_CPUS_PER_TASK:-$(($(counts_in "$SLURM_JOB_CPUS_PER_NODE" | sed -n 1p) / tasks))}
  ((cpus > 0)) || cpus=1
  launch=("${launcher[@]}" -n "$SLURM_NTASKS")
  if is_srun; then
    launch+=("--cpus-per-task=$cpus") # Some versions do not inherit it.
    binding=--cpu-bind=cores
  else
    cores=$(($(lscpu --parse=socket,core | grep -v '^#' | sort -u | wc -l) / tasks))
    binding="--map-by ppr:$tasks:node:PE=$((cores < 1 ? 1 : cores < cpus ? cores : cpus))"
  fi
  # shellcheck disable=SC2206  # There may be several words.
  launch+=(${FUSEDSTEP_BINDING-$binding})
}

# value_of FLAG DEFAULT WORD...: prints the flag's value among the words.
value_of() {
  local flag=$1 value=$2 word before=
  for word in "${@:3}"; do
    [[ $before != "$flag" ]] || value=$word
    [[ $word != "$flag"=* ]] || value=${word#*=}
    before=$word
  done
  printf '%s\n' "$value"
}

# prepare_report WORD...: sets `report` to the words' --out, or else to the job's own, and `words` to
# the words with that flag.
prepare_report() {
  words=("$@") report=$(value_of --out '' "$@")
  [[ -z $report ]] || return 0
  mkdir -p "$results" || die 2 "FUSEDSTEP_RESULTS: cannot make $results"
  report=$results/report.json
  words+=(--out "$report")
}

# finish EXIT_CODE: draws the report's page, if there is a report, and ends the job with that code.
finish() {
  local said
  if [[ $1 != 2 && -f $report ]]; then
    said=$("$bin/fusedstep-results" report "$report" --out "${report%.json}.html" 2>&1) || say "$said"
  fi
  exit "$1"
}

# stoppable COMMAND...: runs it and passes the job's signals on as SIGUSR1, which mpirun forwards
# without ending its ranks. Sets `code`, and `signal` to the last that came.
stoppable() {
  local child name
  signal='' code=0
  "$@" &
  child=$!
  for name in USR1 TERM; do
    # shellcheck disable=SC2064  # They are meant as they are now.
    trap "signal=$name; kill -USR1 $child 2>/dev/null || true" $name
  done
  # A signal ends a wait too.
  while kill -0 $child 2>/dev/null; do wait $child || true; done
  wait $child || code=$?
}

# Sets `sweep`: the command that launches a plan's points in this job.
prepare_sweep() {
  local binding=
  if is_srun; then binding=--hint=nomultithread; else OMP_PROC_BIND=false; fi
  sweep=("$fusedstep" sweep --resume --launcher "${launcher[*]} ${FUSEDSTEP_BINDING-$binding}")
}
