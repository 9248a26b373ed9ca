"""--device in one process."""

import pytest
from conftest import VECTORS, strict_json


def test_the_gpus_way_of_dividing_work_gives_the_published_digests(program):
    done = program.run("verify", "--device", "emulated", "--threads", 1, "--out", "report.json")
    assert "alone, emulated" in done.stdout
    cases = program.read_report()["cases"]
    assert {case["params"]["device"] for case in cases} == {"emulated"}
    assert sum(case["status"] == "ok" for case in cases) >= 81


@pytest.mark.parametrize("vector", VECTORS, ids=lambda vector: vector.stem)
def test_replay_gives_the_cpus_bits(program, vector):
    emulated, cpu = (
        program.run("replay", vector, "--device", name) for name in ("emulated", "cpu")
    )
    assert emulated.stdout == cpu.stdout


def test_an_emulated_time_cannot_pass_for_a_gpus(program):
    words = ("step", "--model", "3x1001", "--guard", "--workers", 2, "--samples", 2, "-n", 2)
    done = program.run(*words, "--device", " Emulated", "--out", "report.json")
    assert "say nothing of a real one" in done.stdout
    report = program.read_report()
    (case,) = report["cases"]
    assert "/device=emulated/" in case["id"]
    assert case["baseline"]["name"] == "native"
    assert report["context"]["ranks"][0]["device"] == "emulated"


@pytest.mark.parametrize(
    ("device", "words"),
    [
        ("Ascend", "no back end for an Ascend NPU"),
        ("ascend910b", "no back end for an Ascend NPU"),
        ("npu:0", "no back end for an NPU"),
        ("cpu,tpu", "no back end for a TPU"),
        ("cuda:1", "CUDA_VISIBLE_DEVICES"),
        ("cpu,", "unknown device ''"),
        ("abacus", "choose from cpu, gpu, auto"),
    ],
)
def test_other_devices_are_refused_by_name(program, device, words):
    assert words in program.refusal("optim", "--device", device)


@pytest.mark.parametrize("command", ["comm", "step", "train"])
def test_nccl_is_refused_on_a_cpu(program, command):
    words = (command, "--transport", "nccl", "--device", "cpu")
    assert "the transport nccl cannot be used" in program.refusal(*words)


def test_info_says_where_each_back_end_stands(program):
    info = strict_json(program.run("info", "--json").stdout)
    backends = info["offers"]["backends"]
    has_cuda = info["build"]["cuda"] != ""
    assert backends["CUDA"].startswith("in this build") == has_cuda
    assert backends["NCCL"].startswith("in this build") == (info["build"]["nccl"] != "")
    assert all("untested" in backends[name] for name in ("HIP", "SYCL"))
    assert "Ascend" in program.run("info").stdout
