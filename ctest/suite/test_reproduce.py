"""`reproduce` of reports, on one rank."""

import copy
import json
import shutil
import struct

import pytest
from conftest import BRIEF, RELEASED, SMALL_TRAINING, safetensors
from test_gradients import gradient_file
from test_train_data import NAMES, data_set

TRAINING = {"command": "train", "data": "synthetic", "widths": "20-9-3", "steps": 6}
PLAN = [
    {"command": "optim", "model": "3x300", "optimizer": "lion", "state": "bf16", "lr": 1 / 3},
    {"command": "comm", "bytes": "4K", "codec": "int4", "rounding": "stochastic", "workers": 3},
    {"command": "comm", "bytes": "1K", "op": ["all_gather", "encode"], "transport": "mpi"},
    {"command": "step", "model": "3x300", "by_column": True, "groups": [2, 1], "clip_norm": 0.1},
    {**TRAINING, "batch_per_worker": 5, "exact_below": 0, "exact_steps": "40%", "async": True},
    {**TRAINING, "batch": 9, "dtype": "f16", "schedule": "warmup", "warmup_steps": "50%"},
    {**TRAINING, "schedule_steps": 11, "speeds": "auto", "slow_rank": 0, "slowdown": 1.5},
    {**TRAINING, "auto_lr": True, "search_steps": 14, "auto_batch": True, "max_batch": 8},
]


def reproduce(program, *words, **options):
    """Returns the verdict of each recorded case by its id, and the printed text."""
    done = program.run("reproduce", *words, "--out=again.json", **options)
    cases = program.read_report("again.json")["cases"]
    found = [one for case in cases for one in case["details"]["reproduces"]]
    return {one["id"]: one["verdict"] for one in found}, done.stdout


def edited(program, report, change):
    report = copy.deepcopy(report)
    change(report)
    return program.write("edited.json", report)


def small_report(program, *words, **options):
    return program.report("optim", "--model=3x300", "--optimizer=sgd,lion", *words, **options)


def weights(*values):
    header = {"w": {"dtype": "F32", "shape": [len(values)], "data_offsets": [0, 4 * len(values)]}}
    return safetensors(header, struct.pack(f"<{len(values)}f", *values))


def test_each_kind_of_case_gives_its_bits_again(program):
    plan = program.write("plan.json", {"cases": PLAN})
    report = program.report("run", plan, "--seed=7", "--threads=2")
    verdicts, text = reproduce(program, "report.json", "--threads=1", "--simd=portable")
    assert verdicts == {case["id"]: "same" for case in report["cases"]}
    assert "the bits are the same in 9 of 9 cases" in text
    again = program.read_report("again.json")
    assert [case["digest"] for case in again["cases"]] == [c["digest"] for c in report["cases"]]
    differences = again["context"]["reproduce"]["differences"]
    assert {"name": "threads", "before": "2", "after": "1"} in differences
    assert ["threads", "2", "1"] in [line.split() for line in text.splitlines()]
    assert program.run("reproduce", "again.json", "--filter=/optim/").stdout.count("\nsame ") == 1


@pytest.mark.parametrize(
    "command",
    [
        ("tune", "batch", "--data=synthetic", "--widths=20-9-3", "--max-batch=16"),
        ("tune", "kernel", "--model=3x300", "--rounds=1", "--pairs=10", *BRIEF),
        ("tune", "comm", "--bytes=1K", "--op=broadcast", "--rounds=1", "--pairs=10", *BRIEF),
    ],
)
def test_a_tuner_repeats_its_check_and_writes_no_profile(program, command):
    program.run(*command, "--out=report.json")
    before = program.contents()
    assert "same in 1 of 1 case" in program.run("reproduce", "report.json").stdout
    assert program.contents() == before


@pytest.mark.parametrize(
    ("name", "cases"),
    [
        ("report", 4),
        ("baseline", 4),
        ("report_of_sweep", 4),
        ("report_of_tuner", 1),
        ("report_of_accept", 1),
    ],
)
def test_released_files_reproduce(program, name, cases):
    verdicts, text = reproduce(program, RELEASED / f"{name}.json")
    assert list(verdicts.values()) == ["same"] * cases
    assert "e96bcc1" in text


