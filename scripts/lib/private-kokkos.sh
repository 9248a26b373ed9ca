# shellcheck shell=bash
# Unpacks Debian unstable's Kokkos into a private prefix, for releases that have none.
# The system's package sources and C library stay untouched.

readonly debian_keyring=/usr/share/keyrings/debian-archive-keyring.gpg

# Prints the address of the Debian mirror that the system uses.
debian_mirror() {
  # shellcheck disable=SC2016  # apt expands this, not the shell
  apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p
}

# download_unstable WORK_FOLDER MIRROR: leaves kokkos/*.deb and runtime/*.deb there.
download_unstable() {
  local work=$1 mirror=$2 libraries
  local options=(-qq -o "Dir::Etc::SourceList=$work/sources.list" -o Dir::Etc::SourceParts=-
    -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work/cache" -o Dir::State::status=/dev/null
    -o APT::Default-Release= -o "APT::Sandbox::User=$(id -un)")
  mkdir -p "$work"/{lists/partial,cache/archives/partial,kokkos,runtime}
  echo "deb [signed-by=$debian_keyring] $mirror unstable main" >"$work/sources.list"
  apt-get "${options[@]}" --error-on=any update ||
    die 4 "apt cannot read Debian unstable at $mirror, for the reason above. Mend that, or get" \
      "Kokkos elsewhere and set Kokkos_ROOT (see docs/building.md)."
  mapfile -t libraries < <(LC_ALL=C apt-cache "${options[@]}" -q=0 depends libkokkos-dev |
    awk '$1 == "Depends:" && $2 ~ /^libkokkos/ { print $2 }')
  (cd "$work/kokkos" && apt-get "${options[@]}" download libkokkos-dev "${libraries[@]}")
  (cd "$work/runtime" && apt-get "${options[@]}" download libc6 libstdc++6 libgcc-s1 libgomp1)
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

# install_private_kokkos DESTINATION
install_private_kokkos() {
  local destination=$1 mirror work package libraries targets loader
  [[ -n $(debian_mirror) ]] || apt_refresh
  mirror=$(debian_mirror)
  [[ -n $mirror ]] || die 2 "this system has no Kokkos package and no Debian mirror. Install" \
    "Kokkos from a module, Spack or source, and set Kokkos_ROOT (see docs/building.md)."
  [[ -f $debian_keyring ]] || apt_install debian-archive-keyring
  say "Unpacking Kokkos from Debian unstable into $destination"

  # Assembled beside its destination and renamed, so an interrupted run leaves no half prefix.
  mkdir -p "$(dirname "$destination")"
  work=$(mktemp -d "$destination.XXXXXX")
  scratch+=("$work")
  download_unstable "$work" "$mirror"
  for package in "$work"/kokkos/*.deb; do dpkg -x "$package" "$work/tree"; done

  libraries=$(dirname "$work"/tree/usr/lib/*/libkokkoscore.so)
  targets=$libraries/cmake/Kokkos/KokkosTargets.cmake
  # shellcheck disable=SC2016  # CMake expands this, not the shell
  sed -i 's|"/usr/include|"${_IMPORT_PREFIX}/include|' "$targets"
  # The package names two placeholder archives that it does not ship.
  for package in algorithms simd; do
    [[ -f $libraries/libkokkos$package.a ]] || echo '!<arch>' >"$libraries/libkokkos$package.a"
  done

  if ! system_runs "$libraries"; then
    for package in "$work"/runtime/*.deb; do dpkg -x "$package" "$work/newer"; done
    loader=$(echo "$work"/newer/usr/lib/*-gnu*/ld-linux*)
    mv "$(dirname "$loader")" "$work/tree/runtime"
    use_private_runtime "$targets" "$destination/runtime" "$(basename "$loader")"
  fi
  rm -rf "$destination"
  mv "$work/tree" "$destination"
}
