import json
import os
import re
import shlex
import signal
import subprocess
import time
from pathlib import Path

import pytest
from conftest import BRIEF

OPTIM = {"command": "optim", "model": ["1x10", "2x10", "3x10"]}
ALONE = ("--launcher=none", *BRIEF)


def plan(program, *cases, **more):
    return program.write("plan.json", {"cases": list(cases), **more})


def swept(program, *words, **options):
    done = program.run("sweep", "plan.json", *words, "--out=report.json", **options)
    return program.read_report(), done


def launcher(program, body=""):
    """Writes a mock launcher that records its arguments, and runs `body` and then the program."""
    path = program.folder / "my launcher"
    skip = 'while [ "${1#-}" != "$1" ]; do shift 2; done'
    path.write_text(f'#!/bin/sh\nprintf "%s\\n" "$*" >>launches\n{skip}\n{body}\nexec "$@"\n')
    path.chmod(0o755)
    return (f"--launcher={path}", *BRIEF)


def mpi_launcher():
    return shlex.join(
        [os.environ["MPIEXEC_EXECUTABLE"], *shlex.split(os.environ["MPIEXEC_PREFLAGS"])]
    )


def launches(program):
    return (program.folder / "launches").read_text().splitlines()


def statuses(report):
    return [case["status"] for case in report["cases"]]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(")")[-1].split()[0] != "Z"
    except OSError:
        return False


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_real_launches_give_speed_up_efficiency_and_digests(program):
    comm = {"command": "comm", "size": "8K"}
    train = {"command": "train", "data": "synthetic", "widths": "9-5", "steps": 3}
    weak = {**train, "workers": "ranks", "batch_per_worker": 8}
    cases = [{**comm, "workers": 2, "threads": [1, 2]}, comm, weak]
    plan(program, *cases, axes={"ranks": [1, 2]})
    report, done = swept(program, *BRIEF, "--seed=7", f"--launcher={mpi_launcher()}")
    assert [(one["kind"], one["digest_held"]) for one in report["scaling"]] == [
        ("strong", True),
        ("weak", None),
        ("weak", None),
    ]
    cases = report["cases"]
    assert len({case["id"] for case in cases}) == 8
    shapes = [(case["params"]["ranks"], case["params"]["threads"]) for case in cases]
    assert {case["details"]["sweep"]["nodes"] for case in cases} == {1}
    assert shapes[:4] == [(1, 1), (2, 1), (1, 2), (2, 2)]
    for base, point, work, cores in [(0, 3, 1, 4), (4, 5, 2, 2), (6, 7, 2, 2)]:
        figures = {name: metric["value"] for name, metric in cases[point]["metrics"].items()}
        speedup = work * cases[base]["metrics"]["time"]["value"] / figures["time"]
        assert figures["scaling_speedup"] == pytest.approx(speedup)
        assert figures["efficiency"] == pytest.approx(speedup / cores)
    assert [cases[0]["digest"]] == program.digests("comm", "--bytes=8K", "--workers=2", "--seed=7")
    assert "Strong scaling of comm/" in done.stdout
    assert " left) " in done.stderr


def test_a_training_with_its_default_workers_is_one_strong_series(program):
    plan(program, {"command": "train", "model": "2x50", "steps": 3, "ranks": [1, 4]})
    (series,) = swept(program, f"--launcher={mpi_launcher()}")[0]["scaling"]
    assert (series["kind"], series["digest_held"], len(series["cases"])) == ("strong", True, 2)


def test_repeated_launches_are_the_samples(program):
    plan(program, {"command": "optim", "model": "1x10"})
    report, _ = swept(program, *launcher(program), "--launches=3")
    (case,) = report["cases"]
    assert len(launches(program)) == len(case["samples"]) == len(case["limit"]["samples"]) == 3
    assert case["metrics"]["time"]["value"] == sorted(case["samples"])[1]
    copy = program.write("copy.json", report)
    assert "3 launches of the base and 3" in program.run("compare", "report.json", copy).stdout


