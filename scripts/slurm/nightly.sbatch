#!/usr/bin/env bash
# One night of the regression job, on the tasks of this job. Its exit code is that of the gate.
#
# Usage: sbatch -A ACCOUNT -p PARTITION [-N NODES] nightly.sbatch [STORE] [OPTION_OF_NIGHTLY...]
#SBATCH --job-name=fusedstep-nightly --output=%x-%j.out --dependency=singleton
#SBATCH --ntasks-per-node=2 --nodes=1 --exclusive --mem=0 --time=2:00:00

# shellcheck source=scripts/slurm/site.sh
source "${FUSEDSTEP_SITE:-./site.sh}" || exit 2
# shellcheck source=scripts/slurm/fusedstep-job.sh
source fusedstep-job.sh || exit 2

store=${FUSEDSTEP_RESULTS:-$PWD}/fusedstep-store
if [[ ${1:--} != -* ]]; then store=$1 && shift; fi
if [[ " $* " =~ \ --(sweep|ranks|threads)[\ =] ]]; then
  prepare_sweep
  launcher_text=${sweep[-1]} # The sweep's launcher, which chooses the ranks of each point.
else
  prepare_launch
  launcher_text=$(quoted "${launch[@]}")
fi
exec "$share/nightly" "$store" --program "$fusedstep" --launcher "$launcher_text" "$@"
