"""What scripts/quickstart decides about a GPU, with stand-ins for everything that it starts."""

import os
import shutil

import pytest
from conftest import ROOT

STAND_INS = {
    "scripts/setup": "",
    "tools/nvidia-smi": '[ -n "$GPUS" ] || { echo No devices were found; exit 6; }\necho "$GPUS"',
    "tools/cmake": """
echo "cmake $* CUDAARCHS=$CUDAARCHS CUDACXX=$CUDACXX" >>calls
for word; do
  case $word in
    -DFUSEDSTEP_ENABLE_CUDA=*)
      echo MPIEXEC_EXECUTABLE:FILEPATH=mpiexec >build/CMakeCache.txt
      echo "${word#*=}" >build/cuda
      ;;
  esac
done""",
    "tools/mpiexec": """
shift 2
[ "$2" = info ] || echo "on two ranks" >>calls
[ "$(echo "$GPUS" | wc -l)" = 2 ] || echo "warning: ranks 0, 1 share GPU 0" >&2
exec "$@" """,
    "build/bin/fusedstep": """
[ "$1" = run ] && echo "fusedstep $*" >>calls && exit
[ "$(cat build/cuda)" != OFF ] && [ -z "$FAULT" ] && exit
echo "fusedstep: error: there is no usable GPU on node: $FAULT" >&2
exit 2""",
}

NVCC = """case $* in
  --version) echo "Cuda compilation tools, release VERSION, V" ;;
  *sm_120*) echo "nvcc fatal : Unsupported gpu architecture" && [ VERSION = 13.0 ] ;;
esac"""


class Checkout:
    def __init__(self, program):
        self.program, self.folder = program, program.folder
        shutil.copytree(ROOT / "scripts/lib", self.folder / "scripts/lib")
        shutil.copy(ROOT / "scripts/quickstart", self.folder / "scripts")
        program.write(
            "scripts/lib/cuda-tools.sh",
            "install_cuda() { echo installed >>calls; PATH=$PWD/installed:$PATH; }",
        )
        self.add("installed/nvcc", NVCC.replace("VERSION", "13.0"))
        for name, text in STAND_INS.items():
            self.add(name, text)
        # Nothing else is on PATH, so that this machine's nvcc is not found.
        tools = "bash basename cat dirname grep head mktemp nproc realpath rm sed sort timeout"
        for name in (*tools.split(), "wc"):
            (self.folder / "tools" / name).symlink_to(shutil.which(name))

    def add(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / self.program.write(name, f"#!/bin/sh\n{text}\n")).chmod(0o755)

    def quickstart(self, gpus, nvcc, *words, **settings):
        if nvcc:
            self.add("tools/nvcc", NVCC.replace("VERSION", nvcc))
        settings |= {"PATH": self.folder / "tools", "CUDA_HOME": os.devnull, "GPUS": gpus}
        variables = [f"{name}={value}" for name, value in settings.items()]
        done = self.program.launch(
            ["env", "-i", "HOME=/", *variables, "scripts/quickstart", *words]
        )
        assert done.returncode == 0, done.stderr
        return (self.folder / "calls").read_text(), done.stderr


@pytest.fixture
def checkout(program):
    return Checkout(program)


@pytest.mark.parametrize(
    ("gpus", "settings"), [("", {}), ("580.65, 9.0", {"CUDA_VISIBLE_DEVICES": ""})]
)
def test_without_a_gpu_cuda_is_off(checkout, gpus, settings):
    calls, said = checkout.quickstart(gpus, "13.0", **settings)
    assert "-DFUSEDSTEP_ENABLE_CUDA=OFF" in calls
    assert "on two ranks\nfusedstep run --device cpu" in calls
    assert "There is a GPU" not in said
    assert "runs on the CPU" not in said


@pytest.mark.parametrize(
    ("gpus", "nvcc", "architectures", "folder"),
    [
        ("580.65, 9.0", "13.0", "90", "tools"),
        ("535.10, 9.0\n535.10, 7.0", "12.2", "70;90", "tools"),
        ("580.65, 7.5", None, "75", "installed"),
        ("580.65, 9.0", "11.8", "90", "installed"),
        ("580.65, 12.0", "12.2", "120", "installed"),
    ],
)
def test_a_gpu_is_built_for_and_used(checkout, gpus, nvcc, architectures, folder):
    calls, _ = checkout.quickstart(gpus, nvcc)
    assert "-DFUSEDSTEP_ENABLE_CUDA=AUTO" in calls
    assert f"CUDAARCHS={architectures} CUDACXX={checkout.folder}/{folder}/nvcc\n" in calls
    assert calls.startswith("installed") == (folder == "installed")
    assert "fusedstep run --device gpu" in calls
    assert ("on two ranks" in calls) == ("\n" in gpus)


@pytest.mark.parametrize(
    ("gpus", "nvcc", "words", "reason"),
    [
        ("580.65, 9.0", None, ["--no-install"], "there is no nvcc; put one on PATH"),
        ("570.10, 9.0", None, [], "needs driver 580 or later, and this one is 570.10"),
        ("570.10, 9.0", "13.0", [], "nvcc needs driver 580 or later"),
        ("580.65, 7.0", None, [], "needs compute capability 7.5 or more"),
        ("470.57", "12.2", [], "needs driver 525 or later"),
    ],
)
def test_it_says_why_a_gpu_is_not_used(checkout, gpus, nvcc, words, reason):
    calls, said = checkout.quickstart(gpus, nvcc, *words)
    assert not calls.startswith("installed")
    assert "-DFUSEDSTEP_ENABLE_CUDA=OFF" in calls
    assert "fusedstep run --device cpu" in calls
    assert reason in said.split("The main job runs on the CPU, since")[1]


def test_a_gpu_that_the_program_refuses_leaves_the_cpu(checkout):
    calls, said = checkout.quickstart("580.65, 9.0", "13.0", "--no-mpi", FAULT="it is prohibited")
    assert "fusedstep run --device cpu" in calls
    assert "runs on the CPU, since there is no usable GPU on node: it is prohibited" in said
