"""The format, as other programs and later builds see it."""

import shutil

import pytest
from conftest import ROOT
from saving import SAVED, SIGN, SMALL, checksum_of, content, digest, opened

TINY = ("--data=synthetic", "--widths=9-8-3", "--batch=5", "--workers=2", "--codec=sign")
VERSION_1 = (*TINY, "--exact-below=9", "--async", "--state=int8", "--dtype=bf16", "--steps=20")


@pytest.mark.parametrize("layout", ["shared", "per_rank"])
def test_version_1_resumes(program, layout):
    shutil.copytree(ROOT / "ctest/checkpoint/version_1" / layout, program.folder / "saved")
    (case,) = program.trained(*VERSION_1, *SAVED, "--resume")
    assert case["details"]["resumed_step"] == 7
    assert case["digest"] == digest(program, *VERSION_1) == "ffe839e21e271c13"


def test_equal_state_gives_an_equal_file(program):
    words = (*SMALL, *SIGN, "--async", "--steps=9", "--checkpoint-every=4", *SAVED, "--resume")
    program.trained(*words)
    first = content(program)
    (program.folder / "saved/step_00000009.h5").unlink()
    program.trained(*words, "--threads=1", "--simd=portable", env={"TZ": "Asia/Tokyo"})
    assert content(program) == first


@pytest.mark.parametrize(("dtype", "error"), [("bf16", 2**-8), ("f16", 2**-11)])
def test_h5py_reads_tensors_by_name(program, dtype, error):
    program.trained(*SMALL, *SIGN, "--steps=3", f"--dtype={dtype}", *SAVED)
    with opened(program.folder / "saved/step_00000003.h5") as file:
        assert file.attrs["format"] == b"fusedstep-checkpoint/1"
        assert file["settings"].attrs["codec"] == b"sign"
        weight = file["optimizer/master/fc1.weight"][...]
        assert weight.shape == file["optimizer/exp_avg/fc1.weight"].shape == (65, 70)
        assert list(file["optimizer/step_counts"]) == [3] * 6
        assert list(file["residuals/first"]) == ["0", "1", "2", "3"]
        assert file["residuals/second/fc1.weight"].shape == (65 * 70,)
        narrow = file["weights/fc1.weight"][...]
    assert 0 < abs(narrow - weight).max() <= error * abs(weight).max()


def test_a_dataset_that_a_tool_has_compressed_resumes(program):
    unbroken = digest(program, *TINY, "--steps=9")
    program.trained(*TINY, "--steps=4", "--schedule-steps=9", *SAVED)
    with opened(program.folder / "saved/step_00000004.h5", "r+") as file:
        values, attributes = file["weights/fc1.weight"][...], dict(file["weights/fc1.weight"].attrs)
        del file["weights/fc1.weight"]
        packed = file.create_dataset("weights/fc1.weight", data=values, compression="gzip")
        packed.attrs.update(attributes)
    assert digest(program, *TINY, "--steps=9", *SAVED, "--resume") == unbroken


def test_the_checksum_is_as_documented(program):
    program.trained(*TINY, "--steps=1", *SAVED)
    with opened(program.folder / "saved/step_00000001.h5") as file:
        dataset = file["weights/fc1.weight"]
        assert checksum_of(dataset[...]) == int(dataset.attrs["checksum"])


def test_awkward_names_stay_apart(program):
    names = ["a/b", "a%2Fb", ".", "größe", "a b", ""]
    model = program.write("model.json", [{"name": name, "shape": [2, 3]} for name in names])
    program.trained("--model", model, "--steps=2", *SAVED)
    with opened(program.folder / "saved/step_00000002.h5") as file:
        assert set(file["weights"]) == {"a%2Fb", "a%252Fb", "%2E", "größe", "a b", "%"}


def test_a_later_version_and_a_foreign_file_are_named(program):
    program.trained(*TINY, "--steps=2", "--checkpoint-every=1", *SAVED)
    with opened(program.folder / "saved/step_00000002.h5", "r+") as file:
        file.attrs.modify("format", b"fusedstep-checkpoint/2")
    done = program.run("train", *TINY, "--steps=3", *SAVED, "--resume", code=2)
    assert "of the format fusedstep-checkpoint/2" in done.stderr
    with opened(program.folder / "other.h5", "w") as file:
        file["x"] = [1]
    assert "no checkpoint of fusedstep" in program.refusal("inspect", "other.h5")
