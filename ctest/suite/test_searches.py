"""tune lr, tune batch, and training after them."""

import os
import resource
import subprocess

import pytest
from conftest import SMALL_TRAINING
from test_train_data import data_set

DATA = SMALL_TRAINING[:2]
# A sample costs about 50 kB here, and there are 8,192.
WIDE = ("--data=synthetic", "--widths=8-4000-2", "--steps=1")


def tuned(program, *words, **options):
    done = program.run("tune", *words, "--out=report.json", **options)
    (case,) = program.read_report()["cases"]
    return case, done.stdout


def answer(case, name):
    return case["metrics"][name]["value"]


def test_the_rate_search_reports_each_trial_and_its_rate_trains_well(program):
    case, table = tuned(program, "lr", *SMALL_TRAINING)
    trials = case["details"]["lr_search"]["trials"]
    assert case["id"].startswith("tune/lr/")
    assert [trial["lr"] for trial in trials] == pytest.approx(
        [1e-8 * 1e8 ** (i / 99) for i in range(len(trials))], rel=1e-3
    )
    table = table.split("\nThese times")[0]  # A debug build adds this warning.
    assert len(table.splitlines()) == len(trials) + 3
    rate = table.split("--lr ")[1].rstrip(".\n")
    assert float(rate) == answer(case, "lr")
    found, tiny = program.trained(*SMALL_TRAINING, "--steps=60", f"--lr={rate}", "--lr=1e-6")
    assert answer(found, "loss") < answer(tiny, "loss") / 2


def test_the_rate_search_stops_unless_told_not_to(program):
    wild = ("lr", *SMALL_TRAINING, "--min-lr=0.01", "--max-lr=30", "--steps=40", "--mode=Linear")
    stopped = tuned(program, *wild)[0]["details"]["lr_search"]
    whole = tuned(program, *wild, "--stop-factor=off")[0]["details"]["lr_search"]
    assert (stopped["end"], whole["end"], len(whole["trials"])) == ("diverged", "last_step", 40)
    assert stopped["trials"] == whole["trials"][: len(stopped["trials"])]


def test_twelve_points_suggest_nothing_and_leave_the_rate(program):
    case, table = tuned(program, "lr", *SMALL_TRAINING, "--steps=12")
    assert answer(case, "lr") is None
    assert "suggests no rate" in table
    short = (*SMALL_TRAINING, "--steps=5", "--lr=0.02")
    assert program.trained_digests(*short, "--auto-lr", "--search-steps=12") == (
        program.trained_digests(*short)
    )


@pytest.mark.parametrize("mode", ["power", "binsearch"])
def test_the_batch_search_ends_at_the_data_set(program, mode):
    case, _ = tuned(program, "batch", "--data", data_set(program), "--widths=6-4-3", "--mode", mode)
    assert [trial["batch"] for trial in case["details"]["batch_search"]["trials"]] == [2, 4, 5]
    assert answer(case, "batch") == 5
    assert answer(case, "fastest_batch") in (2, 4, 5)


@pytest.mark.parametrize("command", ["tune batch", "train --auto-batch"])
def test_the_batch_search_stays_within_the_memory_limit_and_uses_it(program, command):
    if "sanitizers" in program.path:
        pytest.skip("AddressSanitizer's own memory is not part of the estimate")
    words = [
        *command.split(),
        *WIDE,
        "--mode=binsearch",
        "--memory-limit=150M",
        "--out=report.json",
    ]
    with subprocess.Popen([program.path, *words], cwd=program.folder) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    (case,) = program.read_report()["cases"]
    ran = {trial["batch"]: trial["ran"] for trial in case["details"]["batch_search"]["trials"]}
    assert ran[answer(case, "batch")]
    assert not ran[answer(case, "batch") + 1]
    assert 100 << 10 < usage.ru_maxrss <= 150 << 10


@pytest.mark.parametrize(
    "limit",
    [
        {"env": {"SLURM_MEM_PER_NODE": "200"}},
        {"env": {"SLURM_MEM_PER_CPU": "100", "SLURM_CPUS_ON_NODE": "2"}},
        {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_DATA, (200 << 20, 200 << 20))},
    ],
)
def test_the_batch_search_finds_the_jobs_limit(program, limit):
    if "preexec_fn" in limit and "sanitizers" in program.path:
        pytest.skip("AddressSanitizer does not start under ulimit")
    case, _ = tuned(program, "batch", *WIDE, "--start=512", "--threads=1", **limit)
    assert answer(case, "batch") in (1024, 2048)
    (trained,) = program.trained(*WIDE, "--batch=2048", "--threads=1", **limit)
    assert trained["details"]["checked_batch"] < 2048


