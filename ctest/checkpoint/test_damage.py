"""Files that are not as they were written, and disks that are full."""

import os
import shutil

import pytest
from conftest import ROOT, strict_json
from saving import SAVED, SIGN, SMALL, content, digest, flip_byte, flip_value, saved_files

WORDS = (*SMALL, *SIGN, "--steps=12")
NEWEST = "saved/step_00000012.h5"

HARMS = {
    "a flipped value": flip_value,
    "a flipped record": lambda path: flip_byte(path, 60),
    "a flipped record of a dataset": lambda path: flip_byte(
        path, path.read_bytes().rindex(b"OHDR") + 9
    ),
    "truncated": lambda path: path.write_bytes(path.read_bytes()[:-1]),
    "halved": lambda path: path.write_bytes(path.read_bytes()[: path.stat().st_size // 2]),
    "empty": lambda path: path.write_bytes(b""),
    "text": lambda path: path.write_text("not HDF5\n" * 999),
    "a flipped history": lambda path: flip_byte(path.with_suffix(".history"), 200),
    "another step's history": lambda path: shutil.copy(
        path.with_name("step_00000010.history"), path.with_suffix(".history")
    ),
    "another step's": lambda path: path.write_bytes(path.with_stem("step_00000010").read_bytes()),
}


@pytest.mark.parametrize("harm", HARMS)
def test_a_damaged_checkpoint_is_passed_over_with_a_warning(program, harm):
    unbroken = digest(program, *WORDS, *SAVED, "--checkpoint-every=5")
    whole = content(program)
    HARMS[harm](program.folder / NEWEST)
    program.run("inspect", "saved", code=1)
    done = program.run("train", *WORDS, *SAVED, "--resume")
    assert f"warning: {NEWEST} is damaged" in done.stderr
    assert "falling back to step 10" in done.stderr
    assert "HDF5-DIAG" not in done.stderr
    assert "closing library" not in done.stderr
    assert unbroken in done.stdout
    assert content(program) == whole


def test_it_stops_if_all_are_damaged(program):
    program.trained(*WORDS, *SAVED, "--checkpoint-every=5")
    for name in saved_files(program):
        HARMS["a flipped value"](program.folder / "saved" / name)
    before = content(program)
    done = program.run("train", *WORDS, *SAVED, "--resume", code=2)
    assert "every checkpoint in saved is damaged" in done.stderr
    assert content(program) == before


def test_what_is_no_file_is_no_checkpoint(program):
    unbroken = digest(program, *WORDS, *SAVED)
    os.mkfifo(program.folder / "saved/step_00000013.h5")
    (program.folder / "saved/step_00000014.h5").mkdir()
    done = program.run("train", *WORDS, *SAVED, "--resume")
    assert unbroken in done.stdout
    assert "damaged" not in done.stderr


@pytest.mark.parametrize(
    ("first", "then", "folder"),
    [("--per-rank", "--no-per-rank", ""), ("--keep=2", "--per-rank", "ckpt_0/")],
)
def test_a_damaged_checkpoint_goes_when_another_layout_replaces_it(program, first, then, folder):
    program.trained(*WORDS, *SAVED, "--checkpoint-every=5", first)
    (newest,) = (program.folder / "saved").glob("**/step_00000012.h5")
    HARMS["halved"](newest)
    program.trained(*WORDS, *SAVED, "--resume", then)
    assert [name for name in saved_files(program) if "12" in name] == [f"{folder}step_00000012.h5"]


def test_inspect_names_what_is_missing_or_misplaced(program):
    saved = program.folder / "saved"
    shutil.copytree(ROOT / "ctest/checkpoint/version_1/per_rank", saved)
    program.run("inspect", "saved")
    program.run("inspect", "saved/ckpt_0")
    (saved / "ckpt_1/step_00000007.h5").rename(saved / "ckpt_1/step_00000008.h5")
    text = program.run("inspect", "saved", code=1).stdout
    assert "needs saved/ckpt_1/step_00000007.h5" in text
    assert "step_00000008.h5 is not where it was written" in text


def test_inspect_sees_a_ranks_file_in_place_of_a_shared_one(program):
    shutil.copytree(ROOT / "ctest/checkpoint/version_1/per_rank/ckpt_0", program.folder / "saved")
    assert "it belongs in saved/ckpt_0" in program.run("inspect", "saved", code=1).stdout


def test_inspect_describes_and_checks(program):
    program.trained(*WORDS, *SAVED, "--checkpoint-every=5")
    text = program.run("inspect", NEWEST).stdout
    assert "weights/fc1.weight" in text
    assert text.endswith("step 12, whole\n")
    found = strict_json(program.run("inspect", NEWEST, "--json").stdout)
    assert (found["step"], found["settings"]["codec"]) == (12, "sign")

    HARMS["a flipped value"](program.folder / NEWEST)
    assert "DAMAGED" in program.run("inspect", NEWEST, code=1).stdout
    lines = program.run("inspect", "saved", code=1).stdout.splitlines()
    assert [line.endswith("whole") for line in lines if line.startswith("saved/")] == [True, False]
    HARMS["halved"](program.folder / NEWEST)
    assert f"{NEWEST} is damaged" in program.refusal("inspect", NEWEST)
    assert "No such file" in program.refusal("inspect", "absent.h5")
    assert "holds no checkpoint" in program.refusal("inspect", ".")


def test_a_full_disk_fails_the_job_and_costs_no_checkpoint(program):
    (program.folder / "saved").mkdir()
    mount = "mount -t tmpfs -o size=300k none saved"
    private = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    if program.launch([*private, mount]).returncode != 0:
        pytest.skip("a small disk cannot be mounted here")
    # One checkpoint fits, and a second beside it does not.
    script = f"""{mount} || exit 9
        "$0" "$@"; echo "exit $?"; ls -A saved
        mount -o remount,size=9m saved && "$0" "$@" """
    words = ("train", *WORDS, *SAVED, "--checkpoint-every=5", "--keep=1", "--resume")
    done = program.launch([*private, script, program.path, *words])
    assert "cannot save step 10 in saved" in done.stdout
    assert "No space left on device" in done.stdout
    assert "exit 4\n.lock\nstep_00000005.h5\n" in done.stdout
    assert "resumed from saved/step_00000005.h5" in done.stderr
    assert digest(program, *WORDS) in done.stdout
