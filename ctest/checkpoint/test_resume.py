"""Saving and resuming in one process."""

import signal

import pytest
from conftest import SMALL_TRAINING
from saving import MODES, SAVED, SIGN, SMALL, Job, content, digest, saved_files

WHOLE = ("--steps=12", "--warmup-steps=25%")
FIRST_PART = ("--steps=5", "--schedule-steps=12", "--warmup-steps=25%")


@pytest.mark.parametrize(
    "mode",
    [
        *MODES.values(),
        ("--dtype=f16", "--async"),
        ("--dtype=bf16", "--optimizer=lamb", "--codec=int4", "--rounding=stochastic"),
        ("--codec=sign", "--distribute-after-samples=250"),
    ],
)
def test_a_resumed_training_ends_on_the_bits_of_an_unbroken_one(program, mode):
    unbroken = digest(program, *SMALL, *mode, *WHOLE)
    assert digest(program, *SMALL, *mode, *FIRST_PART, *SAVED, "--resume") != unbroken
    other_kernels = ("--threads=1", "--simd=portable")
    (case,) = program.trained(*SMALL, *mode, *WHOLE, *SAVED, "--resume", *other_kernels)
    assert (case["digest"], case["details"]["resumed_step"]) == (unbroken, 5)
    # A run with no steps left gives the same digest.
    assert digest(program, *SMALL, *mode, *WHOLE, *SAVED, "--resume") == unbroken


def test_more_steps_follow_the_stored_schedule(program):
    words = (*SMALL, "--codec=sign", "--schedule=warmup", "--warmup-steps=50%")
    program.trained(*words, "--steps=20", *SAVED)
    longer = digest(program, *words, "--steps=40", *SAVED, "--resume")
    assert longer == digest(program, *words, "--steps=40", "--schedule-steps=20")
    assert longer != digest(program, *words, "--steps=40")


@pytest.mark.parametrize(
    "launches",
    [
        [("--schedule=warmup", "--schedule-steps=12")],
        [("--schedule=constant", "--codec=exact", "--steps=12")],
        [("--schedule=constant", "--steps=4"), ("--schedule=constant", "--steps=12")],
    ],
)
def test_the_length_comes_from_the_checkpoint(program, launches):
    for words in launches:
        unbroken = digest(program, *SMALL, *words, *SAVED, "--resume", "--checkpoint-every=5")
    (program.folder / "saved/step_00000012.h5").unlink()
    rest = [word for word in words if not word.startswith("--steps")]
    assert digest(program, *SMALL, *rest, *SAVED, "--resume") == unbroken
    assert saved_files(program)[-1] == "step_00000012.h5"


def test_other_layers_in_fp32_are_refused_by_name(program):
    words = (*SMALL, "--steps=3", "--dtype=bf16", *SAVED, "--resume")
    program.trained(*words, "--fp32-layers=0")
    for other in ("1", "last"):
        assert "fp32_layers" in program.run("train", *words, "--fp32-layers", other, code=2).stderr


@pytest.mark.parametrize("workers", [(), ("--workers=ranks",)])
def test_the_workers_come_from_the_checkpoint(program, workers):
    program.trained(*SMALL_TRAINING, "--workers=3", *SIGN, *FIRST_PART, *SAVED)
    resumed = digest(program, *SMALL_TRAINING, *workers, *SIGN, *WHOLE, *SAVED, "--resume")
    assert resumed == digest(program, *SMALL_TRAINING, "--workers=3", *SIGN, *WHOLE)


@pytest.mark.parametrize(
    ("words", "steps"),
    [
        (("--steps=10", "--checkpoint-every=3"), (9, 10)),
        (("--steps=10", "--checkpoint-every=3", "--keep=0"), (3, 6, 9, 10)),
        (("--steps=10", "--checkpoint-every=1", "--keep=1"), (10,)),
        (("--epochs=3", "--keep=5"), (2, 4, 6)),
        (("--epochs=5", "--checkpoint-epochs=2", "--keep=5"), (4, 8, 10)),
    ],
)
def test_it_saves_at_intervals_and_keeps_the_newest(program, words, steps):
    program.trained("--data=synthetic", "--widths=9-5", "--batch=4096", *words, *SAVED)
    assert saved_files(program) == [f"step_{step:08}.h5" for step in steps]


