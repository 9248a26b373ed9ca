"""An output replaces only an earlier output of its own kind that the user named."""

import json
import shutil

import pytest
from conftest import BRIEF, RELEASED, SMALL_TRAINING, VECTORS, Program

OPTIM = ("optim", "--model=2x5", *BRIEF)
TRAIN = ("train", *SMALL_TRAINING, "--steps=1")
PLAN = {"cases": [{"command": "optim", "model": "2x5"}]}
# Each command ends in the flag that names its output. Those of one kind share their first word.
WRITERS = {
    "report": (*OPTIM, "--out"),
    "trace": (*TRAIN, "--trace"),
    "baseline": ("pin", "report", "--out"),
    "comparison": ("compare", "report", "report", "--out"),
    "comparison table": ("compare", "report", "report", "--format=table", "--out"),
    "comparison markdown": ("compare", "report", "report", "--format=markdown", "--out"),
    "comparison junit": ("compare", "report", "report", "--format=junit", "--out"),
    "history": ("history", "report", "--out"),
    "history table": ("history", "report", "--format=table", "--out"),
    "page": ("report", "report", "--out"),
    "export": ("export", "report", "--out"),
    "export gbench": ("export", "report", "--format=gbench", "--out"),
    "info": ("info", "--out"),
    "shapes": ("info", "--model=2x5", "--out"),
    "difference": ("diff", "trace", "trace", "--out"),
    "outcome": ("replay", VECTORS[0], "--out"),
}


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    program = Program(tmp_path_factory.mktemp("outputs"))
    for name, words in WRITERS.items():
        program.run(*words, name)
    program.write("plan", PLAN)
    program.write("notes", "what I did today\n")
    program.write("case", {"params": [[1]], "optimizer": {"name": "sgd"}, "steps": []})
    shutil.copy(RELEASED / "profile.json", program.folder / "profile")
    shutil.copy(next(RELEASED.rglob("*.h5")), program.folder / "checkpoint")
    return program


@pytest.mark.parametrize("name", WRITERS)
def test_an_output_replaces_its_own_kind(outputs, name):
    again = outputs.write("again", (outputs.folder / name).read_bytes())
    before = outputs.contents()
    outputs.run(*WRITERS[name], again)
    assert outputs.contents() != before


@pytest.mark.parametrize("name", [name for name in WRITERS if " " not in name])
def test_an_output_spares_a_file_of_a_user(outputs, name):
    assert "notes would overwrite a file" in outputs.refusal(*WRITERS[name], "notes")


@pytest.mark.parametrize("writer", ["report", "comparison"])
def test_an_output_spares_every_other_kind(outputs, writer):
    for name in (*WRITERS, "plan", "profile", "checkpoint"):
        if not name.startswith(writer):
            assert f"{name} would overwrite" in outputs.refusal(*WRITERS[writer], name)


def test_a_replay_case_is_not_taken_for_an_outcome(outputs):
    assert "case would overwrite" in outputs.refusal(*WRITERS["outcome"], "case")


def test_a_report_is_known_when_it_is_empty_cut_short_or_sorted(outputs, program):
    whole = (outputs.folder / "report").read_text()
    for text in ("", whole[:200], json.dumps(json.loads(whole), sort_keys=True)):
        program.run(*OPTIM, "--out", program.write("report.json", text))
        assert program.read_report()["complete"]


def test_the_default_name_has_the_new_report_and_earlier_ones_are_kept(program):
    plan = program.write("plan.json", {"cases": [{"command": "optim", "model": ["2x5", "2x6"]}]})
    for label in "abc":
        program.run("run", plan, *BRIEF, "--label", label)
    program.run("run", plan, *BRIEF, "--label", "c", "--resume")
    labels = {
        path.name: program.read_report(path.name)["context"]["label"]
        for path in program.folder.glob("*report*")
    }
    assert labels == {
        "fusedstep-report.1.json": "a",
        "fusedstep-report.2.json": "b",
        "fusedstep-report.json": "c",
    }


def test_a_report_has_no_home_folder_and_can_still_be_resumed(program):
    home = program.folder / "ada"
    home.mkdir()
    (program.folder / "ada2").mkdir()
    models = [
        str(program.folder / program.write(f"{name}/m.json", {"w": [3]}))
        for name in ("ada", "ada2")
    ]
    plan = program.write("ada/plan.json", {"cases": [{"command": "optim", "model": models}]})
    words, env = ("run", program.folder / plan, "--resume"), {"HOME": f"{home}/"}
    report = program.report(*words, env=env)
    assert f"{home}/" not in json.dumps(report)
    assert [case["params"]["model"] for case in report["cases"]] == ["~/m.json", models[1]]
    assert "/model=~/m.json/" in report["cases"][0]["id"]
    assert program.report(*words, env=env)["cases"] == report["cases"]
