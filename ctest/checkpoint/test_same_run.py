"""A resumed training is the run that was saved: its inputs, its report and its trace."""

import json
import os
import shutil
import struct

import pytest
from conftest import RELEASED, metrics_of, planted_clock, safetensors
from saving import SAVED, SIGN, SMALL, content, digest, forget_after

RESUMED = (*SAVED, "--resume")
# An epoch has four steps.
SHORT_EPOCHS = ("--data=synthetic", "--widths=9-5", "--batch=2048")


def timeless(case):
    curves = {**case["details"]["curves"], "step_time": None}
    names = ("accuracy", "loss", "skipped_steps", "encoded_bytes", "bytes_share")
    figures = [metrics_of(case)[name] for name in names]
    return case["id"], case["digest"], curves, case["details"]["test_curves"], figures


@pytest.mark.parametrize(
    ("words", "step"),
    [
        ((), 8),
        (("--async", "--per-rank", "--epochs=3"), 4),
        (("--dtype=f16", "--dynamic-scale", "--grad-scale=1e6", "--steps=14"), 12),
        # Three steps share a point of the curves, and the checkpoint falls within one.
        (("--batch=1", "--steps=4001", "--checkpoint-every=1000"), 1000),
    ],
)
def test_the_report_is_that_of_an_unbroken_run(program, words, step):
    task = SHORT_EPOCHS[:2] if "--batch=1" in words else SHORT_EPOCHS
    words = (*task, *words, *RESUMED, "--keep=0")
    (unbroken,) = program.trained(*words)
    forget_after(program, step)
    (resumed,) = program.trained(*words)
    assert resumed["details"]["resumed_step"] == step
    assert timeless(resumed) == timeless(unbroken)
    (again,) = program.trained(*words)
    assert timeless(again) == timeless(unbroken)
    assert again["samples"] == resumed["samples"]
    assert [one["first_step"] for one in again["details"]["earlier_launches"]] == [1, step + 1]


def test_earlier_times_are_kept_with_their_warnings(program):
    words = (*SMALL, "--schedule=constant", "--device=cpu", "--timeout=0", *RESUMED)
    program.trained(*words, "--steps=2", env=planted_clock({"optim::update": 2000}))
    assert "profiler" in program.read_report()["context"]["warnings"]
    for steps in (3, 4):
        done = program.run("train", *words, f"--steps={steps}", "--out=report.json")
    report = program.read_report()
    assert report["context"]["warnings"]["profiler"].count("in an earlier launch") == 1
    assert "not to be trusted" in done.stdout
    (case,) = report["cases"]
    assert case["samples"] == pytest.approx([2000, 2000, 0, 0], abs=20)
    figures = [metrics_of(case)[name] for name in ("total_time", "update_time")]
    assert figures == pytest.approx([4000, 1000], rel=0.01)
    assert case["details"]["test_curves"]["step"] == [2, 3, 4]


def test_a_checkpoint_without_its_history_goes_on_and_says_so(program):
    unbroken = digest(program, *SHORT_EPOCHS, *SAVED)
    forget_after(program, 16)
    (program.folder / "saved/step_00000016.history").unlink()
    done = program.run("train", *SHORT_EPOCHS, *RESUMED, "--out=report.json")
    assert "no history file" in done.stderr
    (case,) = program.read_report()["cases"]
    assert (case["digest"], case["details"]["curves"]["step"]) == (unbroken, [17, 18, 19, 20])


def test_histories_go_with_their_checkpoints(program):
    (program.folder / "saved").mkdir()
    program.write("saved/step_00000099.history", "of a job that was killed while it saved")
    program.trained(*SHORT_EPOCHS, *SAVED, "--keep=1")
    names = sorted(path.name for path in (program.folder / "saved").iterdir())
    assert names == [".lock", "step_00000020.h5", "step_00000020.history"]


def model_file(program, name, value):
    header = {"w": {"dtype": "F32", "shape": [40], "data_offsets": [0, 160]}}
    return program.write(name, safetensors(header, struct.pack("<40f", *[1] * 39, value)))


