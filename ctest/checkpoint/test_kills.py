"""Kills a training at seeded random moments, FUSEDSTEP_KILLS times in each mode.

With pytest -s, each test prints how many kills came during a save.
"""

import os
import random
import signal
import time

import pytest
from saving import MANY, MODES, SAVED, Job, digest

KILLS = int(os.environ.get("FUSEDSTEP_KILLS", "3"))
WORDS = ("--data=synthetic", "--widths=200-300-5", "--batch=37", "--workers=4", "-c0")
TRAININGS = {mode: (*WORDS, *words) for mode, words in MODES.items()}
TRAININGS["packed"] = (*MANY, *MODES["async"], "-c0")


def was_saving(program):
    folder = program.folder / "saved"
    return any(folder.glob("**/.writing/*")) or any(folder.glob("*/*.staged"))


@pytest.mark.parametrize("mode", TRAININGS)
def test_killed_and_resumed_on_other_ranks_to_the_same_bits(program, mode):
    chance = random.Random(mode)
    words = (*TRAININGS[mode], "--schedule-steps=1000000")
    ranks, step, in_saves = 4, 0, 0
    for kill in range(KILLS):
        layout = ["--per-rank"] * (chance.random() < 0.3)
        saving = (*SAVED, "--resume", f"--checkpoint-every={chance.choice((1, 4))}", *layout)
        with Job(program, *words, "--steps=1000000", *saving, "--keep=1", ranks=ranks) as job:
            job.await_step(step + 1)
            victims = job.ranks()
            time.sleep(chance.uniform(0, 0.1))
            # Every third kill waits for a save, so that it meets a half-written file.
            while kill % 3 == 0 and not was_saving(program):
                assert job.launcher.poll() is None, job.log.read_text()
            job.send(signal.SIGKILL, chance.sample(victims, ranks))
            assert job.launcher.wait(60) not in (0, 75)
        assert kill == 0 or f"after step {step}\n" in job.log.read_text()
        assert "damaged" not in job.log.read_text()
        in_saves += was_saving(program)
        step = job.newest_step()
        ranks = ranks - 1 if kill == 0 else chance.choice([n for n in range(1, 6) if n != ranks])
    end = f"--steps={step + 9}"
    resumed = digest(program, *words, end, *SAVED, "--resume", ranks=ranks)
    assert resumed == digest(program, *words, end)
    print(f"\n{mode}: {KILLS} kills, {in_saves} of them while saving, {step} steps")