def test_mistakes_are_refused_and_cost_no_checkpoint(program):
    program.trained(*SMALL, "--steps=3", *SAVED)
    before = content(program)
    for words, cause in (
        (SAVED, "may be another run's"),
        ((*SAVED, "--resume", "--steps=2"), "is of step 3"),
        ((*SAVED, "--resume", "--out=saved/step_00000003.h5"), "step_00000003.h5"),
        ((*SAVED, "--codec=exact,sign"), "takes one training"),
        (("--resume",), "--checkpoint-dir"),
        (("--checkpoint-dir=report.json",), "cannot use report.json"),
        ((*SAVED, "--keep=-1"), "--keep"),
    ):
        assert cause in program.run("train", *SMALL, *words, code=2).stderr
    assert content(program) == before


@pytest.mark.parametrize("number", [signal.SIGUSR1, signal.SIGTERM])
def test_a_signal_saves_and_exits_75_and_no_second_job_gets_in(program, number):
    endless = (*SMALL, *SIGN, "--schedule=constant", *SAVED, "--resume", "--steps=100000000")
    outputs = ("--out=stopped.json", "--save-weights=weights")
    with Job(program, *endless, "--checkpoint-every=50", *outputs) as job:
        job.await_step(50)
        if number == signal.SIGUSR1:
            assert "in use by another job" in program.run("train", *endless, code=2).stderr
        job.send(number, job.ranks())
        assert job.launcher.wait(60) == 75
    assert f"after step {job.newest_step()}," in job.log.read_text()
    assert not (program.folder / "weights").exists()
    report = program.read_report("stopped.json")
    assert (report["complete"], report["cases"][0]["status"]) == (False, "skipped")
    assert report["cases"][0]["details"]["curves"]["step"][-1] == job.newest_step()


def test_a_trace_goes_on_where_the_checkpoint_is(program):
    program.trained(*SMALL, *WHOLE, "--trace=unbroken.jsonl")
    words = (*SMALL, *WHOLE, "--trace=resumed.jsonl", *SAVED, "--checkpoint-every=5", "--resume")
    program.trained(*words)
    (program.folder / "saved/step_00000012.h5").unlink()
    program.trained(*words)
    traces = [(program.folder / f"{name}.jsonl").read_text() for name in ("unbroken", "resumed")]
    assert traces[0] == traces[1]


def test_the_benchmarks_help_gives_one_default_for_op(program):
    text = " ".join(program.run("checkpoint", "--help").stdout.split())
    assert "(default: both, but write in a plan) --" in text


def test_the_benchmark_checks_and_times_both_directions(program):
    words = ("checkpoint", "--model=3x70001", "--codec=sign", "--workers=2")
    cases = program.report(*words)["cases"]
    assert [case["params"]["op"] for case in cases] == ["write", "read"]
    for case in cases:
        # The file holds the weights, two moments, two first residuals and a second one.
        assert 1 < case["metrics"]["file_bytes"]["value"] / (6 * 4 * 3 * 70001) < 1.02
        assert {"limit_share", "bandwidth"} <= set(case["metrics"])
    assert [path.name for path in program.folder.iterdir()] == ["report.json"]
    assert "after resuming" in program.run(*words, "--plant-fault=0", code=1).stdout


@pytest.mark.parametrize("mode", [MODES["async"], ("--dtype=f16", "--async", "--codec=int8")])
def test_a_training_moves_between_gpu_and_cpu(program, mode):
    words = (*SMALL, *mode, "--schedule-steps=9", *SAVED, "--resume")
    for steps, device in ((3, "emulated"), (6, "cpu"), (9, "emulated")):
        resumed = digest(program, *words, f"--steps={steps}", f"--device={device}")
    assert resumed == digest(program, *SMALL, *mode, "--steps=9", "--device=cpu")
