#!/usr/bin/env bash
# Finds the wrong, slow and silent nodes of the job. The output ends with their host lists.
#
# Usage: sbatch -A ACCOUNT -p PARTITION -N 64 -w "new[01-64]" accept.sbatch [FLAG_OF_ACCEPT...]
#SBATCH --job-name=fusedstep-accept --output=%x-%j.out
#SBATCH --exclusive --mem=0 --no-kill --no-requeue --time=1:00:00 --signal=B:USR1@60

# shellcheck source=scripts/slurm/site.sh
source "${FUSEDSTEP_SITE:-./site.sh}" || exit 2
# shellcheck source=scripts/slurm/fusedstep-job.sh
source fusedstep-job.sh || exit 2

prepare_report "$@"
stoppable "$fusedstep" accept --launcher "$(quoted "${launcher[@]}")" "${words[@]}"
finish "$code"
