# shellcheck shell=bash disable=SC2154  # common.sh sets prefix and root
# shellcheck source=scripts/lib/python-tools.sh
source "$root/scripts/lib/python-tools.sh"

# Puts nvcc on PATH, and NCCL where CMake looks. If either is missing, it installs NVIDIA's Python
# packages of both.
provide_cuda() {
  local place
  if have nvcc; then
    for place in "${NCCL_ROOT:-}" "${NCCL_HOME:-}" "$(dirname "$(command -v nvcc)")/.." /usr; do
      if [[ -n $place && -f $place/include/nccl.h ]]; then return; fi
    done
  fi
  install_cuda
}

# Does the same with those packages, whatever the machine has.
install_cuda() {
  local packages
  python_tools cuda 'cuda-toolkit[nvcc,cccl,cudart,crt,nvvm]==13.0.*' 'nvidia-nccl-cu13==2.28.*' || return
  packages=$(echo "$prefix"/cuda/lib/python*/site-packages/nvidia)
  ln -sfn libcudart.so.13 "$packages/cu13/lib/libcudart.so" # CMake rejects a toolkit without this name.
  export PATH=$packages/cu13/bin:$PATH NCCL_ROOT=$packages/nccl
}
