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

# read_words ARRAY NAME TEXT: sets the array to the words of a launcher. The program splits them, and
# chooses srun's MPI plugin and GPU binding, as it does for --launcher. NAME is for the error.
read_words() {
  mapfile -d '' "$1" < <("$fusedstep" probe launcher "$3")
  wait $! || die 2 "check $2"
}

launcher=()
read_words launcher FUSEDSTEP_LAUNCHER "${FUSEDSTEP_LAUNCHER:-srun}"
((${#launcher[@]} > 0)) || die 2 "FUSEDSTEP_LAUNCHER must be a program, such as srun or mpirun"
is_srun() { [[ ${launcher[0]##*/} == srun ]]; }

# quoted WORD...: prints a text that --launcher reads as these words.
quoted() {
  local word all=()
  for word; do
    if [[ $word =~ ^[[:alnum:]_=/.,:+%@{}-]+$ ]]; then all+=("$word"); else all+=("${word@Q}"); fi
  done
  printf '%s\n' "${all[*]}"
}

# Prints the counts in a SLURM list, the least first: "72(x2),36" gives 36 and 72.
counts_in() { tr , '\n' <<<"$1" | sed 's/(.*//' | sort -n; }

# Prints the sum of a SLURM list: "72(x2),36" gives 180.
sum_of() {
  local terms=${1//(x/*(}
  echo $((${terms//,/+}))
}

# Sets `launch`: what starts the job's tasks, each bound to its CPUs.
prepare_launch() {
  local tasks cpus cores binding
  tasks=$(counts_in "$SLURM_TASKS_PER_NODE" | tail -n 1)
  cpus=${SLURM_CPUS_PER_TASK:-$(($(counts_in "$SLURM_JOB_CPUS_PER_NODE" | sed -n 1p) / tasks))}
  ((cpus > 0)) || cpus=1
  launch=("${launcher[@]}" -n "${SLURM_NTASKS:-$(sum_of "$SLURM_TASKS_PER_NODE")}")
  if is_srun; then
    launch+=("--cpus-per-task=$cpus") # Some versions do not inherit it.
    binding=--cpu-bind=cores
  else
    cores=$(($(lscpu --parse=socket,core | grep -v '^#' | sort -u | wc -l) / tasks))
    cores=$((cores < 1 ? 1 : cores < cpus ? cores : cpus))
    # MPICH takes Open MPI's flag without a word, and binds nothing.
    if [[ -z ${FUSEDSTEP_BINDING+given} && $("${launcher[0]}" --version 2>&1) == *HYDRA* ]]; then
      binding="-ppn $tasks -bind-to core:$cores"
    else
      binding="--map-by ppr:$tasks:node:PE=$cores"
    fi
  fi
  read_words launch FUSEDSTEP_BINDING "$(quoted "${launch[@]}") ${FUSEDSTEP_BINDING-$binding}"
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

# set_aside FILE...: renames those that exist, as report.json to report.1.json, so that this job
# replaces no result of an earlier one with its id, or of its own run before a requeue.
set_aside() {
  local file number
  for file; do
    [[ -e $file ]] || continue
    for ((number = 1; ; ++number)); do [[ -e ${file%.*}.$number.${file##*.} ]] || break; done
    mv "$file" "${file%.*}.$number.${file##*.}"
  done
}

# prepare_report WORD...: sets `report` to the words' --out, or else to the job's own, and `words` to
# the words with that flag. An earlier report of the job's own is set aside, unless `resumes` is set.
prepare_report() {
  words=("$@") report=$(value_of --out '' "$@")
  [[ -z $report ]] || return 0
  mkdir -p "$results" || die 2 "FUSEDSTEP_RESULTS: cannot make $results"
  report=$results/report.json
  words+=(--out "$report")
  [[ -n ${resumes:-} || " $* " == *" --resume "* ]] || set_aside "$report" "$results/report.html"
}

# finish EXIT_CODE: draws the report's page, if there is a report, and ends the job with that code.
# A launcher that ends with 0 and has started nothing does not make a pass.
finish() {
  local said prints_only=' (--list|--dry-run|--help|-h) '
  [[ $1 != 0 || -e $report || $report == - || " ${words[*]:-} " =~ $prints_only ]] ||
    die 4 "the launch left no report in $report"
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
    # shellcheck disable=SC2064  # The variables are to be expanded now.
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
  resumes=yes
  sweep=("$fusedstep" sweep --resume --launcher "$(quoted "${launcher[@]}") ${FUSEDSTEP_BINDING-$binding}")
}
