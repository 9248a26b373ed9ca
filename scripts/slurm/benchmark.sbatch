#!/usr/bin/env bash
# Checks and times a plan on the tasks of the job, and draws the page.
#
# Usage: sbatch -A ACCOUNT -p PARTITION [-N NODES] benchmark.sbatch [PLAN] [FLAG_OF_RUN...]
#SBATCH --job-name=fusedstep-benchmark --output=%x-%j.out
#SBATCH --ntasks-per-node=2 --nodes=1 --exclusive --mem=0 --time=30

# shellcheck source=scripts/slurm/site.sh
source "${FUSEDSTEP_SITE:-./site.sh}" || exit 2
# shellcheck source=scripts/slurm/fusedstep-job.sh
source fusedstep-job.sh || exit 2

prepare_launch
prepare_report "$@"
code=0
"${launch[@]}" "$fusedstep" run "${words[@]}" || code=$?
finish $code
