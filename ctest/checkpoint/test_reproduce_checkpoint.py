"""`reproduce` of checkpoints, on one rank."""

import shutil

import pytest
from conftest import RELEASED
from saving import MODES, SAVED, SMALL, checksum_of, digest, flip_value, opened

FILE = "saved/step_00000004.h5"


@pytest.mark.parametrize(
    "words",
    [
        (*SMALL, *MODES["async"], "--seed=5", "--checkpoint-layout=packed"),
        ("--model=3x300", "--codec=int8", "--dtype=f16", "--per-rank"),
    ],
)
def test_a_checkpoint_reproduces_and_its_folder_stays_as_it_is(program, words):
    final = digest(program, *words, *SAVED, "--steps=4", "--checkpoint-every=3")
    (program.folder / "saved/.lock").unlink()
    before = program.contents()
    text = program.run("reproduce", "saved").stdout
    assert ["same", "-", final, "checkpoint/step=4"] in [line.split() for line in text.splitlines()]
    (earlier,) = program.folder.glob("saved/**/step_00000003.h5")
    assert "same in 1 of 1" in program.run("reproduce", earlier, "--device=emulated").stdout
    assert program.contents() == before
    assert "the bits differ" in program.run("reproduce", "saved", "--plant-fault=0", code=1).stdout


@pytest.mark.parametrize(
    "path", ["weights/fc2.bias", "optimizer/exp_avg/fc1.bias", "residuals/first/3/fc1.weight"]
)
def test_any_array_that_differs_is_named(program, path):
    program.trained(*SMALL, *MODES["sign"], *SAVED, "--steps=4")
    with opened(program.folder / FILE, "r+") as file:
        values = file[path][...]
        values.view("u4")[-1] ^= 1
        file[path][...] = values
        stored = file[path].attrs["checksum"]
        file[path].attrs.modify("checksum", type(stored)(checksum_of(values)))
    assert f"the bits differ in {path}\n" in program.run("reproduce", FILE, code=1).stdout


def test_a_resumed_training_and_its_checkpoint_reproduce(program):
    program.trained(*SMALL, *SAVED, "--steps=10", "--schedule=warmup", "--exact-below=0")
    program.trained(*SAVED, "--resume", "--steps=20")
    program.run("reproduce", "report.json")
    program.run("reproduce", "saved", "--out=again.json")
    program.run("reproduce", "again.json")


def test_a_damaged_checkpoint_is_bad_input(program):
    program.trained(*SMALL, *SAVED, "--steps=4")
    flip_value(program.folder / FILE)
    assert "is damaged: the checksum of weights/fc1" in program.refusal("reproduce", "saved")


def test_a_moved_model_is_asked_for(program):
    program.write("shapes.json", {"w": [3, 5]})
    program.trained("--model=shapes.json", *SAVED, "--steps=4")
    shutil.move(program.folder / "shapes.json", program.folder / "moved.json")
    error = program.refusal("reproduce", "saved")
    assert "shapes.json" in error
    assert "--model" in error
    program.run("reproduce", "saved", "--model=moved.json")
    assert "other.json" in program.refusal(
        "reproduce", "saved", "--model", program.write("other.json", {"w": [3, 6]})
    )


def test_released_checkpoints(program):
    assert "same in 1 of 1" in program.run("reproduce", RELEASED / "checkpoint").stdout
    error = program.refusal("reproduce", RELEASED / "library_checkpoint")
    assert "not written by fusedstep train" in error
