"""A report with a planted fault or slowdown says so wherever it is shown."""

import csv
import io

import pytest
from conftest import BRIEF, strict_json
from made_up import case, report, store

PLANTED = [
    ("--plant-fault", report(case("a"), command=["fusedstep", "train", "--plant-fault", "0"])),
    ("--plant-fault", report(case("a"), warnings={"planted_fault": "from before it was resumed"})),
    ("--plant-slowdown", report(case("a"), command=["fusedstep", "accept", "--plant-slowdown=5%"])),
    ("--plant-slowdown", report(case("a", details={"planted_slowdown": 0.15}))),
    ("--slow-rank", report(case("a", params={"slow_rank": 0}))),
]


@pytest.mark.parametrize(("flag", "planted"), PLANTED)
def test_every_reader_says_so_and_pin_refuses(program, flag, planted):
    store(program, "sound", [report(case("a"), day=1)])
    store(program, "planted", [planted])
    assert f"--allow-planted: planted/0.json was made with {flag}" in program.refusal(
        "pin", "sound", "planted", "--allow-failed"
    )
    assert flag in program.run("pin", "planted", "--allow-planted", "--out=pinned.json").stderr
    for words in [
        ("compare", "sound", "planted"),
        ("compare", "pinned.json", "sound", "--format=markdown"),
        ("compare", "pinned.json", "sound", "--format=junit"),
        ("history", "planted", "sound"),
        ("report", "planted", "sound", "--out=-"),
        ("export", "pinned.json", "--format=gbench"),
    ]:
        assert f"planted/0.json was made with {flag}" in program.run(*words).stdout
    listed = [{"report": "planted/0.json", "flags": [flag]}]
    found = strict_json(program.run("compare", "pinned.json", "sound", "--json").stdout)
    assert found["planted"] == {"base": listed, "new": []}
    (group,) = strict_json(program.run("history", "planted", "--json").stdout)["groups"]
    assert group["planted"] == listed
    rows = csv.DictReader(io.StringIO(program.run("export", "sound", "planted").stdout))
    assert [row["planted"] for row in rows] == ["", flag[2:]]


def test_a_run_says_so_itself(program):
    program.write("plan.json", {"cases": [{"command": "optim", "model": "1x64"}]})
    optim = ("run", "plan.json", *BRIEF, "--out=report.json")
    assert "plant" not in program.run(*optim).stdout
    done = program.run(*optim, "--plant-slowdown=15%", "--benchmark_out=times.json")
    assert "this report was made with --plant-slowdown" in done.stdout
    context = strict_json((program.folder / "times.json").read_text())["context"]
    assert context["planted"] == "made with --plant-slowdown"
    assert "made with --plant-fault" in program.run(*optim, "--plant-fault=0", code=1).stdout
    # The resumed run keeps the wrong case, and has another command.
    assert "made with --plant-fault" in program.run(*optim, "--resume", code=1).stdout
    training = ("train", "--model=1x64", "--steps=2", "--slow-rank=0", "--out=report.json")
    assert "made with --slow-rank" in program.run(*training).stdout


def test_sweeps_merges_and_acceptance_say_so(program, monkeypatch):
    monkeypatch.delenv("SLURM_JOB_NODELIST", raising=False)
    program.write("plan.json", {"cases": [{"command": "optim", "model": "1x64"}]})
    sweep = ("sweep", "plan.json", "--launcher=none", *BRIEF, "--plant-fault=0", "--out=share.json")
    assert "made with --plant-fault" in program.run(*sweep, code=1).stdout
    assert "made with --plant-fault" in program.run("merge", "share.json", code=1).stderr
    accept = ("accept", "--model=1x1024", "--threads=1", "--plant-slowdown=5%", "--out=fleet.json")
    assert "made with --plant-slowdown" in program.run(*accept).stdout
    assert "--allow-planted" in program.refusal("pin", "fleet.json")
