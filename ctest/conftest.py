"""Runs the program as a user would. ctest sets FUSEDSTEP and the MPIEXEC_* variables."""

import functools
import json
import os
import random
import shlex
import struct
import subprocess
from pathlib import Path

import jsonschema
import pytest

ROOT = Path(__file__).resolve().parent.parent
VECTORS = sorted((ROOT / "ctest/vectors").glob("*.json"))
RELEASED = ROOT / "ctest/release/version_1"
BRIEF = ("--samples", "1", "-n", "1", "-w", "0")
CODECS = "exact,sign,int4,int8,bf16,f16,fp8,mxfp4"
FASHION = Path("/usr/share/datasets/fashion-mnist")
SMALL_TRAINING = ("--data=synthetic", "--widths=70-65-9-5", "--batch=37")
# In a shell that a launcher has started, this expands to the rank.
RANK = "${OMPI_COMM_WORLD_RANK:-${PMIX_RANK:-$PMI_RANK}}"
RULES = "adam,adamw,sgd,adagrad,lion,lamb"

# `--device auto` must mean the CPU in these tests on any machine. The fixture `on_gpu` undoes this.
GIVEN_GPUS = os.environ.get("CUDA_VISIBLE_DEVICES")
os.environ["CUDA_VISIBLE_DEVICES"] = ""


def strict_json(text):
    return json.loads(text, parse_constant=lambda word: pytest.fail(f"{word} is not JSON"))


def safetensors(header, data=b""):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def write_data_set(folder, seed=0):
    """Writes IDX files of noisy 3x4 images in 3 classes, and returns the training pixels."""
    chance = random.Random(seed)
    folder.mkdir(parents=True, exist_ok=True)
    for name, count in (("t10k", 40), ("train", 90)):
        labels = bytes(chance.randrange(3) for _ in range(count))
        pixels = bytes(chance.randrange(200) + 55 * (i == k) for k in labels for i in range(12))
        images = struct.pack(">xxBBIII", 8, 3, count, 3, 4) + pixels
        (folder / f"{name}-images").write_bytes(images)
        (folder / f"{name}-labels").write_bytes(struct.pack(">xxBBI", 8, 1, count) + labels)
    return pixels


@functools.cache
def default_launcher():
    """Returns the launcher that the program takes on the CPU, "kokkos" or "plain"."""
    words = [os.environ["FUSEDSTEP"], "info", "--json", "--threads=1"]
    info = subprocess.run(words, capture_output=True, text=True, timeout=300, check=True).stdout
    return json.loads(info)["ranks"][0]["kernel_launcher"]


def require_kokkos():
    if default_launcher() != "kokkos":
        pytest.skip("the program does not run on Kokkos here")


def region_tool():
    """Returns the path of a Kokkos tool that prints each region."""
    require_kokkos()
    return os.environ["FUSEDSTEP_REGION_TOOL"]


def planted_clock(seconds):
    """Returns an environment in which each kernel in `seconds` seems to take that much longer."""
    require_kokkos()
    library = Path(os.environ["FUSEDSTEP_PLANTED_CLOCK"])
    # LD_PRELOAD cannot take a path with spaces.
    folders = [library.parent, *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
    return {
        "FUSEDSTEP_TEST_KERNEL_SECONDS": " ".join(
            f"fusedstep::{k} {s}" for k, s in seconds.items()
        ),
        "KOKKOS_TOOLS_LIBS": library.name,
        "LD_PRELOAD": library.name,
        "LD_LIBRARY_PATH": os.pathsep.join(map(str, folders)),
        "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
    }


def metrics_of(case):
    return {name: metric["value"] for name, metric in case["metrics"].items()}


def on_ranks(command, ranks):
    command = [str(word) for word in command]
    if ranks is None:
        return command
    return [
        os.environ["MPIEXEC_EXECUTABLE"],
        os.environ["MPIEXEC_NUMPROC_FLAG"],
        str(ranks),
        *shlex.split(os.environ.get("MPIEXEC_PREFLAGS", "")),
        command[0],
        *shlex.split(os.environ.get("MPIEXEC_POSTFLAGS", "")),
        *command[1:],
    ]


class Program:
    def __init__(self, folder):
        self.folder = folder
        self.path = os.environ["FUSEDSTEP"]

    def launch(self, command, ranks=None, env=None, timeout=300, **options):
        return subprocess.run(
            on_ranks(command, ranks),
            cwd=self.folder,
            env={**os.environ, **(env or {})},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=timeout,
            check=False,
            **options,
        )

    def must(self, *command, **options):
        """Returns the standard output of any command, which has to succeed."""
        done = self.launch(command, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def run(self, *words, code=0, **options):
        done = self.launch([self.path, *words], **options)
        assert done.returncode == code, done.stdout + done.stderr
        return done

    def read_report(self, name="report.json"):
        report = strict_json((self.folder / name).read_text())
        jsonschema.validate(report, json.loads((ROOT / "results/report.schema.json").read_text()))
        return report

    def report(self, command, *words, **options):
        self.run(command, *BRIEF, *words, "--out", "report.json", **options)
        return self.read_report()

    def digests(self, *words, **options):
        return [case["digest"] for case in self.report(*words, **options)["cases"]]

    def trained(self, *words, **options):
        self.run("train", *words, "--out", "report.json", **options)
        return self.read_report()["cases"]

    def trained_digests(self, *words, **options):
        return [case["digest"] for case in self.trained(*words, **options)]

    def contents(self):
        """Maps each path below the folder to its modification time, or False if it is no file."""
        return {path: path.is_file() and path.stat().st_mtime_ns for path in self.folder.rglob("*")}

    def refusal(self, *words, **options):
        """Returns the one error line for bad input. Nothing else may be printed or written."""
        before = self.contents()
        done = self.run(*words, code=2, **options)
        assert done.stdout == ""
        lines = [line for line in done.stderr.splitlines() if "this is a debug build" not in line]
        assert len(lines) == 1, done.stderr
        assert self.contents() == before
        return done.stderr

    def write(self, name, content):
        if not isinstance(content, (str, bytes)):
            content = json.dumps(content)
        (self.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    def info(self):
        return strict_json(self.run("info", "--json").stdout)

    def require_hdf5(self):
        if not self.info()["build"].get("hdf5"):
            pytest.skip("this build has no HDF5")

    def offers(self):
        return self.info()["offers"]


def cmake(program, source, build, *options, targets=("all",)):
    """Configures and builds a user's project, with the compiler and the flags of this build."""
    command = os.environ["CMAKE_COMMAND"]
    settings = Path(program.path).parents[1] / "ctest/consumer_settings.cmake"
    program.must(command, "-C", settings, "-S", source, "-B", build, *options)
    cpus = min(len(os.sched_getaffinity(0)), 8)
    program.must(command, "--build", build, "--parallel", cpus, "--target", *targets, timeout=2400)


@pytest.fixture
def program(tmp_path):
    return Program(tmp_path)


@pytest.fixture
def with_gpus_shown(program, monkeypatch):
    """The program, with whatever GPUs this machine has."""
    if GIVEN_GPUS is None:
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    else:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", GIVEN_GPUS)
    return program


@pytest.fixture
def on_gpu(with_gpus_shown):
    """The program on a machine with a usable GPU. The test is skipped on any other."""
    if reason := with_gpus_shown.offers().get("no_gpu"):
        pytest.skip(f"there is no GPU here: {reason}")
    return with_gpus_shown
