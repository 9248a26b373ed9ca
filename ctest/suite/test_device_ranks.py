"""Jobs in which ranks have GPUs, here the emulated one."""

import os
import re
from pathlib import Path

import pytest
from conftest import BRIEF, RANK, SMALL_TRAINING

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
    assert report["context"]["loaded_nccl"].startswith("a stand-in for NCCL 2.")
    assert {case["baseline"]["name"] for case in report["cases"]} == {"native"}
    assert [c["digest"] for c in report["cases"]] == on_stand_in.digests(*STEP, "--device=cpu")
    for mode in ((), ("--async", "--agree-every=1")):
        trained = on_stand_in.trained_digests(*TRAINING, *mode, *nccl, "--timeout=60", ranks=ranks)
        assert trained == on_stand_in.trained_digests(*TRAINING, *mode, "--device=cpu")


def test_nccl_is_refused_in_a_mixed_job(on_stand_in):
    done = on_stand_in.run("comm", "--device=emulated,cpu", "--transport=nccl", ranks=2, code=2)
    assert "nccl cannot be used: rank 1 computes on a CPU" in done.stderr


SMALL_SUM = ("comm", "--codec=exact", "--bytes=4K")


def test_auto_takes_nccl_if_all_ranks_can_load_it(on_stand_in):
    report = on_stand_in.report(*SMALL_SUM, "--device=emulated", ranks=2)
    assert report["context"]["auto_transport"] == "nccl"


@pytest.mark.parametrize(
    ("version", "cause"),
    [
        (21805, "libnccl.so.2 is NCCL 2.18.5, but NCCL 2.19.0 or later is needed"),
        (21901, "but rank 1 a stand-in for NCCL 2.19.1"),
    ],
)
def test_no_rank_takes_nccl_if_one_has_another_version(on_stand_in, version, cause):
    # The library is not preloaded here, so LD_LIBRARY_PATH must win over the build's own.
    folder = Path(on_stand_in.path).parent / "nccl_stand_in"
    script = (
        f"if [ {RANK} = 1 ]; then export FUSEDSTEP_STAND_IN_VERSION={version}; fi; "
        'export LD_LIBRARY_PATH="$0:$LD_LIBRARY_PATH"; exec "$@"'
    )
    words = ["/bin/sh", "-c", script, str(folder), os.environ["FUSEDSTEP"], *SMALL_SUM]
    words += [*BRIEF, "--device=emulated", "--out", "report.json"]
    done = on_stand_in.launch(words, ranks=2)
    assert done.returncode == 0, done.stderr
    assert on_stand_in.read_report()["context"]["auto_transport"] == "shm"
    refused = on_stand_in.launch([*words, "--transport=nccl"], ranks=2)
    assert refused.returncode == 2
    assert cause in refused.stderr


@pytest.mark.parametrize("device", ["cpu", "emulated"])
def test_only_a_job_on_gpus_looks_for_nccl(program, device):
    if "FUSEDSTEP_ON_STAND_IN" not in os.environ:
        pytest.skip("this build has no NCCL")
    words = ["env", "LD_DEBUG=libs", program.path, *SMALL_SUM, *BRIEF, "--device", device]
    done = program.launch(words)
    assert done.returncode == 0
    assert ("libnccl" in done.stderr) == (device == "emulated")


@pytest.mark.parametrize(("command", "calls"), [("comm --bytes=4K", 7), ("step --model=1x1024", 1)])
def test_comm_times_many_calls_of_native_at_once_and_step_one(on_stand_in, command, calls):
    words = ["env", "FUSEDSTEP_STAND_IN_TELLS=1", on_stand_in.path, *command.split()]
    words += ["--device=emulated", "--codec=exact", "--samples=1", "--iters=7"]
    done = on_stand_in.launch([*words, "--out", "report.json"], ranks=2)
    assert done.returncode == 0, done.stderr
    most = dict(re.findall(r"a (\S+) communicator had up to (\d+) groups", done.stderr))
    # The codec is timed in the same way, but its count varies with how long it waits for headers.
    assert int(most["blocking"]) == calls
