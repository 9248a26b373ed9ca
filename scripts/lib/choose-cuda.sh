# shellcheck shell=bash disable=SC2034,SC2154  # common.sh sets root, and the callers read the results.
# Chooses an nvcc and the architectures for the GPUs of this machine.

# shellcheck source=scripts/lib/cuda-tools.sh
source "$root/scripts/lib/cuda-tools.sh"

# Prints the driver's version and the compute capability of each GPU, as in "580.65.06, 9.0". It fails
# if there is none. A driver that is too old to tell a capability prints only its version.
gpus_here() {
  local fields lines
  [[ ${CUDA_VISIBLE_DEVICES-0} != @(|-*|NoDevFiles) ]] || return 1
  for fields in driver_version,compute_cap driver_version; do
    if lines=$(timeout 60 nvidia-smi --query-gpu=$fields --format=csv,noheader 2>/dev/null); then
      grep '^[0-9]' <<<"$lines"
      return
    fi
  done
  return 1
}

# driver_obstacle CUDA_MAJOR: prints why the driver cannot run programs of that CUDA, if it cannot.
driver_obstacle() {
  local least=$(($1 >= 13 ? 580 : 525))
  if ((${driver%%.*} < least)); then echo "needs driver $least or later, and this one is $driver"; fi
}

# nvcc_obstacle NVCC: prints why it cannot build for these GPUs, if it cannot.
nvcc_obstacle() (
  local major reason architecture
  major=$("$1" --version 2>/dev/null | sed -n 's/.*release \([0-9]*\)\..*/\1/p')
  if ((${major:-0} < 12)); then echo "is not CUDA 12 or later" && return; fi
  reason=$(driver_obstacle "$major")
  if [[ -n $reason ]]; then echo "$reason" && return; fi
  work=$(mktemp -d)
  trap 'rm -rf "$work"' EXIT
  printf '#include <string>\n__global__ void kernel() {}\n' >"$work/try.cu"
  for architecture in "${architectures[@]}"; do
    # shellcheck disable=SC2086  # There may be several flags.
    "$1" -ccbin "${CUDAHOSTCXX:-${CXX:-c++}}" ${CUDAFLAGS:-} -std=c++20 "-arch=sm_$architecture" -ptx "$work/try.cu" \
      -o "$work/try.ptx" >"$work/log" 2>&1 && continue
    echo "cannot compile for sm_$architecture: $(grep -im 1 -E 'error|fatal' "$work/log" || head -n 1 "$work/log")"
    return
  done
)

# take_nvcc CANDIDATE...: sets `nvcc` to the first that serves, and adds the others' faults to `no_cuda`.
take_nvcc() {
  local candidate reason tried=:
  for candidate; do
    nvcc=$(command -v "$candidate") || continue
    [[ $tried != *":$(realpath "$nvcc"):"* ]] || continue
    tried+=$(realpath "$nvcc"): reason=$(nvcc_obstacle "$nvcc")
    [[ -n $reason ]] || return 0
    no_cuda+="$nvcc $reason; "
  done
  no_cuda=${no_cuda:-"there is no nvcc; "}
  return 1
}

# install_nvcc MAY_INSTALL: takes the CUDA 13 that can be installed, or adds to `no_cuda` why not.
install_nvcc() {
  local reason
  reason=$(driver_obstacle 13)
  if ((architectures[0] < 75)); then reason="needs compute capability 7.5 or more, and this GPU is sm_${architectures[0]}"; fi
  if [[ -n $reason ]]; then
    no_cuda+="CUDA 13, which this script can install, $reason. Put the nvcc of CUDA 12 on PATH"
  elif [[ -z $1 ]]; then
    no_cuda+="put one on PATH, or run without --no-install"
  elif ! (install_cuda) || ! install_cuda; then # The first may end its shell, and the second only sets PATH.
    no_cuda+="installing CUDA 13 has failed"
  else
    take_nvcc nvcc && return
    no_cuda+="set CUDAHOSTCXX to a compiler that it supports"
  fi
  return 1
}

# choose_cuda BUILD_FOLDER MAY_INSTALL: exports CUDACXX and CUDAARCHS for this machine's GPUs, and sets
# `cuda_options` for CMake. Otherwise it fails, and `no_cuda` says why, or is empty if there is no GPU.
choose_cuda() {
  local gpus driver architectures nvcc earlier=''
  no_cuda='' cuda_options=()
  gpus=$(gpus_here) || return 1
  driver=$(sed -n '1s/,.*//; 1p' <<<"$gpus")
  mapfile -t architectures < <(sed -n 's/.*, *\([0-9]*\)\.\([0-9]\)$/\1\2/p' <<<"$gpus" | sort -nu)
  if [[ -n $(driver_obstacle 12) ]]; then no_cuda="CUDA 12 $(driver_obstacle 12)" && return 1; fi
  if ((${#architectures[@]} == 0)); then no_cuda="nvidia-smi does not tell the GPU's compute capability" && return 1; fi
  if [[ -f $1/CMakeCache.txt ]]; then earlier=$(cached "$1" CUDAToolkit_NVCC_EXECUTABLE); fi
  take_nvcc "${CUDACXX:-}" ${CUDAToolkit_ROOT:+"$CUDAToolkit_ROOT/bin/nvcc"} nvcc "$earlier" \
    "${CUDA_HOME:-/usr/local/cuda}/bin/nvcc" || install_nvcc "$2" || return 1
  no_cuda=''
  export CUDACXX=$nvcc CUDAARCHS=${CUDAARCHS:-$(IFS=';' && echo "${architectures[*]}")}
  # CMake would keep the toolkit that it found before.
  if [[ $earlier != "$nvcc" ]]; then cuda_options=('-UCUDAToolkit_*' '-UCUDA_*'); fi
}
