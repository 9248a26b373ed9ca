# shellcheck shell=bash
# What the job scripts need to know of your site. Copy it to the folder that you submit from, or
# name your copy in FUSEDSTEP_SITE. It must leave fusedstep's bin/ on PATH.

# module load gcc openmpi hdf5 kokkos
PATH=$PATH:$PWD/build/bin # Or that of an installed copy.

# srun or mpirun, with any flags that your site needs. Quotes within the text hold a word together.
# FUSEDSTEP_LAUNCHER="srun --mpi=pmix"

# The launcher's flags for binding. By default each rank gets an equal share of whole cores.
# FUSEDSTEP_BINDING="--cpu-bind=cores"

# Each job makes a folder in this one, which all nodes must see.
# FUSEDSTEP_RESULTS=$PWD