def test_a_model_is_known_by_its_weights(program):
    words = ("--schedule-steps=6", "--trace=trace")
    model = model_file(program, "a.safetensors", 2)
    unbroken = digest(program, "--model", model, *words)
    program.trained("--model", model, *words, "--steps=3", *SAVED)
    before = content(program)

    stat = (program.folder / model).stat()
    model_file(program, model, 3)
    os.utime(program.folder / model, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    for other in (model, program.write("shapes.json", {"w": [40]})):
        done = program.run("train", "--model", other, *words, *RESUMED, code=2)
        assert "the model's first weights were" in done.stderr
    assert content(program) == before

    moved = model_file(program, "b.safetensors", 2)
    assert digest(program, "--model", moved, *words, *RESUMED) == unbroken


def test_steps_beyond_the_cosine_are_refused(program):
    program.trained(*SHORT_EPOCHS, "--epochs=1", *SAVED, "--trace=trace")
    before = program.contents()
    for words in (("--epochs=2", *RESUMED), ("--steps=5", "--schedule-steps=4")):
        done = program.run("train", *SHORT_EPOCHS, *words, "--trace=trace", code=2)
        assert "rate is 0 after step 4" in done.stderr
    assert program.contents() == before


TRACED = (*SMALL, *SIGN, "--schedule-steps=12", "--trace=trace")


def lines_of(program, name="trace"):
    return (program.folder / name).read_text().splitlines()


def assert_trace_is_refused(program, cause):
    before = program.contents()
    assert cause in program.run("train", *TRACED, *RESUMED, code=2).stderr
    assert program.contents() == before


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        ("--seed=3", "its seed is 3"),
        # The first two steps are exact, so these weights are the checkpoint's.
        ("--codec=int8", "its codec is int8"),
        ("--weight-decay=0.5", "its weights after step 2 are not the checkpoint's"),
    ],
)
def test_another_trainings_trace_is_refused(program, other, cause):
    program.trained(*TRACED, "--steps=2", *SAVED)
    name = other.split("=")[0]
    program.trained(*[word for word in TRACED if not word.startswith(name)], other)
    assert_trace_is_refused(program, cause)


def test_a_damaged_trace_is_refused(program):
    program.trained(*TRACED, *SAVED, "--checkpoint-every=7")
    forget_after(program, 7)
    whole = lines_of(program)
    for lines, cause in [
        ([*whole[:3], "#" + whole[3][1:], *whole[4:]], "line 4"),
        ([*whole[:11], "#" + whole[11][1:], *whole[12:]], "line 12"),
        ([*whole[:3], *whole[4:]], "step 3 follows step 1"),
        (whole[:5], "has the steps 0 to 3, but the checkpoint is of step 7"),
        ([whole[0], *whole[10:]], "has the steps 9 to 12"),
    ]:
        program.write("trace", "\n".join(lines) + "\n")
        assert_trace_is_refused(program, cause)


def test_a_trace_that_a_kill_has_cut_is_completed(program):
    program.trained(*TRACED, *SAVED, "--checkpoint-every=7")
    whole = lines_of(program)
    for cut in ("\n".join(whole[:11])[:-20], "\n".join(whole[:9]), "\n".join(whole[:8])):
        forget_after(program, 7)
        program.write("trace", cut)
        program.trained(*TRACED, *RESUMED)
        assert lines_of(program) == whole


def test_an_asynchronous_trace_goes_on_after_each_launch(program):
    unbroken = digest(program, *TRACED, "--async")
    whole = lines_of(program)
    for steps in (4, 9, 12, 12):
        assert digest(program, *TRACED, "--async", f"--steps={steps}", *RESUMED)
    assert lines_of(program)[1:] == whole[1:]
    assert program.read_report()["cases"][0]["digest"] == unbroken


def test_a_released_trace_goes_on_with_its_checkpoint(program):
    shutil.copytree(RELEASED / "checkpoint", program.folder / "saved")
    shutil.copy(RELEASED / "trace.jsonl", program.folder / "trace")
    words = ("--data=synthetic", "--widths=20-9-3", "--batch=12", "--exact-below=0", "--async")
    program.trained(*words, *RESUMED, "--trace=trace")
    program.trained(*words, "--workers=2", "--steps=6", "--trace=unbroken")
    assert "from step 0 to step 6." in program.run("diff", "trace", "unbroken").stdout


def test_no_file_names_the_home_folder(program):
    model = program.folder / model_file(program, "a.safetensors", 2)
    home = {"HOME": str(program.folder)}
    program.trained("--model", model, "--steps=2", "--trace=trace", *SAVED, env=home)
    assert json.loads(lines_of(program)[0])["settings"]["model"] == "~/a.safetensors"
    for path in (program.folder / "saved").iterdir():
        assert bytes(program.folder) not in path.read_bytes()