def test_no_batch_fits(program):
    done = program.run("tune", "batch", *DATA, "--memory-limit=1M", "--start=64", code=2)
    assert "no batch fits, not even 1" in done.stderr


@pytest.mark.parametrize("more", [(), ("--async", "--dtype=f16")])
def test_tuning_and_then_training_has_the_bits_of_training_alone(program, more):
    words = (*DATA, "--workers=3", "--steps=8", *more)
    (auto,) = program.trained(*words, "--auto-lr", "--auto-batch", "--max-batch=50")
    rate = answer(auto, "lr")
    assert (auto["params"]["batch"], auto["params"]["lr"], answer(auto, "batch")) == (50, rate, 50)
    assert program.trained_digests(*words, "--batch=50", f"--lr={rate}") == [auto["digest"]]
    assert answer(tuned(program, "lr", *DATA, "--workers=3", "--batch=50", *more)[0], "lr") == rate


@pytest.mark.parametrize(
    "again", [(), ("--auto-lr", "--auto-batch", "--max-batch=9", "--max-lr=1e-7")]
)
def test_a_resumed_run_keeps_what_was_found(program, again):
    program.require_hdf5()
    searches = ("--auto-lr", "--auto-batch", "--max-batch=50")
    (whole,) = program.trained(*DATA, *searches, "--steps=8")
    saved = (*DATA, "--checkpoint-dir=saved")
    program.trained(*saved, *searches, "--steps=3", "--schedule-steps=8")
    (resumed,) = program.trained(*saved, "--resume", *again)
    assert (resumed["digest"], resumed["details"]["resumed_step"]) == (whole["digest"], 3)
    assert (answer(resumed, "lr"), answer(resumed, "batch")) == (answer(whole, "lr"), 50)
    assert "lr_search" not in resumed["details"]
    assert resumed["details"]["earlier_launches"][0]["lr_search"] == whole["details"]["lr_search"]


def test_a_found_batch_that_no_longer_fits_is_refused(program):
    program.require_hdf5()
    saved = ("train", *WIDE, "-c0", "--checkpoint-dir=saved")
    program.run(*saved, "--auto-batch", "--start=8192")
    done = program.run(*saved, "--resume", env={"SLURM_MEM_PER_NODE": "200"}, code=2)
    assert "batch of 8192 is too large" in done.stderr


def test_a_signal_stops_a_search(program):
    program.require_hdf5()
    long = ["--auto-lr", "--search-steps=1000000", "--max-lr=1e-7", "--checkpoint-dir=saved"]
    command = [program.path, "train", *SMALL_TRAINING, *long]
    with subprocess.Popen(command, cwd=program.folder, stderr=subprocess.PIPE) as process:
        process.stderr.readline()
        process.terminate()
        process.stderr.read()
    assert process.returncode == 75
    assert not list(program.folder.glob("saved/*.h5"))


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("tune", "give a tuner: lr, batch, kernel, comm"),
        ("tune kernal", "did you mean 'kernel'?"),
        ("tune lr --min-lr 1 --max-lr 0.1", "must rise"),
        ("tune lr --min-lr nan", "must rise"),
        ("tune lr --steps 1", "from 2 to"),
        ("tune lr --mode power", "choose from exponential, linear"),
        ("tune lr --stop-factor 0.5", "stop_factor is 0.5"),
        ("tune lr --data synthetic --schedule linear", "unknown schedule"),
        ("tune batch --start 0", "start 0"),
        ("tune batch --mode binserch", "did you mean 'binsearch'?"),
        ("tune batch --memory-limit lots", "not a size"),
        ("train --min-lr 0.1", "min_lr needs auto_lr"),
        ("train --auto-batch --batch-per-worker 4", "does not go with"),
        ("train --data synthetic --batch 8 --batch-per-worker 4", "either batch or"),
    ],
)
def test_bad_input(program, words, cause):
    assert cause in program.refusal(*words.split())
