# shellcheck shell=bash disable=SC2034,SC2154  # It shares its variables with the files beside it.
# What scripts/check-gpu and a bundle's script have in common: their options, and the run itself.
# A bundle's script holds the four files of this folder, so they use no others but `say` and `die`.

# With the time for ending a part that hangs, this stays under eight minutes.
readonly default_seconds=465
device=gpu out='' only='' total_seconds=$default_seconds

# Prints the names of the parts, in order.
part_names() (
  # shellcheck disable=SC2317  # all_parts calls it
  part() { echo "$1"; }
  all_parts
)

# take_run_option WORD [VALUE]: sets `taken` to the number of words that the option has.
take_run_option() {
  local name names
  taken=2
  case $1 in
    --emulated) device=emulated taken=1 ;;
    --out)
      [[ -n ${2:-} ]] || die 2 "--out needs a folder"
      out=$(realpath -m -- "$2")
      ;;
    --only)
      only=${2:-}
      IFS=, read -ra names <<<"$only"
      for name in "${names[@]:-}"; do
        [[ $'\n'$(part_names)$'\n' == *$'\n'"$name"$'\n'* ]] ||
          die 2 "--only: there is no part '$name'; choose from $(part_names | paste -sd ' ')"
      done
      ;;
    --seconds)
      [[ ${2:-} =~ ^[1-9][0-9]{0,5}$ ]] || die 2 "--seconds needs a whole number above 0, not '${2:-}'"
      total_seconds=$2
      ;;
    *) die 2 "unknown option $1 (see --help)" ;;
  esac
}

# Runs the parts, prints the report, and exits. The caller sets these:
#   program, gpu_tests         fusedstep and the tests
#   with_stand_in              runs a program on the stand-in for NCCL; it need not exist
#   launcher, launcher_flags   the words of MPI's launcher before and after the number of ranks
#   peers                      the folder of optim.py
run_checks() {
  local start=$SECONDS deadline=$((SECONDS + total_seconds))
  open_report
  scratch=$(mktemp -d "$out/.work.XXXXXX")
  trap 'rm -rf "$scratch"' EXIT
  inspect_node
  trap interrupt INT TERM HUP
  all_parts
  ending="Nothing failed."
  if [[ ${verdicts[*]} != *" s  passed"* ]]; then ending="Nothing could be checked." any_failed=1; fi
  if [[ ${verdicts[*]} == *" s  FAILED"* ]]; then ending="Some parts FAILED; log.txt has all of their output."; fi
  if [[ -n $no_gpu ]]; then ending="No GPU was checked. With --emulated, the checks are rehearsed without one."; fi
  ending+=" The run took $((SECONDS - start)) s."
  write_report
  # The verdicts come last, where the end of a job's output shows them.
  printf '%s\n' "${excerpts[@]}" ""
  print_summary
  say "The report is $out/report.txt"
  [[ -z $no_gpu ]] || die 2 "$no_gpu_message"
  exit "${any_failed:-0}"
}
