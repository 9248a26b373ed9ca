# shellcheck shell=bash disable=SC2154  # common.sh sets root
# Packs a build into a folder that runs on a node with nothing but a driver. docs/checking-gpus.md
# describes the folder. It holds no links, so every way of copying it gives the same size.

# The list of a bundle's files. A later bundle in the same folder replaces only these.
readonly manifest=share/bundle-files.txt
# The parts of the C library. NVIDIA's driver and NCCL need the last four, which are almost empty.
readonly libc_parts=(libc.so.6 libm.so.6 libmvec.so.1 libresolv.so.2 libdl.so.2 libpthread.so.0 librt.so.1
  libutil.so.1)
# The plug-ins with which Open MPI 4 runs ranks on one node.
readonly open_mpi_plugins=(allocator_{basic,bucket} bml_r2 btl_{self,vader} coll_{basic,inter,libnbc,self,tuned}
  errmgr_default_{app,hnp} ess_{hnp,pmi} filem_raw grpcomm_direct iof_hnp odls_default oob_tcp op_avx osc_sm
  plm_isolated 'pmix_ext*' 'pmix_pmix*' pml_ob1 reachable_weighted regx_{fwd,naive,reverse} rmaps_{ppr,round_robin}
  rml_oob routed_{direct,radix} rtc_hwloc schizo_{ompi,orte} shmem_{mmap,posix} state_{app,hnp})

# require_packable_mpi LAUNCHER
require_packable_mpi() {
  [[ $("$1" --version 2>&1) =~ \((Open\ MPI|OpenRTE)\)\ 4\. ]] ||
    die 2 "a bundle can carry only Open MPI 4, which $1 is not; load that, or give --no-mpi"
}

# Prints the name and the path of each library that a program or a plug-in loads. A program is asked
# itself, since it may have a loader of its own.
libraries_of() {
  if [[ $1 == *.so ]]; then ldd "$1"; else LD_TRACE_LOADED_OBJECTS=1 "$1"; fi |
    sed -n 's/^\t\([^ /]*\) => \(.*\) (0x.*/\1 \2/p; s/^\t\([^ /]*\) => not found/\1/p'
}

# copy_elf SOURCE PLACE: copies it without symbols, and makes it look for libraries in the bundle's lib/.
# An RPATH, unlike a RUNPATH, comes before the node's LD_LIBRARY_PATH.
copy_elf() {
  local copy=$staging/$2
  mkdir -p "$(dirname "$copy")"
  strip --strip-unneeded -o "$copy" "$1"
  chmod 755 "$copy"
  patchelf --remove-rpath "$copy"
  patchelf --force-rpath --set-rpath "\$ORIGIN/$(realpath -m --relative-to "$(dirname "$copy")" "$staging/lib")" "$copy"
}

# add_elf SOURCE PLACE: adds a program or a plug-in with its libraries, but for those of the node's driver.
add_elf() {
  local name path
  copy_elf "$1" "$2"
  while read -r name path; do
    if [[ " ${libc_parts[*]} libcuda.so.1 " == *" $name "* || -e $staging/lib/$name ]]; then continue; fi
    [[ -n $path ]] || die 2 "$1 needs $name, which is missing here"
    copy_elf "$path" "lib/$name"
  done < <(libraries_of "$1")
}

# add_libc PROGRAM: adds the C library and the loader that it starts with here, and sets `loader`.
add_libc() {
  local name folder path
  path=$(patchelf --print-interpreter "$1")
  loader=$(basename "$path")
  folder=$(dirname "$(libraries_of "$1" | sed -n 's/^libc\.so\.6 //p')")
  install -D "$path" "$staging/lib/libc/$loader"
  for name in "${libc_parts[@]}"; do
    if [[ -e $folder/$name && $name != libmvec* ]]; then install "$folder/$name" "$staging/lib/libc"; fi
  done
}

# add_starter PLACE PROGRAM [SETTINGS_FILE]: adds a script that starts a program on any C library.
add_starter() {
  sed -e "s|@PROGRAM@|$2|; s|@LOADER@|$loader|" -e "/@SETTINGS@/{r ${3:-/dev/null}" -e 'd}' \
    "$root/scripts/lib/bundle/start.sh" >"$staging/$1"
  chmod 755 "$staging/$1"
}

# A program whose Kokkos has a private C library can only be started through such a script.
add_program() {
  local name usual_loader
  name=$(basename "$1") usual_loader=$(patchelf --print-interpreter "$BASH")
  if [[ $(patchelf --print-interpreter "$1") == "$usual_loader" ]]; then
    add_elf "$1" "bin/$name"
    add_starter "bin/$name-portable" "bin/$name"
  else
    add_elf "$1" "libexec/$name"
    patchelf --set-interpreter "$usual_loader" "$staging/libexec/$name"
    add_starter "bin/$name" "libexec/$name"
  fi
}

