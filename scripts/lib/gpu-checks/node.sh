# shellcheck shell=bash disable=SC2034,SC2154  # It shares its variables with the files beside it.
# Finds out what the node and the build have. Each variable no_* gives the reason why something is
# missing, or is empty.

# briefly SECONDS COMMAND...: runs a command that is no check itself, within the run's time.
briefly() {
  ((SECONDS < deadline)) && timeout --kill-after=2 $(($1 < deadline - SECONDS ? $1 : deadline - SECONDS)) "${@:2}" </dev/null
}

# fact NAME: prints a string of `fusedstep info --json`.
fact() { sed -n "s/.*\"$1\": *\"\([^\"]*\)\".*/\1/p" <<<"$info" | head -n 1; }

# Containers often have the driver and the toolkit in folders that only their usual environment names.
complete_environment() {
  local folder
  export PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin:/usr/local/nvidia/bin
  for folder in /usr/local/nvidia/lib{64,}; do
    if [[ -e $folder/libcuda.so.1 ]]; then export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$folder; fi
  done
  # The reference's threads must not spin on the cores that other ranks need.
  export OMP_WAIT_POLICY=passive PYTHONDONTWRITEBYTECODE=1 PYTHONUNBUFFERED=1
  export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
  export PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
  unset FUSEDSTEP_TEST_RANKS "${!GTEST_@}"
}

# Sets python_packages, the folder that holds PyTorch, without the seconds that importing it takes.
find_pytorch() {
  local code='import importlib.util as u; print(u.find_spec("torch").submodule_search_locations[0] + "/..")'
  no_pytorch=''
  python_packages=$(briefly 10 python3 -c "$code" 2>/dev/null) || no_pytorch="there is no python3 with PyTorch"
  if [[ $device == emulated ]]; then no_pytorch="PyTorch cannot use the emulated GPU"; fi
}

# Sets nccl_library_path to an LD_LIBRARY_PATH with which NCCL loads. It tries NCCL_ROOT, the
# system's, PyTorch's and the toolkit's, in that order.
find_nccl() {
  local root_folder folder outcome
  nccl_library_path=${LD_LIBRARY_PATH:-} no_nccl='' nccl_found="a stand-in"
  if [[ -n $info && -z $(fact nccl) ]]; then no_nccl="this build has no NCCL" && return; fi
  if [[ $device == emulated ]]; then
    [[ -x $with_stand_in ]] || no_nccl="there is no stand-in for NCCL here"
    return 0
  fi
  root_folder=${NCCL_ROOT:-${NCCL_HOME:-}}
  for folder in ${root_folder:+"$root_folder/lib" "$root_folder/lib64"} '' \
    ${python_packages:+"$python_packages/nvidia/nccl/lib"} "${CUDA_HOME:-/usr/local/cuda}/lib64"; do
    [[ -z $folder || -e $folder/libnccl.so.2 ]] || continue
    nccl_library_path=$folder${folder:+${LD_LIBRARY_PATH:+:}}${LD_LIBRARY_PATH:-}
    outcome=$(LD_LIBRARY_PATH=$nccl_library_path briefly 10 "$gpu_tests" '--gtest_filter=NcclLibrary.Loads*' 2>&1) || continue
    if [[ $outcome == *"[       OK ]"* ]]; then
      no_nccl='' nccl_found="$(grep -m 1 -o 'NCCL [0-9][0-9.]*' <<<"$outcome" || true) from ${folder:-the system}"
      return
    fi
    no_nccl=$(skip_reason <<<"$outcome")
  done
  no_nccl="${no_nccl:-NCCL could not be loaded}, or set NCCL_ROOT"
}

# Prints the first reason for a skip in GoogleTest's output.
skip_reason() { awk 'found == 1 { print; found = 2 } !found && /: Skipped$/ { found = 1 }'; }

inspect_node() {
  local listed errors=$scratch/errors status=0
  complete_environment
  listed=$(briefly 10 nvidia-smi --query-gpu=name,compute_cap,driver_version,compute_mode --format=csv,noheader \
    2>/dev/null) || listed=''
  no_gpu=''
  info=$(briefly 20 "$program" info --device "$device" --json 2>"$errors") || status=$?
  if ((status != 0)); then
    # If the driver lists a GPU, the fault may be the program's, and the parts will tell more.
    if [[ $status == 2 && $device == gpu && -z $listed ]]; then
      no_gpu="there is no usable GPU" no_gpu_message=$(tail -n 1 "$errors" | sed 's/^fusedstep: error: //')
      listed=$no_gpu_message
    fi
    info=$(briefly 15 "$program" info --device cpu --json 2>/dev/null) || true
  fi

  no_mpi='' no_sharing='' no_sanitizer='' no_gpu_kokkos=''
  if [[ -n $info && -z $(fact mpi) ]]; then
    no_mpi="this build has no MPI"
  elif ! command -v "${launcher[0]}" >/dev/null; then
    no_mpi="there is no MPI launcher"
  fi
  if [[ $device == gpu && $listed == *Exclusive* ]]; then no_sharing="the GPU admits only one process"; fi
  command -v compute-sanitizer >/dev/null || no_sanitizer="there is no compute-sanitizer on PATH"
  [[ $(fact kokkos_backends) == *CUDA* ]] || no_gpu_kokkos="this build has no Kokkos with CUDA"
  if [[ $device == emulated ]]; then
    no_sanitizer="compute-sanitizer cannot check the emulated GPU" no_gpu_kokkos="the emulated GPU has one launcher"
    listed="emulated"
  fi
  find_pytorch
  find_nccl

  node_facts=("Started  $(date -u '+%F %T') UTC on $HOSTNAME, $(uname -sr)"
    "Commit   $(fact commit)"
    "GPU      $(head -n 8 <<<"${listed:-none that nvidia-smi lists}" | sed '2,$s/^/         /')"
    "CUDA     $(fact cuda), for $(fact cuda_architectures)"
    "MPI      ${no_mpi:-$(fact mpi)}"
    "NCCL     ${no_nccl:-$nccl_found}")
}
