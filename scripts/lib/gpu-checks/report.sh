# shellcheck shell=bash disable=SC2034,SC2154  # It shares its variables with the files beside it.
# Runs the parts of the GPU checks under time limits, and keeps their report and their log.

readonly report_title="fusedstep GPU checks"
# A process that ignores the end of its time is killed this many seconds later.
readonly grace_seconds=4
verdicts=() targets=() excerpts=() any_failed='' child='' ending="The run has not finished."

# Makes the output folder. Only an earlier report and log are replaced.
open_report() {
  local file
  for file in "$out"/{report,log}.txt; do
    [[ ! -s $file || $(head -n 1 "$file") == "$report_title" ]] ||
      die 2 "$file is not from these checks; give --out another folder"
  done
  { mkdir -p "$out/json" && echo "$report_title" >"$out/log.txt"; } 2>/dev/null ||
    die 2 "cannot write in $out; give --out another folder"
}

print_summary() {
  printf '%s\n' "${node_facts[@]}" "" "${verdicts[@]}"
  if ((${#targets[@]})); then
    echo
    target_row "Timing" "Measured" "Target on an H100" ""
    printf '%s\n' "${targets[@]}"
  fi
  printf '%s\n' "" "$ending"
}

# The report is written after each part, so that a run that is killed leaves what it has found.
write_report() {
  { printf '%s\n' "$report_title" "" && print_summary && printf '%s\n' "${excerpts[@]}"; } >"$out/report.txt"
}

# These three set the verdict of the running part. A failure overrides the other two.
passed() { [[ $verdict == FAILED* ]] || verdict="passed: $*"; }
skipped() { [[ $verdict == FAILED* ]] || verdict="skipped: $*"; }
failed() { if [[ $verdict == FAILED* ]]; then verdict+="; $*"; else verdict="FAILED: $*"; fi; }

# needs REASON...: succeeds if every reason is empty. Otherwise the first one skips the part.
needs() {
  local reason
  for reason; do
    if [[ -n $reason ]]; then skipped "$reason" && return 1; fi
  done
}

# limited COMMAND...: runs it for the rest of the part's time, and at most for `most_seconds`. If
# `ranks` is set, MPI starts that many. Its output is then in $output, and if it fails, `cause`
# says how.
limited() {
  local limit=$((part_deadline - SECONDS)) start=$SECONDS status=0 command=("$@")
  limit=$((limit < ${most_seconds:-limit} ? limit : ${most_seconds:-limit}))
  : >"$output"
  if ((limit <= 0)); then cause="no time was left" && return 1; fi
  if [[ -n ${ranks:-} ]]; then
    # Each rank has a limit of its own, since a launcher that is killed leaves its ranks running.
    command=("${launcher[@]}" "$ranks" "${launcher_flags[@]}"
      timeout --foreground --signal=KILL $((limit + grace_seconds)) "$@")
  fi
  timeout --kill-after=$grace_seconds $limit "${command[@]}" </dev/null >"$output" 2>&1 &
  child=$!
  wait $child 2>/dev/null || status=$?
  child='' cause="exit code $status"
  if ((status > 128 && status < 160)); then cause="signal $(kill -l $status)"; fi
  if ((status == 124 || (status == 137 && SECONDS - start >= limit))); then cause="stopped after $limit s"; fi
  { echo "\$ ${ranks:+(on $ranks ranks) }$*" && cat "$output"; } >>"$out/log.txt"
  if ((status != 0)); then { echo "\$ ${*:1:12}" | cut -c -200 && excerpt_of "$output"; } >>"$excerpt"; fi
  return $status
}

# Prints the lines of a failed command's output that are most likely to tell why: the start and the end.
excerpt_of() {
  awk '/^\[ *(OK|-+|=+) *\]|^$/ { next }
       /^\[ RUN / { running = $0; next }
       running { line[n++] = running; running = "" }
       { line[n++] = $0 }
       END {
         if (running) line[n++] = running
         for (i = 0; i < n; i++) if (i < 12 || i >= n - 8) print substr(line[i], 1, 300); else if (i == 12) print "..."
       }' "$1"
}

# Puts the last command's table into the report, without the legend that follows it.
show_output() { sed '/^\[[0-9]*\/[0-9]*\] /d; /^$/q' "$output" >>"$excerpt"; }

# part NAME SECONDS FUNCTION [ARGUMENT...]: runs one part, whose function gives the verdict. SECONDS
# is its limit in a run of the default length.
part() {
  local name=$1 limit=$(($2 * total_seconds / default_seconds)) start=$SECONDS
  local verdict='' cause='' output=$scratch/output excerpt=$scratch/excerpt part_deadline
  [[ -z $only || ,$only, == *,$name,* ]] || return 0
  # The shell's clock counts whole seconds, so a limit of 1 could be over at once.
  limit=$((limit > 2 ? limit : 2))
  part_deadline=$((SECONDS + limit < deadline ? SECONDS + limit : deadline))
  : >"$excerpt"
  printf '\n==== %s\n' "$name" >>"$out/log.txt"
  if ((3 * (deadline - SECONDS) < limit)); then
    skipped "the run's time was used up; try --only $name"
  else
    "${@:3}" || true
  fi
  [[ -n $verdict ]] || failed "it gave no verdict"
  if [[ $verdict == FAILED* ]]; then any_failed=1; fi
  verdicts+=("$(printf '%-18s %4d s  %s' "$name" $((SECONDS - start)) "$verdict")")
  if [[ -s $excerpt && $verdict != skipped* ]]; then excerpts+=("" "==== $name" "$(head -n 80 "$excerpt")"); fi
  say "${verdicts[-1]}"
  write_report
}

target_row() { printf '%-44s %9s  %-18s %s\n' "$@" | sed 's/ *$//'; }

# target TITLE VALUE least|most GOAL %|x: adds a row to the table of timings. An empty VALUE means
# that it was not measured.
target() {
  local shown=- outcome="not measured"
  if [[ -n $2 ]]; then
    read -r shown outcome < <(LC_ALL=C awk -v value="$2" -v side="$3" -v goal="$4" -v unit="$5" 'BEGIN {
      if (unit == "%") value *= 100
      met = side == "least" ? (value + 0 >= goal + 0) : (value + 0 <= goal + 0)
      printf "%." (unit == "%" ? 1 : 2) "f%s %s\n", value, unit, met ? "met" : "MISSED" }')
    if [[ $device == emulated ]]; then outcome="means nothing on the emulated GPU"; fi
  fi
  targets+=("$(target_row "$1" "$shown" "at $3 $4$5" "$outcome")")
}

# Ends the running command and the run, for a signal.
interrupt() {
  if [[ -n $child ]]; then kill "$child" 2>/dev/null || true; fi
  ending="A signal ended the run."
  write_report
  exit 1
}
