#!/usr/bin/env bash
# Launches a plan over as many ranks and threads as the nodes hold. The default is strong_scaling.
#
# Usage: sbatch -A ACCOUNT -p PARTITION [-N NODES] sweep.sbatch [PLAN [FLAG_OF_SWEEP...]]
#SBATCH --job-name=fusedstep-sweep --output=%x-%j.out --open-mode=append
#SBATCH --nodes=1 --exclusive --mem=0 --time=2:00:00 --signal=B:USR1@60

# shellcheck source=scripts/slurm/site.sh
source "${FUSEDSTEP_SITE:-./site.sh}" || exit 2
# shellcheck source=scripts/slurm/fusedstep-job.sh
source fusedstep-job.sh || exit 2

prepare_sweep
prepare_report "${@:-strong_scaling}"
stoppable "${sweep[@]}" "${words[@]}"
finish "$code"
