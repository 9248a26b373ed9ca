#!/usr/bin/env bash
# Trains. Two minutes before the time limit it saves and requeues itself, at most FUSEDSTEP_REQUEUES
# times (default 10). After that it ends with 75, and a new job can go on from its --checkpoint-dir.
# With more tasks than the training's default of 4 workers, as from -N 3 on, give --workers.
#
# Usage: sbatch -A ACCOUNT -p PARTITION [-N NODES] train.sbatch [FLAG_OF_TRAIN...]
#SBATCH --job-name=fusedstep-train --output=%x-%j.out --open-mode=append
#SBATCH --ntasks-per-node=2 --nodes=1 --exclusive --mem=0 --time=1:00:00 --signal=B:USR1@120 --requeue

# shellcheck source=scripts/slurm/site.sh
source "${FUSEDSTEP_SITE:-./site.sh}" || exit 2
# shellcheck source=scripts/slurm/fusedstep-job.sh
source fusedstep-job.sh || exit 2

most=${FUSEDSTEP_REQUEUES:-10}
[[ $most =~ ^(0|[1-9][0-9]{0,5})$ ]] || die 2 "FUSEDSTEP_REQUEUES is '$most', and not a count"
prepare_launch
resumes=${SLURM_RESTART_COUNT:+yes}
prepare_report "$@"
saved=$(value_of --checkpoint-dir '' "$@")
[[ -n $saved ]] || words+=(--checkpoint-dir "${saved:=$results/checkpoints}")
stoppable "${launch[@]}" "$fusedstep" train --resume "${words[@]}"

# A signal that comes before the first step ends the ranks, and nothing is lost.
if [[ $signal == USR1 ]] && ((code == 128 + $(kill -l USR1))); then code=75; fi
((code == 75)) || finish "$code"
# SLURM would bring even a cancelled job back. One that it preempts, it requeues by itself.
if [[ $signal == TERM || $(squeue --noheader --jobs "$SLURM_JOB_ID" --format %T) != RUNNING ]]; then
  die 75 "the job was ended. To go on, submit it with --checkpoint-dir $saved"
fi
((${SLURM_RESTART_COUNT:-0} < most)) ||
  die 75 "FUSEDSTEP_REQUEUES allows no more than $most. To go on, submit it with --checkpoint-dir $saved"
say "Requeueing, $((${SLURM_RESTART_COUNT:-0} + 1)) of at most $most times."
scontrol requeue "$SLURM_JOB_ID" || die 4 "SLURM refused that. The checkpoints are in $saved"
exit 75
