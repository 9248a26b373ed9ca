#!/usr/bin/env bash
# Runs the tests of a finished build on a compute node. The default folder is that of the program.
#
# Usage: sbatch -A ACCOUNT -p PARTITION ctest.sbatch [BUILD_FOLDER] [OPTION_OF_CTEST...]
#SBATCH --job-name=fusedstep-ctest --output=%x-%j.out
#SBATCH --nodes=1 --exclusive --mem=0 --time=1:00:00

# shellcheck source=scripts/slurm/site.sh
source "${FUSEDSTEP_SITE:-./site.sh}" || exit 2
# shellcheck source=scripts/slurm/fusedstep-job.sh
source fusedstep-job.sh || exit 2

build=$bin/..
if [[ ${1:--} != -* ]]; then build=$1 && shift; fi
[[ -f $build/CTestTestfile.cmake ]] ||
  die 2 "$build has no tests; give a folder that was built with -DFUSEDSTEP_BUILD_TESTS=ON"
mkdir -p "$results"
junit=$(realpath "$results")/ctest.xml
set_aside "$junit"

# The tests place their own ranks and threads.
unset OMP_PLACES OMP_PROC_BIND
if [[ $(cached "$build" MPIEXEC_EXECUTABLE) == *srun ]]; then
  export SLURM_OVERCOMMIT=1 SLURM_OVERLAP=1
else
  unset "${!SLURM_@}"
fi
exec ctest --test-dir "$build" --output-on-failure --no-tests=error --output-junit "$junit" "$@"
