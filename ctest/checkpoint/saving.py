"""Helpers for the tests of checkpoints."""

import contextlib
import os
import signal
import struct
import subprocess
import time
from pathlib import Path

import pytest
from conftest import SMALL_TRAINING, on_ranks

SAVED = ("--checkpoint-dir", "saved")
SMALL = (*SMALL_TRAINING, "--workers=4")
# The checkpoints of this model are packed.
MANY = ("--model=2001x130", "--workers=4")
SIGN = ("--codec=sign", "--exact-below=99", "--exact-steps=2")
MODES = {
    "exact": ("--codec=exact",),
    "sign": SIGN,
    "async": (*SIGN, "--async"),
    "int8_state": ("--state=int8", "--codec=int8"),
}


def digest(program, *words, **options):
    (only,) = program.trained_digests(*words, **options)
    return only


def saved_files(program, folder="saved"):
    root = program.folder / folder
    return sorted(str(path.relative_to(root)) for path in root.glob("**/step_*.h5"))


def content(program):
    return {name: (program.folder / "saved" / name).read_bytes() for name in saved_files(program)}


def forget_after(program, step):
    """Leaves the folder as it was when that step had been saved."""
    for path in (program.folder / "saved").glob("**/step_*"):
        if int(path.stem[5:]) > step:
            path.unlink()


def opened(path, mode="r"):
    return pytest.importorskip("h5py").File(path, mode)


def checksum_of(array):
    """Returns the checksum of a numpy array, by the formula in the manual."""
    data = array.tobytes() + bytes(-array.nbytes % 4)
    terms = (
        (word ^ i * 0x9E3779B1 % 2**32) * ((i * 0x85EBCA76 + 1) % 2**32)
        for i, (word,) in enumerate(struct.iter_unpack("<I", data), 1)
    )
    return sum(terms) % 2**64


def flip_value(path):
    with opened(path) as file:
        at = file["weights/fc1.weight"].id.get_offset()
    flip_byte(path, at + 5)


def flip_byte(path, at):
    data = bytearray(path.read_bytes())
    data[at] ^= 0x10
    path.write_bytes(data)


class Job:
    """A training in the background, in a session of its own."""

    def __init__(self, program, *words, ranks=None):
        self.program = program
        self.log = program.folder / "job.log"
        with self.log.open("w") as log:
            self.launcher = subprocess.Popen(
                on_ranks([program.path, "train", *words], ranks),
                cwd=program.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.send(signal.SIGKILL, self.ranks())
        self.launcher.wait(60)

    def ranks(self):
        """Returns the processes of this job that run the program on this machine."""
        found = []
        for entry in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                words = (entry / "cmdline").read_text(errors="replace").split("\0")
                if os.getsid(int(entry.name)) == self.launcher.pid and "train" in words[:2]:
                    found.append(int(entry.name))
        return sorted(found)

    def send(self, number, processes):
        for process in processes:
            with contextlib.suppress(ProcessLookupError):
                os.kill(process, number)

    def newest_step(self):
        names = (self.program.folder / "saved").glob("step_*.h5")
        own = (self.program.folder / "saved/ckpt_0").glob("step_*.h5")
        return max((int(path.stem[5:]) for path in (*names, *own)), default=-1)

    def await_step(self, step):
        deadline = time.monotonic() + 120
        while self.newest_step() < step:
            assert self.launcher.poll() is None, self.log.read_text()
            assert time.monotonic() < deadline
            time.sleep(0.001)
