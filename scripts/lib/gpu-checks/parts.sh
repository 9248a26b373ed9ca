# shellcheck shell=bash disable=SC2034,SC2154  # It shares its variables with the files beside it.
# The parts of the GPU checks. docs/checking-gpus.md describes them. Where `wrapper` holds a
# command, such as compute-sanitizer, each program is started through it.

# run_cases REPORT COMMAND...: runs a command of fusedstep that checks cases, and adds them to `right`.
run_cases() {
  local report=$out/json/$1.json count skips
  rm -f "$report"
  limited "${@:2}" --out "$report" || { failed "$cause" && return 1; }
  count=$(grep -c '"status": "ok"' "$report" 2>/dev/null) || { failed "no case ran" && return 1; }
  skips=$(grep -c '"status": "skipped"' "$report") || skips=''
  right=$((right + count))
  passed "$right right${skips:+, $skips skipped}"
}

# cases ARGUMENT...: a part that is one such command on the GPU.
cases() {
  local right=0
  needs "$no_gpu" && run_cases "$name" "${wrapper[@]}" "$program" "$@" --device "$device"
}

# metric REPORT NAME: prints a metric of the report's first case.
metric() {
  briefly 5 "$program" export --format csv "$out/json/$1.json" 2>/dev/null |
    awk -F, -v name="$2" 'NR == 1 { for (i = 1; i <= NF; i++) if ($i == name) at = i } NR == 2 && at { print $at }'
}

# list_tests FILE_PATTERN NAME_PATTERN: prints, for each suite that has such tests, a filter for them.
# It leaves out those whose file or name matches `except`.
list_tests() {
  rm -f "$scratch/tests.xml"
  briefly 10 "$gpu_tests" --gtest_list_tests "--gtest_output=xml:$scratch/tests.xml" >"$output" 2>&1 || return
  awk -F'"' -v files="$1" -v names="$2" -v except="${except:-^$}" '
    /<testsuite / { suite = $2 }
    /<testcase / {
      test = suite "." $2
      for (i = 3; i < NF; i += 2) if ($i == " file=") file = $(i + 1)
      if (file ~ files && test ~ names && file !~ except && test !~ except) filter = filter (filter ? ":" : "") test
    }
    /<\/testsuite>/ { if (filter) print filter; filter = "" }' "$scratch/tests.xml"
}

# tests FILE_PATTERN [NAME_PATTERN]: a part that runs the tests of some source files. Each
# suite has a process of its own, since a fault on a GPU spoils all later work of its process.
tests() {
  local suites suite count skips all=$scratch/all_tests most_seconds='' late=0
  needs "$no_gpu" || return
  suites=$(list_tests "$1" "${2:-$on_this_gpu}") ||
    { failed "the tests cannot be listed" && show_output && return; }
  # A suite that hangs leaves half of the part's time to the others.
  if [[ $suites == *$'\n'* ]]; then most_seconds=$(((limit + 1) / 2)); fi
  : >"$all"
  while read -r suite; do
    [[ -n $suite ]] || continue
    if ((SECONDS >= part_deadline)); then late=$((late + 1)) && continue; fi
    limited env ${ranks:+"FUSEDSTEP_TEST_RANKS=$ranks"} "${wrapper[@]}" "$gpu_tests" "--gtest_filter=$suite" \
      --gtest_color=no || failed "${suite%%.*} ($cause)"
    cat "$output" >>"$all"
  done <<<"$suites"
  if ((late)); then failed "no time was left for $late suites"; fi
  count=$(awk '/^\[ +OK \]/ && !seen[$4]++ { n++ } END { print n + 0 }' "$all")
  skips=$(awk '/^\[  SKIPPED \] [^0-9]/ && !seen[$4]++ { n++ } END { print n }' "$all")
  if ((count > 0)); then
    passed "$count right${skips:+, $skips skipped}"
  elif [[ -n $skips ]]; then
    skipped "$(skip_reason <"$all")"
  else
    failed "no test ran"
  fi
}

tests_but_graphs() { except=$graphs tests "$@"; }