def test_a_case_of_verify_reproduces_on_another_device(program):
    report = small_report(program)
    for case in report["cases"]:
        case["id"] = "verify/alone0/" + case["id"]
        case["params"]["simd"] = "no such set"
    verdicts, text = reproduce(program, program.write("v.json", report), "--device=emulated")
    assert list(verdicts.values()) == ["same"] * 2
    assert ["device", "cpu", "emulated"] in [line.split() for line in text.splitlines()]


def test_other_bits_fail(program):
    report = small_report(program)
    first, second = (case["id"] for case in report["cases"])
    name = edited(program, report, lambda r: r["cases"][0].update(digest="0" * 16))
    verdicts, text = reproduce(program, name, code=1)
    assert verdicts == {first: "different", second: "same"}
    assert "Not reproduced: the bits are the same in 1 of 2 cases" in text
    assert "not every case had the bits of" in program.run("export", "again.json").stdout
    assert reproduce(program, name, "--filter=lion")[0] == {second: "same"}
    assert program.run("reproduce", name, "--list").stdout.split() == [first, second]
    assert "matches no case" in program.refusal("reproduce", name, "--filter=adam")

    name = edited(program, report, lambda r: r["context"].update(seed="1"))
    assert set(reproduce(program, name, code=1)[0].values()) == {"different"}
    assert "made with the seed 1" in program.refusal("reproduce", name, "--seed=0")
    faulty = reproduce(program, "report.json", "--plant-fault=0", code=1)[0]
    assert set(faulty.values()) == {"wrong"}


def test_a_planted_fault_is_not_planted_again(program):
    small_report(program, "--plant-fault=0", code=1)
    verdicts, text = reproduce(program, "report.json", code=1)
    assert set(verdicts.values()) == {"different"}
    assert "right here, but was wrong in the file" in text
    assert "--plant-fault" in text


def test_cases_without_bits_never_pass_alone(program):
    unchecked = small_report(program, "-c0")
    assert "ran with -c 0" in program.refusal("reproduce", "report.json")
    report = small_report(program)
    report["cases"][0] = unchecked["cases"][0]
    verdicts, text = reproduce(program, program.write("mixed.json", report))
    assert sorted(verdicts.values()) == ["not compared", "same"]
    assert "no bits to compare for 1 other case" in text

    report["cases"][1].update(status="skipped", details={"stopped": True})
    name = program.write("stopped.json", report)
    assert "reproduce its checkpoint" in program.refusal("reproduce", name, "--filter=lion")
    assert "no cases" in program.refusal("reproduce", program.write(name, {**report, "cases": []}))


def test_models_are_found_by_their_content(program):
    home = {"HOME": str(program.folder)}
    program.write("a.safetensors", weights(1, 2, 3))
    program.write("b.safetensors", weights(4, 5, 6))
    models = (f"--model={program.folder}/a.safetensors", "--model=b.safetensors")
    report = program.report("optim", *models, env=home)
    assert report["cases"][0]["params"]["model"] == "~/a.safetensors"
    program.run("reproduce", "report.json", env=home)

    # A relative path is also looked for beside the report.
    (program.folder / "sent").mkdir()
    for name in ("report.json", "b.safetensors"):
        shutil.move(program.folder / name, program.folder / "sent")
    program.run("reproduce", "sent/report.json", env=home)

    shutil.move(program.folder / "a.safetensors", program.folder / "y.safetensors")
    shutil.copy(program.folder / "sent/b.safetensors", program.folder / "x.safetensors")
    program.write("sent/b.safetensors", weights(4, 5, 7))
    words = ("reproduce", "sent/report.json")
    error = program.refusal(*words, env=home)
    assert "~/a.safetensors is needed; say with --model" in error
    assert "sent/b.safetensors has other content" in error
    moved = ("--model=x.safetensors", "--model=y.safetensors")
    assert "same in 2 of 2" in program.run(*words, *moved, env=home).stdout
    program.write("z.safetensors", weights(1, 2))
    assert "z.safetensors has other" in program.refusal(*words, *moved, "--model=z.safetensors")
    assert "overwrite the input" in program.refusal(*words, *moved, "--out=x.safetensors")

    # A released report has a model's time in place of its digest.
    for case in report["cases"]:
        case["params"]["model_modified"] = case["params"].pop("model_digest")
    words = ("reproduce", program.write("old.json", report), "--filter=a.safe")
    assert "only their shapes" in program.run(*words, "--model=y.safetensors").stdout
    program.run(*words, "--model=x.safetensors", code=1)