# add_open_mpi LAUNCHER
add_open_mpi() {
  local launcher paths plugins name plugin pmix
  launcher=$(realpath "$(command -v "$1")")
  paths=$("$(dirname "$launcher")/ompi_info" --parsable --path pkglibdir --path pkgdatadir)
  plugins=$(sed -n 's/^path:pkglibdir://p' <<<"$paths")
  add_elf "$launcher" libexec/orterun
  add_starter bin/mpirun libexec/orterun "$root/scripts/lib/bundle/open-mpi.sh"
  for name in "${open_mpi_plugins[@]}"; do
    # Some are built into the library, and the name of PMIx's depends on the build.
    for plugin in "$plugins"/mca_$name.so; do
      [[ -e $plugin ]] || continue
      add_elf "$plugin" "lib/openmpi/$(basename "$plugin")"
      pmix=${pmix:-$(libraries_of "$plugin" | sed -n 's/^libpmix[^ ]* //p')}
    done
  done
  # These hold the texts of Open MPI's errors.
  install -D -m 644 -t "$staging/share/openmpi" "$(sed -n 's/^path:pkgdatadir://p' <<<"$paths")"/help-*.txt
  pmix=$(dirname "$(realpath "${pmix:-$plugins/../libpmix.so}")")
  for plugin in "$pmix"/pmix/*.so; do
    if [[ -e $plugin && $plugin != *slurm* ]]; then add_elf "$plugin" "lib/pmix/$(basename "$plugin")"; fi
  done
  for name in "$pmix"/../share/pmix/help-*.txt; do
    if [[ -e $name ]]; then install -D -m 644 -t "$staging/share/pmix" "$name"; fi
  done
}

add_script() {
  local line
  while IFS= read -r line; do
    if [[ $line == "source "* ]]; then sed 1d "$root/${line#source }" && echo; else printf '%s\n' "$line"; fi
  done <"$root/scripts/lib/bundle/check-gpu.sh" >"$staging/check-gpu"
  chmod 755 "$staging/check-gpu"
  install -D -m 644 -t "$staging/share/peers" "$root"/scripts/peers/{optim,rounds,*_peers}.py
}

# require_free FOLDER PATH...: stops if one of them exists there, and is not from an earlier bundle.
require_free() {
  local path
  [[ ! -e $1 || -d $1 ]] || die 2 "$1 is not a folder"
  for path in "${@:2}"; do
    if [[ -e $1/$path || -L $1/$path ]] && ! grep -qsxF -- "$path" "$1/$manifest"; then
      die 2 "$1/$path is not from a bundle, and would be lost; give --bundle another folder"
    fi
  done
}

# Moves the staged files into a folder, in place of an earlier bundle's.
publish() {
  local path paths
  : >"$staging/$manifest"
  mapfile -t paths < <(find "$staging" -type f -printf '%P\n' | sort)
  printf '%s\n' "${paths[@]}" >"$staging/$manifest"
  require_free "$1" "${paths[@]}"
  if [[ -f $1/$manifest ]]; then
    while read -r path; do
      if [[ $path != *..* && $path != "$manifest" ]]; then rm -f -- "$1/$path"; fi
    done <"$1/$manifest"
  fi
  # The list comes first, so that a copy that is cut short can be repeated.
  { install -D -m 644 "$staging/$manifest" "$1/$manifest" && cp -R "$staging"/* "$1"; } || die 2 "cannot write in $1"
}

# pack_bundle BUILD_FOLDER DESTINATION MOST_MIB [LAUNCHER]
pack_bundle() {
  local kib loader
  staging=$(mktemp -d)
  trap 'rm -rf "$staging"' EXIT
  mkdir "$staging"/{bin,lib,share}
  add_libc "$1/bin/fusedstep"
  add_program "$1/bin/fusedstep"
  add_program "$1/ctest/gpu_tests"
  if [[ -n ${4:-} ]]; then add_open_mpi "$4"; fi
  add_script
  # File systems that compress, or that allocate late, count fewer blocks than the files have.
  kib=$({ du -sk "$staging" && du -sk --apparent-size "$staging"; } | cut -f 1 | sort -n | tail -n 1)
  if ((kib + 64 >= $3 * 1024)); then
    say "The largest files, in KiB:"
    find "$staging" -type f -printf '%k\t%P\n' | sort -n | tail -n 5 >&2
    die 1 "the bundle would take $((kib / 1024 + 1)) MiB, and must stay under $3;" \
      "name fewer architectures in CUDAARCHS, or raise --max-mib"
  fi
  publish "$2"
  say "The bundle in $2 takes $((kib / 1024 + 1)) MiB. Copy it to a node with a GPU, and run check-gpu in it."
}