# on_one_gpu RANKS FUNCTION...: runs a part on several ranks, which all see only the first GPU.
on_one_gpu() {
  local visible=${CUDA_VISIBLE_DEVICES:-0}
  needs "$no_gpu" "$no_mpi" "$no_sharing" && ranks=$1 CUDA_VISIBLE_DEVICES=${visible%%,*} "${@:2}"
}

check_gpu_opens() {
  needs "$no_gpu" || return
  if limited "$program" info --device "$device"; then passed "the program can use it"; else failed "$cause"; fi
}

# This needs no GPU. It tells a fault of MPI on this node from a fault of the GPU's code.
check_cpu_ranks() {
  local right=0
  needs "$no_mpi" && ranks=2 run_cases "$name" "$program" "${small_step[@]}" --device cpu --codec exact,sign \
    --transport mpi,shm
}

check_gpu_beside_cpu() {
  local right=0
  needs "$no_gpu" "$no_mpi" &&
    ranks=2 run_cases "$name" "$program" "${small_step[@]}" --device "$device,cpu" --codec exact,sign
}

# against_limit TITLE PERCENT ARGUMENT...: times a case, and sets its share of the limit against a target.
against_limit() {
  local share=''
  if cases "${@:3}"; then show_output && share=$(metric "$name" limit_share); fi
  target "$1, against its limit" "$share" least "$2" %
}

time_small_tensors() { cases optim --model "$small_tensors" && show_output; }

# against_pytorch TITLE RATIO ARGUMENT...: the ratio is the time of PyTorch's fastest form over ours.
against_pytorch() {
  local ratio=''
  if ! needs "$no_gpu" "$no_pytorch" "$no_sharing"; then
    :
  elif limited python3 "$peers/optim.py" --device gpu --rounds 3 --no-check --program "$program" "${@:3}"; then
    show_output
    ratio=$(LC_ALL=C awk '$1 == "median" {
      for (i = 2; i <= NF; i++) if ($i ~ /x$/ && (least == "" || $i + 0 < least)) least = $i + 0
      print least }' "$output")
    if [[ -n $ratio ]]; then passed "timed in turns"; else failed "nothing was timed"; fi
  elif grep -q 'this PyTorch sees no GPU' "$output"; then
    no_pytorch="this PyTorch sees no GPU" && skipped "$no_pytorch"
  else
    failed "$cause"
  fi
  target "$1, against PyTorch" "$ratio" least "$2" x
}

time_launchers() {
  local right=0 ratio='' update=("$program" optim --device gpu --model "$model" --kernel-launcher)
  if needs "$no_gpu" "$no_gpu_kokkos" && run_cases kokkos "${update[@]}" kokkos && show_output &&
    run_cases plain "${update[@]}" plain && show_output; then
    ratio=$(LC_ALL=C awk -v a="$(metric kokkos time)" -v b="$(metric plain time)" 'BEGIN { if (a && b) print a / b }')
  fi
  target "AdamW's time through Kokkos, over plain CUDA" "$ratio" most 1.05 x
}

# sanitized TOOL FUNCTION...: runs a part under compute-sanitizer. The libraries handle the errors of
# CUDA's calls themselves, and expect some.
sanitized() {
  local wrapper=(compute-sanitizer --tool "$1" --error-exitcode 1 --report-api-errors no --print-limit 20)
  needs "$no_gpu" "$no_sanitizer" || return
  "${@:2}" || true
  if [[ $verdict == FAILED* ]] && grep -qi 'Device not supported' "$output"; then
    no_sanitizer="compute-sanitizer does not support this device" verdict=''
    skipped "$no_sanitizer"
  fi
}

# The kernels whose threads work together are the codecs, the norms and the matrix product.
check_cooperation() {
  cases "${small_step[@]}" --codec sign,int4,mxfp4 --optimizer lamb --state int8 && tests ctest/kernels/gemm_test
}

