"""A file of each released format opens whole.

The saved state and residuals, and a library user's checkpoint, are opened by the C++ tests here.
"""

import csv
import io
import json
import shutil

import pytest
from conftest import BRIEF, RELEASED, metrics_of, strict_json
from pinned import digests_by_id

REPORTS = ["report", "report_of_accept", "report_of_sweep", "report_of_tuner"]
# The training that wrote the trace and the checkpoint, and stopped after step 3.
TRAINING = (
    *("--data=synthetic", "--widths=20-9-3", "--batch=12", "--workers=2", "--exact-below=0"),
    *("--async", "--schedule-steps=6"),
)


@pytest.fixture(autouse=True)
def _stored_files(program):
    shutil.copytree(RELEASED, program.folder, dirs_exist_ok=True)


@pytest.fixture
def upgraded_plan(program):
    """The released plan after the changelog's upgrade step for a training's default workers."""
    text = (RELEASED / "plan.json").read_text()
    return program.write("plan.json", text.replace('"train",', '"train", "workers": "ranks",'))


def stored(name):
    return json.loads((RELEASED / f"{name}.json").read_text())


def members_of(value, path=""):
    """The path and type of each value in a document, with one path for all items of a list."""
    if isinstance(value, dict):
        return {found for key in value for found in members_of(value[key], f"{path}/{key}")}
    if isinstance(value, list):
        return {found for item in value for found in members_of(item, f"{path}[]")}
    return {(path, float if type(value) is int else type(value))}


@pytest.mark.parametrize("name", REPORTS)
def test_a_report_gives_back_each_case_and_metric(program, name):
    cases = stored(name)["cases"]
    rows = csv.DictReader(io.StringIO(program.run("export", f"{name}.json").stdout))
    page = program.run("report", f"{name}.json", "--out=-").stdout
    for row, case in zip(rows, cases, strict=True):
        assert (row["id"], row["digest"]) == (case["id"], case["digest"])
        values = {key: value for key, value in metrics_of(case).items() if value is not None}
        assert {key: float(row[key]) for key in values} == values
        assert case["digest"] in page


def test_a_plan_gives_the_cases_of_its_report(program, upgraded_plan):
    report = program.report("run", upgraded_plan, "--device=cpu")
    assert digests_by_id(report) == digests_by_id(stored("report"))


def test_a_baseline_judges_a_run_of_today(program, upgraded_plan):
    program.run("run", upgraded_plan, *BRIEF, "--device=cpu", "--out=today.json")
    program.run(
        "run", upgraded_plan, *BRIEF, "--device=cpu", "--plant-fault=0", "--out=bad.json", code=1
    )

    def verdicts(name, code):
        words = ("compare", "baseline.json", name, "--threshold=1000000%", "--json")
        return [
            case["verdict"] for case in strict_json(program.run(*words, code=code).stdout)["cases"]
        ]

    assert verdicts("today.json", 0) == ["same"] * 4
    assert verdicts("bad.json", 1) == ["changed bits"] * 4


def test_a_profile_sets_its_knobs(program):
    context = program.report("comm", "--bytes=4K", "--profile=profile.json")["context"]
    assert (context["tuning"]["bucket_bytes"], context["tuning"]["transport"]) == (4 << 20, "mpi")


def test_floors_are_read_and_applied(program, monkeypatch):
    monkeypatch.delenv("SLURM_JOB_NODELIST", raising=False)
    words = ("--model=1x1024", "--threads=1", "--device=cpu", "--floors=floors.json")
    assert "below the floor" in program.run("accept", *words, "--out=today.json", code=3).stdout
    read = program.read_report("today.json")["context"]["accept"]["floors"]
    assert read == stored("report_of_accept")["context"]["accept"]["floors"]


@pytest.mark.parametrize(
    ("name", "line"),
    [
        (
            "comparison",
            "compare baseline.json report_of_sweep.json --allow-missing --threshold=1000000%",
        ),
        ("history", "history report.json report_of_sweep.json"),
    ],
)
def test_a_parser_of_the_released_output_finds_its_members(program, name, line):
    today = strict_json(program.run(*line.split(), "--format=json").stdout)
    assert today["schema"] == stored(name)["schema"]
    assert members_of(today) >= members_of(stored(name))


def test_a_folder_may_hold_the_other_formats_beside_its_reports(program):
    (program.folder / "floors.json").unlink()
    history = strict_json(program.run("history", ".", "--format=json").stdout)
    assert history["unread"] == []
    assert sum(group["reports"] for group in history["groups"]) == len(REPORTS)


def test_a_trace_agrees_with_one_of_today(program):
    program.trained(*TRAINING, "--steps=3", "--trace=today")
    assert "from step 0 to step 3." in program.run("diff", "trace.jsonl", "today").stdout


def test_a_checkpoint_resumes_to_the_released_digest(program):
    program.require_hdf5()
    program.run("inspect", "checkpoint")
    (case,) = program.trained(*TRAINING, "--checkpoint-dir=checkpoint", "--resume")
    assert (case["details"]["resumed_step"], case["digest"]) == (3, "69d11a8aea505fcf")
