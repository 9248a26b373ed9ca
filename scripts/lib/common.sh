# shellcheck shell=bash disable=SC2034  # The scripts that source this use its variables.
# Shared by the scripts beside this folder.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
# Holds what set-up fetches but no package manager owns.
prefix=${FUSEDSTEP_PREFIX:-$HOME/.local/share/fusedstep}

say() { printf '%s\n' "$*" >&2; }

# die EXIT_CODE MESSAGE...
die() {
  say "$(basename "$0"): ${*:2}"
  exit "$1"
}

# Prints the comment at the top of the calling script.
usage() { sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0"; }

have() { command -v "$1" >/dev/null 2>&1; }

as_root() {
  if ((EUID == 0)); then
    "$@"
  elif have sudo; then
    sudo "$@"
  else
    die 2 "this needs root, and there is no sudo. Ask an administrator to run: $*"
  fi
}

apt_refresh() {
  [[ -z ${apt_is_fresh:-} ]] || return 0
  # One unreachable source among several must not stop the others from serving.
  as_root apt-get update -qq || say "Some package lists could not be refreshed; going on."
  apt_is_fresh=1
}

apt_offers() { LC_ALL=C apt-cache policy "$1" 2>/dev/null | grep 'Candidate: [0-9]' >/dev/null; }

apt_install() {
  say "Installing Debian packages: $*"
  apt_refresh
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}

# Installs those of the given packages that are not installed.
apt_provide() {
  local package absent=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || absent+=("$package")
  done
  if ((${#absent[@]})); then apt_install "${absent[@]}"; fi
}

# Prints the packages that the distribution offers for entries of dependencies.txt, such as a,b/c.
offered_packages() {
  local entry choices package
  for entry; do
    for choices in ${entry//,/ }; do
      for package in ${choices//\// }; do
        if apt_offers "$package"; then echo "$package" && break; fi
      done
    done
  done
}

# Open MPI refuses to start as root, which is the only user in many containers.
allow_mpi_as_root() {
  if ((EUID == 0)); then export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1; fi
}

# Lets Open MPI start two ranks even as root and on one core. Versions 4 and 5 name the setting differently.
allow_two_ranks() {
  allow_mpi_as_root
  export OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
}

# cached BUILD_FOLDER VARIABLE: prints a value from CMake's cache.
cached() { sed -n "s/^$2:[A-Z]*=//p" "$1/CMakeCache.txt"; }
