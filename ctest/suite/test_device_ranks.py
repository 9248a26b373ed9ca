"""Jobs in which ranks have GPUs, here the emulated one."""

import os

import pytest
from conftest import RANK, SMALL_TRAINING

STEP = ("step", "--model=3x5001", "--workers=4", "--codec=exact,sign", "--guard")
TRAINING = (*SMALL_TRAINING, "--steps=6", "--workers=4", "--codec=int8", "--dtype=f16")


@pytest.fixture
def on_stand_in(program):
    if "FUSEDSTEP_ON_STAND_IN" not in os.environ:
        pytest.skip("the stand-in for NCCL is not built")
    program.path = os.environ["FUSEDSTEP_ON_STAND_IN"]
    return program


def test_a_list_mixes_cpus_and_gpus_to_the_same_bits(program):
    report = program.report(*STEP, "--device", "emulated, cpu", "--simd", "portable", ranks=3)
    assert [rank["device"] for rank in report["context"]["ranks"]] == ["emulated", "cpu", "cpu"]
    assert {case["params"]["device"] for case in report["cases"]} == {"mixed"}
    assert [case["digest"] for case in report["cases"]] == program.digests(*STEP, "--device=cpu")
    assert report["cases"][0]["choices"]["update.simd"] == [None, "portable", "portable"]


def test_ranks_on_like_cpus_make_the_same_choices(program):
    (case,) = program.trained(*TRAINING, "--device=cpu", "--threads=1", ranks=3)
    assert {"update[0].simd", "encode.simd"} <= set(case["choices"])
    assert all(isinstance(value, str) for value in case["choices"].values())


@pytest.mark.parametrize("command", ["comm --bytes=4004", "step --model=3x1001 --dtype=bf16"])
def test_native_is_right_when_a_gpu_rank_is_staged_beside_a_cpu_rank(program, command):
    words = (*command.split(), "--codec=native", "--workers=1,2,5")
    mixed = program.digests(*words, "--device=emulated,cpu", ranks=2)
    assert mixed == program.digests(*words, "--device=cpu")


def test_each_rank_may_be_given_its_own(program):
    script = f'if [ {RANK} = 1 ]; then d=emulated; else d=cpu; fi; exec "$@" --device $d'
    words = ("train", *TRAINING, "--async", "--out", "report.json")
    done = program.launch(["/bin/sh", "-c", script, "sh", program.path, *words], ranks=2)
    assert done.returncode == 0, done.stderr
    report = program.read_report()
    assert [rank["device"] for rank in report["context"]["ranks"]] == ["cpu", "emulated"]
    alone = program.trained_digests(*TRAINING, "--async", "--device=cpu")
    assert [case["digest"] for case in report["cases"]] == alone


@pytest.mark.parametrize("devices", ["emulated", "cpu,emulated"])
def test_native_is_checked_with_any_workers(program, devices):
    words = ("comm", "--codec=native", "--bytes=16K", "--workers=1,2,5", "--device", devices)
    words += ("--always-stage", "--op=allreduce,reduce_scatter,all_gather,broadcast")
    assert [case["status"] for case in program.report(*words, ranks=2)["cases"]] == ["ok"] * 12


@pytest.mark.parametrize("ranks", [None, 3])
def test_nccl_carries_steps_and_trainings(on_stand_in, ranks):
    nccl = ("--device=emulated", "--transport=nccl")
    report = on_stand_in.report(*STEP, *nccl, ranks=ranks)
    assert report["context"]["build"]["nccl"] == "a stand-in for NCCL"
    assert {case["baseline"]["name"] for case in report["cases"]} == {"native"}
    assert [c["digest"] for c in report["cases"]] == on_stand_in.digests(*STEP, "--device=cpu")
    for mode in ((), ("--async", "--agree-every=1")):
        trained = on_stand_in.trained_digests(*TRAINING, *mode, *nccl, "--timeout=60", ranks=ranks)
        assert trained == on_stand_in.trained_digests(*TRAINING, *mode, "--device=cpu")


def test_nccl_is_refused_in_a_mixed_job(on_stand_in):
    done = on_stand_in.run("comm", "--device=emulated,cpu", "--transport=nccl", ranks=2, code=2)
    assert "nccl cannot be used: rank 1 computes on a CPU" in done.stderr
