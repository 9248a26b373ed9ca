"""What a folder holds after a training has diverged, or a signal has ended a job."""

import math
import os
import signal
import stat
import subprocess
import time

import pytest
from saving import SAVED, SMALL, Job, content, saved_files

WILD = ("--data=synthetic", "--widths=16-8-4", "--codec=exact", "--optimizer=sgd", "--lr=100")


@pytest.mark.parametrize("mode", [(), ("--no-guard",), ("--async",)])
def test_a_diverged_training_keeps_its_last_sound_checkpoint(program, mode):
    words = (*WILD, *mode, "--steps=200")
    (unsaved,) = program.trained(*words, code=4)
    # A step has the loss of the weights before it.
    last_sound = unsaved["details"]["curves"]["loss"].index(None) - 1
    saving = (*SAVED, "--resume", "--checkpoint-every=1", "--keep=1")
    for _launch in range(2):
        (case,) = program.trained(*words, *saving, code=4)
        assert saved_files(program) == [f"step_{last_sound:08}.h5"]
        assert case["reason"].endswith(f"saved/{saved_files(program)[0]}")
    (start,) = program.trained(*WILD, *mode, "--schedule-steps=200", "--steps=3", code=4)
    assert start["details"]["curves"]["loss"] == case["details"]["curves"]["loss"][:3]
    with pytest.importorskip("h5py").File(
        program.folder / "saved" / saved_files(program)[0]
    ) as file:
        assert all(math.isfinite(abs(tensor[...]).max()) for tensor in file["weights"].values())


def test_later_checkpoints_are_as_private_as_the_last(program):
    words = (*SMALL, "--schedule=constant", *SAVED, "--resume")
    program.trained(*words, "--steps=1", umask=0o022)
    first = program.folder / "saved/step_00000001.h5"
    assert stat.S_IMODE(first.stat().st_mode) == 0o644
    first.chmod(0o600)
    program.trained(*words, "--steps=2", umask=0o022)
    later = (program.folder / "saved").glob("step_00000002.*")
    assert [stat.S_IMODE(path.stat().st_mode) for path in later] == [0o600] * 2


@pytest.mark.parametrize("flag", ["--out", "--trace"])
def test_no_output_may_take_a_checkpoints_name(program, flag):
    (program.folder / "saved").mkdir()
    words = ("train", *SMALL, "--steps=2", *SAVED, flag, "./saved/step_00000002.h5")
    assert "a name that the checkpoints use" in program.refusal(*words)


def freeze_when(process, folder, pattern):
    """Stops the process at a moment when such a file exists, and leaves it stopped."""
    deadline = time.monotonic() + 120
    while True:
        assert process.poll() is None
        assert time.monotonic() < deadline
        process.send_signal(signal.SIGSTOP)
        os.waitpid(process.pid, os.WUNTRACED)
        if any(folder.glob(pattern)):
            return
        process.send_signal(signal.SIGCONT)
        time.sleep(0.001)


def end_by(process, number):
    process.send_signal(number)
    process.send_signal(signal.SIGCONT)
    assert process.wait(60) == -number


def test_a_fatal_signal_in_a_save_leaves_only_whole_checkpoints(program):
    words = ("--model=2x200000", "--steps=1000000", "-c0", *SAVED, "--checkpoint-every=1")
    with Job(program, *words) as job:
        job.await_step(1)
        freeze_when(job.launcher, program.folder, "saved/.writing/*.tmp")
        end_by(job.launcher, signal.SIGALRM)
    assert not (program.folder / "saved/.writing").exists()
    assert content(program)
    program.run("inspect", "saved")


@pytest.mark.parametrize("operation", ["write", "read"])
def test_the_benchmark_leaves_nothing_after_a_signal(program, operation):
    words = ("checkpoint", "--model=2x200000", "--op", operation, "--samples=10000", "--dir=.")
    with subprocess.Popen([program.path, *words], cwd=program.folder) as process:
        try:
            freeze_when(process, program.folder, "*/plain0")
            end_by(process, signal.SIGTERM)
        finally:
            process.kill()
    assert not list(program.folder.iterdir())
