from pathlib import Path

import pytest
from conftest import ROOT

CHECK_GPU = ROOT / "scripts/check-gpu"


def test_without_a_gpu_nothing_passes(program):
    if "gpu" in program.offers()["devices"]:
        pytest.skip("there is a GPU here")
    built = Path(program.path).parent.parent
    done = program.launch([CHECK_GPU, "--built", built, "--out", "logs"])
    assert (done.returncode, done.stdout) == (2, "")
    assert "no GPU back end" in done.stderr
    assert not (program.folder / "logs").exists()


def test_a_failed_check_fails_the_run_and_stops_no_other(program):
    (program.folder / "bin").mkdir()
    (program.folder / "ctest").mkdir()
    info = '{"mpi": "", "nccl": ""}'
    script = f"#!/bin/sh\ncase $1 in info) echo '{info}' ;; verify) exit 1 ;; esac\n"
    for name in ("bin/fusedstep", "ctest/kernels_tests"):
        (program.folder / program.write(name, script)).chmod(0o755)
    program.write("CMakeCache.txt", "")
    done = program.launch([CHECK_GPU, "--built", ".", "--emulated"])
    assert done.returncode == 1
    verdicts = {line.split()[0]: line.split()[3] for line in done.stdout.splitlines() if line}
    assert verdicts["digests"] == "FAILED"
    assert verdicts["nccl-1-rank"] == verdicts["gpu-beside-cpu"] == "skipped:"
    assert verdicts["adamw"] == "passed"
