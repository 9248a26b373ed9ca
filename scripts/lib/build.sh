# shellcheck shell=bash disable=SC2154  # common.sh sets root
# Configures and builds with one of CMakePresets.json.

# configure PRESET [CMAKE_OPTION...]. A build folder that exists keeps its generator.
configure() {
  (
    cd "$root" || exit
    if have ninja; then export CMAKE_GENERATOR=${CMAKE_GENERATOR:-Ninja}; fi
    cmake --preset "$@" --log-level=WARNING >/dev/null
  )
}

# compile PRESET: builds a folder that is configured.
compile() { (cd "$root" && cmake --build --preset "$1" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" >&2); }

# build PRESET [CMAKE_OPTION...]
build() { configure "$@" && compile "$1"; }

# Prints a FUSEDSTEP_BACKENDS with one back end of each kind, for checks that are slow to compile.
few_backends() {
  if [[ $(uname -m) == x86_64 ]]; then echo portable,avx2,emulated; else echo all; fi
}
