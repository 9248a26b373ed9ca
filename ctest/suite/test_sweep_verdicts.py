"""A sweep passes only on evidence, loses nothing, and prints what follows from its figures."""

import os
import re
import signal
import struct
import subprocess

import pytest
from conftest import BRIEF, metrics_of, safetensors
from test_sweep import ALONE, OPTIM, launcher, launches, plan, statuses, swept, wait_until

ONE = {"command": "optim", "model": "1x10"}
SMALL_AND_LARGE = "--filter=model=(10000x256|gpt2)/optimizer=adamw/ranks=1$"


def built_in(program, *words, code):
    done = program.run("sweep", "quick", *words, "--out=report.json", code=code)
    return program.read_report(), done


def test_a_built_in_plan_fails_a_point_that_is_refused(program):
    report, _ = built_in(program, *ALONE, SMALL_AND_LARGE, "--simd=mmx", code=4)
    assert statuses(report) == ["failed"] * 2
    assert "mmx" in report["cases"][0]["reason"]


def test_a_built_in_plan_skips_when_out_of_memory_but_must_check_something(program):
    if "sanitize" in program.info()["build"]["flags"]:
        pytest.skip("a sanitizer cannot start under ulimit -v")
    short = launcher(program, "ulimit -v 1500000")
    report, _ = built_in(program, *short, SMALL_AND_LARGE, code=0)
    assert statuses(report) == ["skipped", "ok"]
    assert "of memory" in report["cases"][0]["reason"]

    report, done = built_in(program, *short, "--filter=model=gpt2/", code=4)
    assert statuses(report) == ["skipped"]
    assert "nothing was checked" in done.stdout
    program.run("merge", "report.json", "--out=merged.json", code=4)

    plan(program, {"command": "optim", "model": "gpt2"}, ONE)
    assert statuses(swept(program, *short, code=4)[0]) == ["failed", "ok"]


@pytest.mark.parametrize(
    ("words", "status", "code"), [([], "failed", 4), (["--plant-fault=0"], "wrong", 1)]
)
def test_a_launch_that_crashes_after_its_report_is_no_pass(program, words, status, code):
    plan(program, ONE)
    report, _ = swept(program, *launcher(program, '"$@"; exit 139'), *words, code=code)
    assert statuses(report) == [status]


def test_a_sweep_goes_on_after_a_training_that_diverged(program):
    train = {"command": "train", "model": "2x50", "optimizer": "sgd", "steps": 60}
    plan(program, {**train, "lr": [1e30, 0.01]})
    assert statuses(swept(program, *ALONE, code=4)[0]) == ["failed", "ok"]


@pytest.mark.parametrize("mishap", ["--plant-fault=0", "--seed=1"])
def test_one_wrong_launch_of_several_is_final(program, mishap):
    plan(program, ONE)
    second = launcher(program, f'[ $(wc -l <launches) != 2 ] || set -- "$@" {mishap}')
    for _ in range(2):
        report, _ = swept(program, *second, "--launches=4", "--resume", code=1)
        assert (statuses(report), len(launches(program))) == (["wrong"], 2)


def test_a_signal_does_not_cost_a_wrong_result(program):
    plan(program, OPTIM)
    stops = launcher(program, '"$@" --plant-fault=0; kill -TERM $PPID; exec sleep 300')
    report, _ = swept(program, *stops, code=1)
    assert (report["complete"], statuses(report)) == (False, ["wrong"])


def test_the_warnings_of_every_launch_are_kept_and_survive_a_resume(program):
    plan(program, {**ONE, "threads": [1, 2]})
    first = launcher(program, "[ $(wc -l <launches) != 1 ] || export CUDA_INJECTION64_PATH=tool")
    swept(program, *first, "--launches=2", "--threads=1")
    report, done = swept(program, *first, "--launches=2", "--resume")
    assert len(launches(program)) == 4
    assert "profiler" in report["context"]["warnings"]
    assert "a profiling tool is loaded" in done.stdout


