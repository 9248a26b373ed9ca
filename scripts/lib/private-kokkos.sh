# shellcheck shell=bash disable=SC2154  # common.sh sets root
# Unpacks Debian unstable's Kokkos into a private prefix, for releases that have none.
# The system's package sources and C library stay untouched.

# shellcheck source=scripts/lib/private-apt.sh
source "$root/scripts/lib/private-apt.sh"

# download_kokkos WORK_FOLDER ARCHITECTURE: leaves kokkos/*.deb and runtime/*.deb there.
download_kokkos() {
  local work=$1 libraries
  open_private_apt "$work" unstable "$2" \
    "Or get Kokkos from a module, Spack or source, and set Kokkos_ROOT (see docs/building.md)."
  mkdir "$work"/{kokkos,runtime}
  mapfile -t libraries < <(LC_ALL=C apt-cache "${private_apt[@]}" -q=0 depends libkokkos-dev |
    awk '$1 == "Depends:" && $2 ~ /^libkokkos/ { print $2 }')
  (cd "$work/kokkos" && apt-get "${private_apt[@]}" download libkokkos-dev "${libraries[@]}")
  (cd "$work/runtime" && apt-get "${private_apt[@]}" download libc6 libstdc++6 libgcc-s1 libgomp1)
}

# Succeeds if the system's C and C++ libraries are new enough for the unpacked Kokkos.
system_runs() { ! LC_ALL=C ldd "$1"/libkokkoscore.so 2>&1 | grep 'not found' >/dev/null; }

# use_private_runtime TARGETS_FILE RUNTIME_FOLDER LOADER: programs that link this Kokkos then start
# with the newer C library. The flags sit on the imported target, so no project needs to know.
use_private_runtime() {
  cat >>"$1" <<EOF

set_property(TARGET Kokkos::kokkoscore APPEND PROPERTY INTERFACE_LINK_OPTIONS
  "LINKER:--dynamic-linker=$2/$3" "LINKER:-rpath=$2"
  "LINKER:--disable-new-dtags" "LINKER:--allow-shlib-undefined")
EOF
}

# install_private_kokkos DESTINATION [ARCHITECTURE]
install_private_kokkos() {
  local destination=$1 native work package libraries targets loader
  native=$(dpkg --print-architecture)
  local architecture=${2:-$native}
  say "Unpacking Kokkos from Debian unstable into $destination"

  # Assembled beside its destination and renamed, so an interrupted run leaves no half prefix.
  mkdir -p "$(dirname "$destination")"
  work=$(mktemp -d "$destination.XXXXXX")
  scratch+=("$work")
  download_kokkos "$work" "$architecture"
  for package in "$work"/kokkos/*.deb; do dpkg -x "$package" "$work/tree"; done

  libraries=$(dirname "$work"/tree/usr/lib/*/libkokkoscore.so)
  targets=$libraries/cmake/Kokkos/KokkosTargets.cmake
  # shellcheck disable=SC2016  # CMake expands this, not the shell
  sed -i 's|"/usr/include|"${_IMPORT_PREFIX}/include|' "$targets"
  # The package names two placeholder archives that it does not ship.
  for package in algorithms simd; do
    [[ -f $libraries/libkokkos$package.a ]] || echo '!<arch>' >"$libraries/libkokkos$package.a"
  done

  if [[ $architecture != "$native" ]] || ! system_runs "$libraries"; then
    for package in "$work"/runtime/*.deb; do dpkg -x "$package" "$work/newer"; done
    loader=$(echo "$work"/newer/usr/lib/*-gnu*/ld-linux*)
    mv "$(dirname "$loader")" "$work/tree/runtime"
    use_private_runtime "$targets" "$destination/runtime" "$(basename "$loader")"
  fi
  rm -rf "$destination"
  mv "$work/tree" "$destination"
}
