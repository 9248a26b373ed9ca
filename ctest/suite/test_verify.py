import socket
from pathlib import Path

import pytest
from conftest import FASHION, Program


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    program = Program(tmp_path_factory.mktemp("verify"))
    done = program.run("verify", "--device", "cpu", "--out", "report.json")
    assert done.stdout.endswith("the published digests.\n")
    return program.read_report()["cases"]


def statuses(cases, *, on_real_data):
    return {c["status"] for c in cases if (c["params"].get("data") == str(FASHION)) == on_real_data}


@pytest.mark.skipif(not FASHION.is_dir(), reason="dataset-fashion-mnist is not installed")
def test_the_training_on_real_data_is_right(cases):
    assert statuses(cases, on_real_data=True) == {"ok"}


def test_verify_covers_every_kernel_and_codec(program, cases):
    offers = program.offers()
    assert len({case["id"] for case in cases}) == len(cases)
    assert statuses(cases, on_real_data=False) == {"ok"}
    for simd in offers["simd"]:
        mine = [case["params"] for case in cases if case["params"]["simd"] == simd]

        def used(name, among=mine):
            return {params.get(name) for params in among}

        assert used("optimizer") >= set(offers["optimizers"])
        assert used("codec") >= set(offers["codecs"]) - {"native"}
        assert used("dtype") >= {"f64", "bf16", "f16"}
        assert used("state") >= {"bf16", "int8"}
        assert used("data") >= {"synthetic", str(FASHION)}


def test_a_fault_names_the_host(program):
    words = ("verify", "--simd", program.offers()["simd"][-1], "--device", "cpu")
    text = program.run(*words, "--plant-fault", 0, code=1).stdout
    assert text.endswith(f"Faulty: rank 0 on {socket.gethostname()}.\n")
    assert "published for seed 0 only" in program.run(*words, "--seed", 1).stdout


def test_a_digest_that_is_not_the_published_one_is_wrong(program):
    binary = Path(program.path).read_bytes()
    assert binary.count(b"3ecd3dec388a2562") == 1
    altered = program.folder / program.write(
        "altered", binary.replace(b"3ecd3dec388a2562", b"0" * 16)
    )
    altered.chmod(0o755)
    done = program.launch(
        [altered, "verify", "--simd", program.offers()["simd"][-1], "--device", "cpu"]
    )
    assert done.returncode == 1
    assert "is 3ecd3dec388a2562, but the published one is 0000" in done.stdout
