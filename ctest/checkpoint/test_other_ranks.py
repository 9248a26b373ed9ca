"""Checkpoints that change hands between jobs of different sizes."""

import shutil
import signal

import pytest
from conftest import RANK, SMALL_TRAINING
from saving import MANY, MODES, SAVED, SMALL, Job, content, digest, flip_byte, saved_files

WORDS = (*SMALL, *MODES["async"], "--schedule-steps=12")
PLAIN_AND_PACKED = pytest.mark.parametrize(
    "words", [WORDS, (*MANY, *MODES["async"], "--schedule-steps=12")], ids=["plain", "packed"]
)
EACH = (*SAVED, "--per-rank", "--resume")
SHARED = (*SAVED, "--no-per-rank", "--resume")


@pytest.mark.parametrize("model", ["3x300001", "2001x130"])
def test_the_file_does_not_depend_on_the_ranks(program, model):
    words = (f"--model={model}", "--workers=3", *MODES["async"], "--steps=4", *SAVED)
    files = []
    for ranks in (None, 2, 4):
        program.trained(*words, ranks=ranks)
        files.append(content(program))
        shutil.rmtree(program.folder / "saved")
    assert len(files[0]) == 1
    assert files[0] == files[1] == files[2]


@PLAIN_AND_PACKED
def test_ranks_and_layout_may_change_with_every_job(program, words):
    for steps, ranks, layout in ((3, 4, EACH), (6, 3, EACH), (9, 2, SHARED)):
        program.trained(*words, f"--steps={steps}", *layout, ranks=ranks)
    assert digest(program, *words, *EACH) == digest(program, *words, "--steps=12")
    assert saved_files(program) == ["ckpt_0/step_00000012.h5", "step_00000009.h5"]


def test_a_checkpoint_of_more_workers_than_the_default_resumes_without_the_flag(program):
    words = (*SMALL_TRAINING, "--schedule-steps=4", *SAVED, "--resume")
    assert "--workers" in program.run("train", *words, ranks=5, code=2).stderr
    program.trained(*words, "--workers=5", "--steps=2")
    unbroken = digest(program, *SMALL_TRAINING, "--workers=5", "--steps=4", "--save-weights=one")
    assert digest(program, *SAVED, "--resume", "--save-weights=five", ranks=5) == unbroken
    assert (program.folder / "five").read_bytes() == (program.folder / "one").read_bytes()


def test_ranks_that_differ_in_the_layout_are_refused(program):
    layout = f'$([ "{RANK}" = 0 ] && echo plain || echo packed)'
    script = f'exec "$0" train "$@" --checkpoint-layout={layout}'
    done = program.launch(["/bin/sh", "-c", script, program.path, *WORDS, *SAVED], ranks=2)
    assert done.returncode == 2
    assert "layout plain" in done.stderr
    assert "layout packed" in done.stderr
    assert not (program.folder / "saved").exists()


def on_own_disks(program, ranks, *words):
    """Runs a training in which each rank has a folder that the others do not look into."""
    script = f'mkdir -p node{RANK} && cd node{RANK} && exec "$0" train "$@"'
    return program.launch(["/bin/sh", "-c", script, program.path, *words], ranks=ranks)


@PLAIN_AND_PACKED
def test_folders_that_only_one_rank_sees(program, words):
    assert "folder for each rank" in on_own_disks(program, 2, *words, "--steps=1", *SAVED).stdout
    assert on_own_disks(program, 3, *words, "--steps=5", *EACH).returncode == 0
    fewer = on_own_disks(program, 2, *words, *EACH)
    assert fewer.returncode == 2
    assert "no rank can read the folder saved/ckpt_2" in fewer.stderr
    more = on_own_disks(program, 4, *SAVED, "--resume")
    assert "after step 5" in more.stderr
    assert "no history" not in more.stderr
    assert digest(program, *words, "--steps=12") in more.stdout


@pytest.mark.parametrize("harm", ["flipped", "missing", "foreign", "staged"])
def test_one_part_of_a_checkpoint_is_harmed(program, harm):
    words = (*WORDS, "--steps=12", *EACH, "--checkpoint-every=10")
    unbroken = digest(program, *words, ranks=2)
    part = program.folder / "saved/ckpt_1/step_00000012.h5"
    if harm == "flipped":
        flip_byte(part, part.stat().st_size // 2)
    elif harm == "missing":
        part.unlink()
    elif harm == "foreign":
        program.trained(*WORDS, "--seed=1", "--per-rank", "--checkpoint-dir=other", ranks=2)
        shutil.copy(program.folder / "other/ckpt_1" / part.name, part)
    else:  # A kill between two ranks' renames leaves the file under this name.
        part.rename(f"{part}.staged")
    program.run("inspect", "saved", code=0 if harm == "staged" else 1)
    done = program.run("train", *words, ranks=3)
    assert ("ckpt_1/step_00000012.h5 is" in done.stderr) == (harm != "staged")
    assert f"after step {12 if harm == 'staged' else 10}" in done.stderr
    assert unbroken in done.stdout


@pytest.mark.parametrize(("rank", "number"), [(0, signal.SIGTERM), (2, signal.SIGUSR1)])
def test_a_signal_to_one_rank_has_all_save_at_one_step(program, rank, number):
    words = (*SMALL, *MODES["async"], "--schedule=constant")
    with Job(program, *words, *EACH, "--steps=100000000", "--checkpoint-every=20", ranks=3) as job:
        job.await_step(20)
        job.send(number, [job.ranks()[rank]])
        assert job.launcher.wait(60) == 75
    step = job.newest_step()
    assert {f"ckpt_{part}/step_{step:08}.h5" for part in range(3)} <= set(saved_files(program))
    more = f"--steps={step + 5}"
    assert digest(program, *words, more, *EACH, ranks=2) == digest(program, *words, more)


def test_the_benchmark_runs_on_ranks(program):
    for layout in ((), ("--per-rank",)):
        cases = program.report("checkpoint", "--model=3x70001", *layout, ranks=2)["cases"]
        assert [case["status"] for case in cases] == ["ok", "ok"]
