import re
import socket

import pytest
from conftest import RANK, SMALL_TRAINING, metrics_of, planted_clock, region_tool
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


# Both tasks have several buckets in a tensor. Over MPI's messages, a guarded codec sends early too,
# since less than half of the weights are in the first tensor.
DEEP = ("--data=synthetic", "--widths=70-65-80-9-5", "--batch=37")
PERCEPTRON = (*DEEP, "--bucket-bytes=4K", "--transport=mpi")
QUADRATIC = ("--model=3x500001", "--threads=1", "--bucket-bytes=256K", "--transport=mpi")


@pytest.mark.parametrize(
    ("task", "words"),
    [
        (PERCEPTRON, "--codec=exact,sign,f16"),
        (PERCEPTRON, "--codec=int4 --rounding=stochastic --no-guard --workers=2"),
        (PERCEPTRON, "--codec=int8 --dtype=f16 --dynamic-scale --grad-scale=262144"),
        (PERCEPTRON, "--exact-steps=3 --distribute-after-samples=80 --groups=3,1"),
        (PERCEPTRON, "--async --exact-steps=3 --distribute-after-samples=80"),
        (QUADRATIC, "--batch=3 --residual-decay=0.9 -c0"),
    ],
)
def test_overlap_changes_no_bit_on_any_ranks(program, task, words):
    def outcomes(*flags, ranks):
        cases = program.trained(*task, "--steps=12", *words.split(), *flags, ranks=ranks)
        return [
            (case["digest"], case["details"]["curves"]["loss"], metrics_of(case)["skipped_steps"])
            for case in cases
        ]

    alone = outcomes("--no-overlap", ranks=None)
    if "--dynamic-scale" in words:
        assert 0 < alone[0][2] < 12
    for ranks in (None, 2, 3):
        assert outcomes(ranks=ranks) == alone
    for ranks in (2, 3):
        assert outcomes("--no-overlap", ranks=ranks) == alone


def test_overlap_is_reported_and_only_its_absence_is_in_the_id(program):
    def train(*flags, ranks=2):
        words = ("train", *PERCEPTRON, "--steps=12", *flags, "--out=report.json")
        header = program.run(*words, ranks=ranks).stdout.split("digest")[0].splitlines()[-1]
        (case,) = program.read_report()["cases"]
        return case, header.split()[-1]

    # The other rank's gradients arrive long before the slow one needs them.
    case, last_column = train("--slow-rank=0", "--slowdown=100")
    assert "overlap" not in case["id"]
    assert last_column == "overlap"
    share = case["metrics"]["overlap_share"]
    assert (share["unit"], share["better"]) == ("1", "higher")
    assert 0 < share["value"] <= 1

    case, _ = train("--no-overlap")
    assert "/overlap=false" in case["id"]
    assert metrics_of(case)["overlap_share"] == 0

    case, last_column = train(ranks=None)
    assert (metrics_of(case)["overlap_share"], last_column) == (0, "update")


@pytest.mark.parametrize("task", [PERCEPTRON, QUADRATIC])
def test_gradients_are_encoded_while_the_backward_pass_goes_on(program, task):
    def phases(flag):
        """Returns the initials of the phases that rank 0 enters in its step, without the waits."""
        script = f'[ "{RANK}" = 0 ] && export KOKKOS_TOOLS_LIBS="$0"; exec "$@"'
        shell = ("/bin/sh", "-c", script, region_tool())
        words = ("train", *task, "--steps=1", "--device=cpu")
        done = program.launch([*shell, program.path, *words, "-c0", flag], ranks=2)
        assert done.returncode == 0, done.stderr
        return "".join(re.findall("^push fusedstep::([ceu])", done.stderr, re.MULTILINE)).lstrip(
            "e"
        )

    assert len(re.findall("ce+(?=c)", phases("--overlap"))) >= 2
    assert re.fullmatch("ce+u", phases("--no-overlap"))


@pytest.mark.parametrize("flags", [("--overlap", "--no-overlap"), ("--no-overlap", "--overlap")])
def test_a_checkpoint_resumes_with_or_without_overlap(program, flags):
    program.require_hdf5()
    words = (*PERCEPTRON, "--schedule=constant", "--exact-steps=1")
    saved = (*words, "--checkpoint-dir=saved", "--resume")
    program.trained(*saved, "--steps=3", flags[0], ranks=2)
    (resumed,) = program.trained(*saved, "--steps=6", flags[1], ranks=2)
    assert resumed["details"]["resumed_step"] == 3
    assert [resumed["digest"]] == program.trained_digests(*words, "--steps=6")


def test_work_within_a_hand_over_is_not_charged_to_compute(program):
    words = (*PERCEPTRON, "--steps=12", "--codec=int8", "--device=cpu", "--timeout=0", "-c0")
    clock = planted_clock({"dense::loss": 5000, "comm::encode": 100})
    (case,) = program.trained(*words, env=clock, ranks=2)
    assert metrics_of(case)["compute_time"] == pytest.approx(5000, abs=20)
    assert metrics_of(case)["encode_time"] >= 100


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
def test_the_rank_whose_weights_diverge_is_named(program, rank):
    words = ("--steps=30", "--agree-every=4", "--fault-step=8", "--plant-fault", rank, "--async")
    text = program.run("train", *SMALL_TRAINING, *words, ranks=3, code=1).stdout
    assert f"after step 8, the weights of rank {rank} on {socket.gethostname()} differ" in text
    assert "first in fc3.bias" in text


def test_two_ranks_that_diverge_are_both_named(program):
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