def test_a_resumed_plan_may_grow_but_loses_nothing(program):
    plan(program, {"command": "optim", "model": "1x10"})
    first, _ = swept(program, *launcher(program), "--threads=2")
    again = ("sweep", "plan.json", *launcher(program), "--out=report.json", "--resume")
    assert "would lose" in program.run(*again, "--threads=1", code=2).stderr
    grown, _ = swept(program, *launcher(program), "--threads=1,2", "--resume")
    assert (grown["cases"][1]["samples"], len(launches(program))) == (
        first["cases"][0]["samples"],
        2,
    )


def swept_with_changing_seeds(program, word):
    plan(program, {"command": "optim", "model": "1x10"})
    reseeds = 'set -- "$@" --seed=$(wc -l <launches)'
    return swept(program, *launcher(program, reseeds), word, code=1)


def test_a_digest_that_does_not_hold_over_a_series_fails_the_sweep(program):
    report, done = swept_with_changing_seeds(program, "--threads=1,2")
    assert report["scaling"][0]["digest_held"] is False
    assert "DID NOT HOLD" in done.stdout


def test_launches_of_one_point_with_different_digests_are_wrong(program):
    report, done = swept_with_changing_seeds(program, "--launches=2")
    assert [case["status"] for case in report["cases"]] == ["wrong"]
    assert "two launches gave the digests" in done.stdout


def test_failed_and_timed_out_points_are_recorded_and_tried_again(program):
    plan(program, OPTIM)
    faults = """case $* in
      *=1x10*) echo 'no such queue' >&2; exit 9 ;;
      *=2x10*) sleep 300 & echo $! >pid; wait ;;
    esac"""
    report, _ = swept(program, *launcher(program, faults), "--timeout=2", code=4)
    assert statuses(report) == ["failed", "failed", "ok"]
    reasons = [case.get("reason") for case in report["cases"][:2]]
    assert reasons == ["the launch ended with exit code 9: no such queue", "timed out after 2 s"]
    wait_until(lambda: not is_running(int((program.folder / "pid").read_text())))
    again, _ = swept(program, *launcher(program), "--resume")
    assert [case["id"] for case in again["cases"]] == [case["id"] for case in report["cases"]]
    assert (statuses(again), len(launches(program))) == (["ok"] * 3, 5)


def test_a_wrong_point_stays_wrong(program):
    plan(program, OPTIM)
    for _ in range(2):
        report, _ = swept(program, *launcher(program), "--plant-fault=0", "--resume", code=1)
        assert (statuses(report), len(launches(program))) == (["wrong"] * 3, 3)


@pytest.mark.parametrize(("how", "code"), [(signal.SIGKILL, -9), (signal.SIGTERM, 75)])
def test_a_killed_sweep_resumes(program, how, code):
    plan(program, OPTIM)
    hangs = launcher(program, "case $* in *=2x10*) echo $$ >p; mv p pid; exec sleep 300 ;; esac")
    command = [program.path, "sweep", "plan.json", *hangs, "--out=report.json"]
    with subprocess.Popen(command, cwd=program.folder) as process:
        try:
            wait_until((program.folder / "pid").exists)
            assert "another sweep" in program.run(*command[1:], code=2).stderr
        finally:
            process.send_signal(how)
    assert process.returncode == code
    wait_until(lambda: not is_running(int((program.folder / "pid").read_text())))
    first = program.read_report()
    assert (first["complete"], statuses(first)) == (False, ["ok"])

    assert "in seed" in program.run(*command[1:], "--resume", "--seed=1", code=2).stderr
    assert "would lose" in program.run(*command[1:], "--resume", "--filter=3x", code=2).stderr
    report, _ = swept(program, *launcher(program), "--resume")
    assert (report["complete"], report["cases"][0]) == (True, first["cases"][0])
    assert len(launches(program)) == 4
    assert not list(program.folder.glob(".*"))


def test_plan_text_never_meets_a_shell(program):
    name = program.write("a b'; touch pwned; $(touch pwned) : -n 9.json", {"w": [3]})
    plan(program, {"command": "optim", "model": name})
    report, _ = swept(program, *BRIEF)
    assert (statuses(report), report["cases"][0]["params"]["model"]) == (["ok"], name)
    (line,) = program.run("sweep", "plan.json", "--dry-run").stdout.splitlines()
    assert f"--model={name}" in shlex.split(line)
    assert not (program.folder / "pwned").exists()