# with_nccl RANKS FUNCTION...: NCCL refuses two ranks on one GPU, unless they seem to be on two hosts.
with_nccl() {
  local ranks=${1#1} wrapper=() two_hosts=''
  needs "$no_gpu" "$no_nccl" "${ranks:+$no_mpi}" || return
  if [[ $device == emulated ]]; then
    wrapper=("$with_stand_in")
  elif [[ -n $ranks ]] && ! two_gpus; then
    needs "$no_sharing" || return
    # shellcheck disable=SC2016  # each rank's shell expands it
    wrapper=(sh -c 'export NCCL_HOSTID=host$$ NCCL_NET=Socket; exec "$@"' sh) two_hosts=1
  fi
  # All ranks are on this node. PyTorch's parts keep their own NCCL.
  LD_LIBRARY_PATH=$nccl_library_path NCCL_SOCKET_IFNAME=lo NCCL_IB_DISABLE=1 NCCL_DEBUG=${NCCL_DEBUG:-WARN} \
    "${@:2}" || true
  if [[ $verdict == passed* && -n $two_hosts ]]; then verdict+=", on one GPU as if on two hosts"; fi
}

two_gpus() { most_seconds=15 limited "$program" info --device gpu && ! grep -q ' share GPU ' "$output"; }

test_nccl() { except=GivesUp tests ctest/nccl/ '^Nccl[.]'; }

time_nccl() {
  local size=$bytes
  # Ranks that take turns on one GPU are slow, and their times mean nothing.
  if [[ -n $two_hosts ]]; then size=1M; fi
  cases comm --transport nccl --codec exact,int8,sign --bytes "$size" --samples 3 && show_output
}

# The most valuable parts come first. Those that are most likely to hang come last.
all_parts() {
  local model=gpt2 small_tensors=10000x256 bytes=256M wrapper=() on_this_gpu='/(kokkos_)?gpu$'
  local once=(--samples 1 -n 1)
  local small_step=(step --model 3x40003 --workers 4 --guard "${once[@]}")
  if [[ $device == emulated ]]; then
    model=3x40003 small_tensors=100x256 bytes=256K on_this_gpu='/emulated$'
  elif [[ -z ${no_gpu_kokkos:-} ]]; then
    on_this_gpu+='|^Views[.]'
  fi
  local graphs='ctest/(kernels|comm)/[^/]*(graph|captur)[^/]*$'

  part gpu 15 check_gpu_opens
  part digests 50 cases verify
  part kernels 90 tests_but_graphs 'ctest/(kernels|suite)/'
  part adamw 40 against_limit AdamW 90 optim --model $model
  part whole-update 40 against_limit "The whole update" 90 optim --model $model --grad-scale 1024 --clip-norm 1 \
    --copy bf16
  part sign-encoding 25 against_limit "Encoding of sign" 70 comm --op encode --codec sign --bytes $bytes
  part small-tensors 15 time_small_tensors
  part graphs 40 tests "$graphs"
  part collectives 60 tests_but_graphs ctest/comm/
  part cpu-ranks 20 check_cpu_ranks
  part ranks-step 30 on_one_gpu 3 cases "${small_step[@]}" --codec exact,sign,int8 --transport mpi,shm
  part nccl-1-rank 30 with_nccl 1 test_nccl
  part pytorch-adamw 70 against_pytorch AdamW 1 adamw
  part pytorch-whole 40 against_pytorch "The whole update" 1 whole
  part pytorch-small 40 against_pytorch "AdamW on $small_tensors" 20 adamw --model $small_tensors
  part launchers 40 time_launchers
  part memcheck 70 sanitized memcheck cases verify
  part ranks-digests 50 on_one_gpu 2 cases verify
  part gpu-beside-cpu 20 check_gpu_beside_cpu
  part teams 15 cases optim --model 3x40003 --state f32,int8 --team-size 3 "${once[@]}"
  part racecheck 30 sanitized racecheck check_cooperation
  part synccheck 30 sanitized synccheck check_cooperation
  part nccl-2-ranks 60 with_nccl 2 test_nccl
  part nccl-all-reduce 40 with_nccl 2 time_nccl
  part ranks-tests 90 on_one_gpu 2 tests ctest/comm/
  part nccl-time-outs 60 with_nccl 2 tests ctest/nccl/ '^Nccl[.]GivesUp'
}
