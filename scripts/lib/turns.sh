# shellcheck shell=bash disable=SC2034,SC2154  # This shares its variables with scripts/nightly.
# The part of scripts/nightly that keeps programs, and launches them in turns with tonight's. It only
# launches: `fusedstep compare --turns` says which cases are suspects, and when they are settled.
#
# STORE/programs/NIGHT/ has a copy of the program, its arguments, and any plan file and profile. The
# arguments are data. They only ever go to that copy, and no shell reads them.

night_pattern='[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{6}Z'

# Prints the nights from which the baseline has reports.
pinned_nights() {
  grep -oE "\"run_id\": *\"$night_pattern\"" "$baseline" | grep -oE "$night_pattern" | sort -u || true
}

is_script() { [[ $(head -c 4 "$1" | tr -d '\0') != $'\x7fELF' ]]; }

# repeatable FLAG...: sets `flags` to those that a launch in turns repeats, without the ones that
# choose its cases, outputs or launcher. Sets `profile` to the value of any --profile.
repeatable() {
  flags=() profile=''
  while (($#)); do
    if [[ $1 =~ ^--(profile|filter|benchmark_filter|benchmark_out|out|run-id|launcher)(=.*)?$ ]]; then
      local name=${BASH_REMATCH[1]} value=${BASH_REMATCH[2]#=}
      if [[ $1 != *=* ]] && (($# > 1)); then value=$2 && shift; fi
      if [[ $name == profile ]]; then profile=$value; fi
    else
      flags+=("$1")
    fi
    shift
  done
}

# Keeps tonight's program, since any night may be pinned. A copy that is cut short is never used.
keep_program() {
  local kept=$store/programs/$night flags profile
  repeatable "${run_flags[@]}"
  mkdir -p "$kept.part" &&
    cp "$(command -v "$program")" "$kept.part/fusedstep" &&
    printf '%s\0' "$mode" "$plan" "${flags[@]}" >"$kept.part/arguments" &&
    { [[ ! -f $plan ]] || cp -- "$plan" "$kept.part/plan"; } &&
    { [[ ! -f $profile ]] || cp -- "$profile" "$kept.part/profile"; } &&
    mv "$kept.part" "$kept"
}

# prune_programs NIGHT: removes the programs from before that night which the baseline does not need.
prune_programs() {
  local kept name needed
  [[ -f $baseline && -r $baseline ]] || return 0
  needed=$(pinned_nights)
  for kept in "$store"/programs/*; do
    name=${kept##*/}
    if [[ $name =~ ^$night_pattern(\.part)?$ && $name < $1 && $needed != *"$name"* ]]; then
      rm -rf -- "$kept" || true
    fi
  done
}

# started_by REPORT: prints the checksum of the executable that wrote the report, if it can be read.
# This tells whether a wrapper script still starts what it did.
started_by() {
  local path
  path=$(sed -n '/^ *"command": \[/{s/^[^[]*\[//; /^$/n; s/^ *"\([^"]*\)".*/\1/p; q}' "$1")
  path=$(command -v -- "${path/#\~\//${HOME:-}/}") || return 0
  if [[ -f $path && -r $path ]]; then cksum <"$path"; fi
}

# Notes what tonight's program has started, if it is a script.
note_started_program() {
  local kept=$store/programs/$night report=$tonight/1.json
  if [[ -f $kept/fusedstep && -f $report ]] && is_script "$kept/fusedstep"; then
    started_by "$report" >"$kept/started"
  fi
}

# Tells the gate which of the baseline's programs were kept, and what is known of each.
offer_kept_programs() {
  local pinned kept turns its_mode
  for pinned in $(pinned_nights); do
    kept=$store/programs/$pinned turns=$gate/$pinned its_mode=''
    [[ -f $kept/fusedstep && -f $kept/arguments ]] || continue
    mkdir "$turns"
    read -r -d '' its_mode <"$kept/arguments" || true
    if [[ $its_mode != "$mode" ]]; then
      echo "the baseline's night was not a $mode" >"$turns/obstacle"
    elif is_script "$kept/fusedstep"; then
      : >"$turns/script"
    elif diff -rq "$kept" "$store/programs/$night" &>/dev/null; then
      : >"$turns/identical"
    fi
  done
}

# take_turn PINNED ROUND SIDE FILTER: launches the old or the new program once. Fails if no more
# rounds can follow.
take_turn() {
  local kept=$store/programs/$1 turns=$gate/$1 round=$2 side=$3 filter=$4
  local report=$turns/$round.$side.json its_program=$program its_plan=$plan flags profile stored code=0
  if [[ $side == old ]]; then
    mapfile -d '' stored <"$kept/arguments"
    repeatable "${stored[@]:2}"
    its_program=$kept/fusedstep its_plan=${stored[1]:-} profile=''
    if [[ -f $kept/plan ]]; then its_plan=$kept/plan; fi
    if [[ -f $kept/profile ]]; then profile=$kept/profile; fi
  else
    repeatable "${run_flags[@]}"
  fi
  [[ -z $profile ]] || flags+=("--profile=$profile")
  # The check can take longer than the timing, and two more of each program are enough.
  ((round <= 2)) || flags+=(--check=0)
  ((SECONDS < deadline)) || return 1
  local limit=(timeout --foreground --kill-after=10 $((deadline - SECONDS + 1)))
  launch "$report.part" "$turns/$round.$side.log" "$its_program" "$its_plan" "${flags[@]}" \
    "--filter=$filter" || code=$?

  if [[ $side == old && -s $kept/started && -f $report.part ]] &&
    [[ $(started_by "$report.part") != "$(<"$kept/started")" ]]; then
    echo "the kept program is a script, and what it starts has changed" >"$turns/obstacle"
    return 1
  fi
  if explains "$report.part" "$code"; then
    mv "$report.part" "$report"
    return
  fi
  if explains "$report.part" 1; then mv "$report.part" "$report"; fi # A wrong result is never lost.
  ((SECONDS < deadline)) || return 1
  local which="the kept program"
  if [[ $side == new ]]; then
    which="tonight's program"
    if ((code != 2)) && [[ ! -e $report ]]; then unfinished_report >"$report"; fi
  fi
  echo "$which ended with $code (see $turns/$round.$side.log)" >"$turns/obstacle"
  say "In turns, $which ended with $code:" "$(tail -n 5 "$turns/$round.$side.log")"
  return 1
}

# Launches the suspects until the gate has settled them all, or the budget is spent. In each pair of
# rounds the order is old, new, new, old, so that neither going first nor a drift favours a program.
launch_in_turns() {
  local deadline=$((SECONDS + budget)) round open i pinned old new
  for ((round = 1; SECONDS < deadline; round += 2)); do
    mapfile -d '' open < <("$reader" compare "$baseline" "$tonight" "${gate_flags[@]}" \
      --turns "$gate" --suspects 2>/dev/null)
    ((${#open[@]} > 0)) || break
    for ((i = 0; i < ${#open[@]}; i += 4)); do
      pinned=${open[i]} old=${open[i + 2]} new=${open[i + 3]}
      say "Rounds $round and $((round + 1)) in turns with the program of $pinned: ${open[i + 1]}"
      take_turn "$pinned" "$round" old "$old" || continue
      take_turn "$pinned" "$round" new "$new" || continue
      take_turn "$pinned" $((round + 1)) new "$new" || continue
      take_turn "$pinned" $((round + 1)) old "$old" || continue
    done
  done
}
