"""What --device says and does when NVIDIA's driver is missing, old, broken or has no GPU."""

import ctypes
import os
from pathlib import Path

import pytest
from conftest import BRIEF

SMALL = ("optim", "--model=1x64", "--threads=1", *BRIEF)
LOADED = "the stand-in driver is loaded"
WARNING = "warning: --device auto takes the CPU"
NO_DEVICE, STUB, DRIVER_MISMATCH = 100, 34, 803


@pytest.fixture
def cuda_program(program, monkeypatch):
    """A program with the plain CUDA launcher, from which no variable hides the GPUs."""
    launchers = program.offers()["kernel_launchers"]["gpu"]
    if launchers != ["plain"]:
        pytest.skip("this build has no CUDA, or a Kokkos that links the real driver")
    if any(Path("/dev").glob("nvidia[0-9]*")):
        pytest.skip("there is a GPU here")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    return program


def driver(version=99000, status=0):
    """Returns an environment in which the program finds the stand-in for libcuda.so.1."""
    folder = Path(os.environ["FUSEDSTEP_STAND_IN_DRIVER"]).parent
    folders = [str(folder), *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
    return {
        "LD_LIBRARY_PATH": os.pathsep.join(folders),
        "FUSEDSTEP_TEST_DRIVER_VERSION": str(version),
        "FUSEDSTEP_TEST_DRIVER_STATUS": str(status),
    }


def check_without_gpu(program, env, reason, warns):
    refused = program.run(*SMALL, "--device=gpu", env=env, code=2)
    assert "error: there is no usable GPU on " in refused.stderr
    assert reason in refused.stderr
    assert reason in program.run("info", env=env).stdout

    done = program.run(*SMALL, "--out=report.json", env=env)
    assert program.read_report()["context"]["ranks"][0]["device"] == "cpu"
    assert (WARNING in done.stderr, reason in done.stderr) == (warns, warns)


def test_without_a_driver(cuda_program):
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        check_without_gpu(cuda_program, {}, "driver (libcuda.so.1) is missing", warns=False)
    else:
        pytest.skip("there is a driver here")


@pytest.mark.parametrize(
    ("version", "status", "reason", "warns"),
    [
        (10020, 0, "driver is for CUDA 10.2, but this build needs one for CUDA ", True),
        (10020, NO_DEVICE, "driver is for CUDA 10.2", False),
        (99000, NO_DEVICE, "driver shows no GPU", False),
        (99000, STUB, "only the toolkit's stub", False),
        (99000, DRIVER_MISMATCH, "driver does not start", True),
    ],
)
def test_with_a_driver_that_serves_no_gpu(cuda_program, version, status, reason, warns):
    check_without_gpu(cuda_program, driver(version, status), reason, warns)


def test_a_variable_that_hides_gpus_is_named(cuda_program):
    for hidden in ("", "-1"):
        env = {**driver(10020), "CUDA_VISIBLE_DEVICES": hidden}
        check_without_gpu(cuda_program, env, "CUDA_VISIBLE_DEVICES hides every GPU", warns=False)
    env = {**driver(status=NO_DEVICE), "CUDA_VISIBLE_DEVICES": "9"}
    check_without_gpu(cuda_program, env, "(CUDA_VISIBLE_DEVICES is '9')", warns=False)


@pytest.mark.parametrize("flag", ["--device=auto", "--device=cpu", "--device=emulated", "--simd"])
def test_only_a_search_for_a_gpu_loads_the_driver(cuda_program, flag):
    if flag == "--simd":
        flag = "--simd=" + cuda_program.offers()["simd"][-1]
    loads = flag in ("--device=auto", "--simd=portable")
    done = cuda_program.run(*SMALL, flag, env=driver(status=NO_DEVICE))
    assert (LOADED in done.stderr) == loads


@pytest.mark.parametrize(("env", "device"), [({}, "cpu"), ({"SLURM_GPUS_PER_NODE": "4"}, "gpu")])
def test_a_sweep_settles_auto_by_this_host_or_by_its_job(cuda_program, env, device):
    cuda_program.write("plan.json", {"cases": [{"command": "optim", "model": "1x10"}]})
    words = ("sweep", "plan.json", "--launcher=none", "--device=auto")
    env = {**driver(status=NO_DEVICE), **env}
    command = cuda_program.run(*words, "--dry-run", env=env).stdout.split()
    assert [word for word in command if word.startswith("--device")] == [f"--device={device}"]
    assert ("/device=gpu" in cuda_program.run(*words, "--list", env=env).stdout) == (
        device == "gpu"
    )


def test_a_host_whose_driver_fails_is_not_accepted(cuda_program, monkeypatch):
    monkeypatch.delenv("SLURM_JOB_NODELIST", raising=False)
    words = ("accept", "--model=1x1024", "--threads=1", "--samples=1")
    done = cuda_program.run(*words, env=driver(status=DRIVER_MISMATCH), code=4)
    assert "driver does not start" in done.stdout
