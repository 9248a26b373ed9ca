# shellcheck shell=bash
# Times the stages of a script, and prints the times when it ends, even if a stage has failed.
# A script that runs as a stage of another adds its own stages to that one's table.

stages_outside=${FUSEDSTEP_STAGE_LOG:-} stage_prefix=${FUSEDSTEP_STAGE_PREFIX:-}
stage_log=${stages_outside:-$(mktemp)}
# A script that a stage starts, as a test may, has a table of its own.
unset FUSEDSTEP_STAGE_LOG FUSEDSTEP_STAGE_PREFIX

end_stages() {
  local name seconds
  if [[ -s $stage_log ]]; then
    say $'\nTime of each stage:'
    while IFS=$'\t' read -r name seconds; do
      say "$(printf '  %-32s %3d min %02d s' "$name" $((seconds / 60)) $((seconds % 60)))"
    done < <(cat "$stage_log" && printf 'total\t%d\n' $SECONDS)
  fi
  rm -f "$stage_log"
}

on_exit() {
  [[ -z ${stage_name:-} ]] || log_stage " (failed)"
  [[ -n $stages_outside ]] || end_stages
}
trap on_exit EXIT

log_stage() {
  printf '%s\t%d\n' "$stage_prefix$stage_name$1" $((SECONDS - stage_start)) >>"$stage_log"
  stage_name=
}

# stage NAME COMMAND...: the command's failure ends the script, as `set -e` has it.
stage() {
  stage_name=$1 stage_start=$SECONDS
  "${@:2}"
  log_stage ''
}

# stages NAME SCRIPT...: runs a script that has stages of its own, and lists those under that name.
stages() { FUSEDSTEP_STAGE_LOG=$stage_log FUSEDSTEP_STAGE_PREFIX="$stage_prefix$1: " "${@:2}"; }