def test_a_dry_run_shows_the_commands_and_writes_nothing(program):
    plan(program, {"command": "comm", "ranks": 4, "threads": 3, "residuals": False})
    before = program.contents()
    line = program.run("sweep", "plan.json", "--dry-run", "--launcher=mpirun").stdout
    assert line.startswith("mpirun -n 4 ")
    assert line.endswith(
        " comm --bytes=67108864 --op=allreduce --no-residuals --threads=3 --device=cpu\n"
    )
    assert program.contents() == before


@pytest.mark.parametrize("name", ["quick", "full", "Strong-Scaling", "weak", "codec_accuracy"])
def test_shipped_plans_fit_themselves_to_the_job(program, name):
    def listed(cpus):
        env = {"SLURM_JOB_CPUS_PER_NODE": cpus}
        return program.run("sweep", name, "--list", env=env).stdout.split()

    large = listed("64(x15),64")
    assert listed("1") == [one for one in large if not re.search(r"(ranks|threads)=(?!1\b)", one)]
    assert large
    assert not any("threads=128" in one for one in large)
    assert any("ranks=1024" in one for one in large) == (name == "weak")


def test_shares_cover_the_plan_once_and_merge_into_one_report(program):
    plan(program, {**OPTIM, "threads": [1, 2]})
    whole, _ = swept(program, *ALONE)
    (program.folder / "shares").mkdir()
    for share in range(1, 5):
        program.run(
            "sweep", "plan.json", *ALONE, f"--share={share}/4", f"--out=shares/{share}.json"
        )
    partial = program.run(
        "merge", "shares/1.json", "shares/3.json", "--out=shares/all.json", code=4
    )
    assert "share 2/4 and 4/4" in partial.stderr
    assert not program.read_report("shares/all.json")["complete"]

    program.run("merge", "shares", "--out=shares/all.json")
    merged = program.read_report("shares/all.json")
    assert (merged["complete"], merged["scaling"]) == (True, whole["scaling"])
    assert [(case["id"], case["digest"]) for case in merged["cases"]] == [
        (case["id"], case["digest"]) for case in whole["cases"]
    ]
    assert "overwrite" in program.refusal("merge", "shares", "--out=shares/1.json")
    copy = program.write("copy.json", (program.folder / "shares/2.json").read_text())
    assert "both share 2/4" in program.refusal("merge", "shares", copy)
    program.run("sweep", "plan.json", *ALONE, "--share=2/4", "--seed=1")
    assert "seed" in program.refusal("merge", "shares/1.json", "fusedstep-sweep-2-of-4.json")
    other = json.loads((program.folder / "report.json").read_text())
    del other["context"]["sweep"]
    assert "not the report of a sweep" in program.refusal("merge", program.write("x.json", other))


@pytest.mark.parametrize(
    ("case", "words", "cause"),
    [
        ({"command": "comm", "codec": "sgin"}, "", "did you mean 'sign'?"),
        ({"command": "train", "model": "1x9", "speeds": [1, 2]}, "", "2 speeds for 1 ranks"),
        ({"command": "comm", "ranks": 2}, "--launcher=none", "the launcher is none"),
        ({"command": "comm"}, "--launcher=nowhere", "no program 'nowhere'"),
        ({"command": "comm"}, "--share=0/4", "from 1 to 4"),
        ({"command": "comm"}, "--filter=zzz", "matches no case"),
        ({"command": "comm"}, "--out=plan.json", "would overwrite"),
        ({"command": "comm"}, "--profile=absent", "cannot read absent"),
    ],
)
def test_bad_input_is_found_before_any_launch(program, case, words, cause):
    assert cause in program.refusal("sweep", plan(program, OPTIM, case), *words.split())


def test_a_sweep_is_not_launched_itself(program):
    done = program.run("sweep", plan(program, OPTIM), ranks=2, code=2)
    assert "start it without mpirun" in done.stderr