def test_data_and_gradients_are_found_by_their_content(program):
    (program.folder / "grads").mkdir()
    program.write("grads/step0_worker0.safetensors", gradient_file(w=[1, 3, -2, -6]))
    cases = [
        {"command": "train", "data": data_set(program), "widths": "6-4-3", "steps": 3},
        {"command": "step", "grads": "grads", "codec": "sign"},
    ]
    program.report("run", program.write("plan.json", {"cases": cases}))
    shutil.move(program.folder / "data", program.folder / "d")
    shutil.move(program.folder / "grads", program.folder / "g")
    error = program.refusal("reproduce", "report.json")
    assert "the data set data is needed" in error
    assert "the folder of gradients grads is needed" in error
    words = ("reproduce", "report.json", "--data", "d", "--model", "g")
    assert "same in 2 of 2" in program.run(*words).stdout
    program.run("reproduce", "report.json", "--filter=^step", "--data=g")

    labels = program.folder / "d" / NAMES[1]
    labels.write_bytes(labels.read_bytes()[:-1] + b"\1")
    program.write("g/step0_worker0.safetensors", gradient_file(w=[1, 3, -2, -7]))
    error = program.refusal(*words)
    assert "--data: d has other content" in error
    assert "--model: g has other content" in error


def test_a_file_is_only_data(program):
    program.require_hdf5()
    (program.folder / "scratch").mkdir()
    report = program.report("checkpoint", "--model=3x300", "--op=write", "--dir=scratch")
    report["cases"] += program.trained(*SMALL_TRAINING, "--steps=2")
    (program.folder / "scratch").rmdir()
    outputs = ("out", "trace", "checkpoint_dir", "save_weights", "profile", "launcher", "flags")
    report["context"]["command"] = ["touch", "ran", "--out=written"]
    report["context"]["machine"]["cpu"] = "\x1b[2J\x9b"
    for case in report["cases"]:
        case["id"] += "\x1b]0;title\x07\nsame"
        case["params"].update(dict.fromkeys((*outputs, "\x1b[1m"), "touch written"))
        case["params"].update(transport="nccl", device="gpu", threads=10**9)
    name = program.write("report.json", report)
    before = program.contents()
    done = program.run("reproduce", name)
    assert program.contents() == before
    assert "knows no parameter 'save_weights'" in done.stdout
    assert (done.stdout + done.stderr).replace("\n", "").isprintable()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"optimizer": "muon\x1b"}, "later release"),
        ({"lr": [1]}, "params: lr"),
        ({"model": "1000x10000000000"}, "is too large"),
        ({"model": "/dev/zero"}, "neither a file nor a folder"),
    ],
)
def test_a_case_that_cannot_run_is_refused_before_any_runs(program, change, message):
    report = json.loads((RELEASED / "report.json").read_text())
    report["cases"].reverse()
    report["cases"][-1]["params"].update(change)
    error = program.refusal("reproduce", program.write("report.json", report))
    assert message in error
    assert error.strip().isprintable()


def test_other_files_are_refused(program):
    report = json.loads((RELEASED / "report.json").read_text())
    later = edited(program, report, lambda r: r.update(schema="fusedstep-report/2"))
    assert "newer release" in program.refusal("reproduce", later)
    assert "overwrite the input" in program.refusal(
        "reproduce", program.write("r.json", report), "--out=r.json"
    )
    for name in ("plan.json", "history.json", "trace.jsonl", "optimizer.bin", "absent.json"):
        assert name in program.refusal("reproduce", RELEASED / name)
    assert "holds no checkpoint" in program.refusal("reproduce", ".")


def test_the_outcome_of_a_replay_needs_its_case(program):
    case = {"optimizer": {"name": "sgd"}, "params": [[0, 0]], "steps": [{"grads": [[[1, 3]]]}]}
    program.run("replay", program.write("case.json", case), "--out=outcome.json")
    assert "--data" in program.refusal("reproduce", "outcome.json")
    assert "fusedstep replay" in program.refusal("reproduce", "case.json")
    program.run("reproduce", "outcome.json", "--data=case.json")
    other = program.write("other.json", {**case, "params": [[0, 1]]})
    program.run("reproduce", "outcome.json", f"--data={other}", code=1)


def test_an_id_that_contradicts_its_params_is_refused(program):
    report = small_report(program)
    other = report["cases"][0]["id"].replace("=sgd", "=lamb")
    name = edited(program, report, lambda r: r["cases"][0].update(id=other))
    assert "optimizer=sgd, which its id" in program.run("reproduce", name, code=2).stderr
