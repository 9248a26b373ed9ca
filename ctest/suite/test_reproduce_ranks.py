"""`reproduce` on other ranks than those of the file."""

import shutil

from conftest import SMALL_TRAINING
from test_reproduce import TRAINING, reproduce

PLAN = [
    {"command": "comm", "bytes": "1K", "op": ["allreduce", "reduce_scatter", "broadcast"]},
    {"command": "comm", "bytes": "1K", "op": "decode"},
    {"command": "step", "model": "3x300", "codec": ["int8", "native"], "transport": "shm"},
    {**TRAINING, "workers": "ranks", "batch_per_worker": 5, "distribute_after_samples": 20},
    {**TRAINING, "exact_below": 0, "speeds": [3, 1], "slow_rank": 1},
]


def test_workers_that_followed_the_ranks_stay_as_they_were(program):
    report = program.report("run", program.write("plan.json", {"cases": PLAN}), ranks=2)
    for ranks in (None, 3):
        verdicts, text = reproduce(program, "report.json", "--transport=mpi", ranks=ranks)
        assert verdicts == {case["id"]: "same" for case in report["cases"]}
        assert ["ranks", "2", str(ranks or 1)] in [line.split() for line in text.splitlines()]


def test_the_files_of_two_ranks_reproduce_on_one_and_three(program):
    program.require_hdf5()
    saved = ("--checkpoint-dir=saved", "--per-rank", "--steps=3", "--speeds=3,1")
    program.trained(*SMALL_TRAINING, "--exact-below=0", *saved, ranks=2)
    text = program.run("reproduce", "saved", "--plant-fault=2", ranks=3, code=1).stdout
    assert "rank 2" in text
    assert "the bits differ in weights/fc3.bias\n" in text
    program.run("reproduce", "saved")
    shutil.rmtree(program.folder / "saved/ckpt_0")
    assert "ckpt_0/step_00000003.h5 is missing" in program.refusal("reproduce", "saved")
    assert "one rank's part" in program.run("reproduce", "saved/ckpt_1").stdout
