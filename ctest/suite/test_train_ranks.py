import socket

import pytest
from conftest import RANK, SMALL_TRAINING
from test_train_data import NAMES, data_set, idx

# 37 samples do not divide among 8 workers, and the epoch's last batch has 15.
EIGHT = (*SMALL_TRAINING, "--workers=8", "--steps=225", "--codec=exact,sign", "--exact-below=99")


def eight_workers(program, *words, **options):
    return [
        digest
        for mode in ((), ("--async",))
        for digest in program.trained_digests(*EIGHT, *mode, *words, **options)
    ]


def test_one_digest_for_eight_workers_on_any_ranks(program):
    alone = eight_workers(program)
    assert len(set(alone)) == 4
    for ranks in (2, 3, 8):
        assert eight_workers(program, ranks=ranks) == alone
    assert eight_workers(program, "--speeds", "0,3,1", "--transport", "mpi", ranks=3) == alone


@pytest.mark.parametrize(
    "words",
    [
        (*SMALL_TRAINING, "--workers=2", "--async", "--distribute-after-samples=80"),
        ("--data=synthetic", "--widths=9-5", "--batch=3", "--groups=4,1", "--dtype=f16"),
        ("--model=3x20001", "--workers=3", "--state=int8", "--clip-norm=1"),
    ],
)
def test_ranks_without_a_worker_and_workers_without_a_sample(program, words):
    (alone,) = program.trained(*words, "--steps=9")
    (shared,) = program.trained(*words, "--steps=9", ranks=4)
    assert shared["digest"] == alone["digest"]
    for curves in ("curves", "test_curves"):
        for name in ("loss", "accuracy"):
            assert shared["details"][curves][name] == alone["details"][curves][name]


@pytest.mark.parametrize(
    "words",
    [
        ("train", *SMALL_TRAINING),
        ("train", "--model=2x300", "--batch-per-worker=3"),
        ("tune", "lr", *SMALL_TRAINING),
    ],
)
def test_one_command_has_one_digest_on_any_ranks(program, words):
    digests = set()
    for ranks in (None, 3, 4):
        program.run(*words, "--steps=5", "--out=report.json", ranks=ranks)
        digests.add(program.read_report()["cases"][0]["digest"])
    assert len(digests) == 1


def test_more_ranks_than_the_default_workers_need_the_flag(program):
    words = (*SMALL_TRAINING, "--steps=3")
    assert "--workers" in program.run("train", *words, ranks=5, code=2).stderr
    alone = program.trained_digests(*words, "--workers=5") + program.trained_digests(*words)
    assert program.trained_digests(*words, "--workers=ranks,4", ranks=5) == alone


def test_all_ranks_stop_where_a_training_diverges(program):
    words = (*SMALL_TRAINING, "--optimizer=sgd", "--lr=1e6", "--steps=500", "--async")
    (alone,) = program.trained(*words, code=4)
    (shared,) = program.trained(*words, code=4, ranks=3)
    assert shared["reason"] == alone["reason"]


def test_workers_are_dealt_by_given_or_measured_speed(program):
    words = (*SMALL_TRAINING, "--workers=8", "--steps=3", "--slow-rank=1")
    speeds = ("--speeds=even", "--speeds=3,1", "--speeds=auto")
    cases = program.trained(*words, *speeds, ranks=2)
    assert [case["details"]["deal"] for case in cases[:2]] == [[4, 4], [6, 2]]
    assert sum(cases[2]["details"]["deal"]) == 8
    assert len({case["digest"] for case in cases}) == 1


@pytest.mark.parametrize("rank", [0, 2])
def test_the_rank_whose_weights_part_is_named(program, rank):
    words = ("--steps=30", "--agree-every=4", "--fault-step=8", "--plant-fault", rank, "--async")
    text = program.run("train", *SMALL_TRAINING, *words, ranks=3, code=1).stdout
    assert f"after step 8, the weights of rank {rank} on {socket.gethostname()} differ" in text
    assert "first in fc3.bias" in text


def test_two_ranks_that_part_are_both_named(program):
    words = ("--steps=3", "--fault-step=3", "--plant-fault=1")
    text = program.run("train", *SMALL_TRAINING, *words, ranks=2, code=1).stdout
    assert "no majority among rank 0 on" in text


def test_ranks_with_different_data_are_refused(program):
    for folder in ("0", "1"):
        (program.folder / folder).mkdir()
        data_set(program, f"{folder}/data")
    program.write(f"1/data/{NAMES[1]}", idx((5,), [2, 2, 2, 2, 2]))
    script = f'cd "{RANK}" && exec "$0" train --data data'
    done = program.launch(["/bin/sh", "-c", script, program.path], ranks=2)
    assert done.returncode == 2
    assert "different data" in done.stderr


def test_verify_runs_together_and_names_a_faulty_rank(program):
    simd = ("--simd", program.offers()["simd"][-1], "--device", "cpu")
    assert "3 ranks together" in program.run("verify", *simd, ranks=3).stdout
    text = program.run("verify", *simd, "--plant-fault", 1, ranks=3, code=1).stdout
    assert text.endswith(f"Faulty: rank 1 on {socket.gethostname()}.\n")
