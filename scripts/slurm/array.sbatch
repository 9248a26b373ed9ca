#!/usr/bin/env bash
# Gives each task of a job array a share of a plan, by default of full. The last to end merges them.
#
# Usage: sbatch -A ACCOUNT -p PARTITION [--array=1-N] array.sbatch [PLAN [FLAG_OF_SWEEP...]]
#SBATCH --job-name=fusedstep-array --output=%x-%A_%a.out --open-mode=append
#SBATCH --array=1-4 --nodes=1 --exclusive --mem=0 --time=2:00:00 --signal=B:USR1@60

# shellcheck source=scripts/slurm/site.sh
source "${FUSEDSTEP_SITE:-./site.sh}" || exit 2
# shellcheck source=scripts/slurm/fusedstep-job.sh
source fusedstep-job.sh || exit 2

shares=$SLURM_ARRAY_TASK_COUNT first=$SLURM_ARRAY_TASK_MIN step=$SLURM_ARRAY_TASK_STEP
((SLURM_ARRAY_TASK_MAX - first == step * (shares - 1))) || die 2 "give --array one range, such as 1-8"
[[ -z $(value_of --out '' "$@") ]] || die 2 "the shares cannot have one --out; set FUSEDSTEP_RESULTS"
mine=$(((SLURM_ARRAY_TASK_ID - first) / step + 1))

prepare_sweep
report=$results/report.json
mkdir -p "$results/shares"
stoppable "${sweep[@]}" "${@:-full}" --share "$mine/$shares" --out "$results/shares/$mine.json"
((code != 2)) || exit 2
touch "$results/shares/$mine.ended"
ended=("$results"/shares/*.ended)
((${#ended[@]} == shares)) || exit "$code"

merged=0
"$bin/fusedstep-results" merge "$results/shares" --out "$report" || merged=$?
finish $((merged == 1 || code == 0 ? merged : code))