def test_a_resume_knows_a_model_by_its_content(program):
    def model(name, value):
        header = {"w": {"dtype": "F32", "shape": [2], "data_offsets": [0, 8]}}
        program.write(name, safetensors(header, struct.pack("<2f", value, 2)))
        plan(program, {"command": "optim", "model": name})
        return program.folder / name

    os.utime(model("a.safetensors", 1), (1, 1))
    first, _ = swept(program, *launcher(program))
    model("moved.safetensors", 1)
    again, _ = swept(program, *launcher(program), "--resume")
    assert again["cases"][0]["samples"] == first["cases"][0]["samples"]
    assert again["cases"][0]["params"]["model"] == "moved.safetensors"
    os.utime(model("a.safetensors", 3), (1, 1))
    assert "would lose" in swept(program, *launcher(program), "--resume", code=2)[1].stderr
    assert len(launches(program)) == 1


@pytest.mark.parametrize("count", [2, 3])
def test_rates_and_ratios_follow_from_the_median_times(program, count):
    plan(program, {"command": "comm", "bytes": "64K", "codec": "int8"}, ONE)
    uneven = launcher(program, 'set -- "$@" --plant-slowdown=$(wc -l <launches)00%')
    comm, optim = map(metrics_of, swept(program, *uneven, f"--launches={count}")[0]["cases"])
    assert comm["algbw"] == pytest.approx(65536 / comm["time"])
    assert optim["bandwidth"] == pytest.approx(optim["memory_traffic"] / optim["time"])
    assert optim["limit_share"] == pytest.approx(optim["limit_time"] / optim["time"])
    assert optim["speedup"] == pytest.approx(optim["baseline_time"] / optim["time"])


def test_a_codec_is_set_against_exact_on_the_same_threads(program):
    comm = {"command": "comm", "bytes": "64K", "codec": ["exact", "int8"], "threads": [1, 2]}
    plan(program, comm)
    slowed = 'case $* in *--threads=2*) set -- "$@" --plant-slowdown=900% ;; esac'
    report, done = swept(program, *launcher(program, slowed))
    times = [metrics_of(case)["time"] for case in report["cases"]]
    lines = done.stdout.split("Against exact:\n")[1].split("\n\n")[0]
    said = [float(ratio) for ratio in re.findall(r"([\d.]+)x", lines)]
    assert sorted(said) == pytest.approx(
        sorted([times[0] / times[2], times[1] / times[3]]), abs=0.006
    )


def test_a_sweep_keeps_an_earlier_one_under_the_default_name(program):
    for model in ("1x10", "2x10"):
        program.run("sweep", plan(program, {**ONE, "model": model}), *ALONE)
    for name, model in {"fusedstep-sweep.1.json": "1x10", "fusedstep-sweep.json": "2x10"}.items():
        assert program.read_report(name)["cases"][0]["params"]["model"] == model


def test_the_folder_of_launches_is_private_and_goes_on_a_hangup(program):
    hangs = launcher(program, "exec sleep 300")
    command = [program.path, "sweep", plan(program, ONE), *hangs, "--out=report.json"]
    folder = program.folder / ".report.json.launches"
    with subprocess.Popen(
        command, cwd=program.folder, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL)
    ) as process:
        try:
            wait_until((program.folder / "launches").exists)
            assert folder.stat().st_mode & 0o077 == 0
        finally:
            process.send_signal(signal.SIGHUP)
    assert not folder.exists()


@pytest.mark.parametrize("command", [("sweep", "plan.json", *BRIEF), ("accept", "--hosts=a")])
def test_a_secret_that_the_launcher_echoes_is_in_no_output(program, command):
    plan(program, ONE)
    program.write("echoes", 'echo "cannot use $1, nor ${2#*=}" >&2; exit 9')
    words = ("--launcher", "sh echoes hunter22 'KEY=open sesame'", "--out=report.json")
    done = program.run(*command, *words, code=4)
    text = done.stdout + done.stderr + (program.folder / "report.json").read_text()
    assert "cannot use ***, nor ***" in text
    assert not re.search("hunter22|sesame", text)
