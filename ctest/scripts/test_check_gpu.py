"""scripts/check-gpu: its verdicts on stand-ins for the programs, and a bundle of this build."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import ROOT, Program

CHECK_GPU = ROOT / "scripts/check-gpu"

PROGRAM = r"""#!/bin/sh
for last; do :; done
case $1 in
  info) echo '{"mpi": "", "nccl": "NCCL 2.28", "kokkos_backends": "OPENMP, CUDA"}' ;;
  export) echo id,time,limit_share && sed -n 's/^row //p' "$last" ;;
  verify) eval "$ON_VERIFY" ;;
  *)
    case $* in *kokkos*) row=1.2,0 ;; *clip*) row=1,0.899 ;; *) row=1,0.95 ;; esac
    printf '"status": "ok"\nrow id,%s\n' $row >"$last"
    ;;
esac
"""

TESTS = r"""#!/bin/sh
suite() {
  echo "<testsuite name=\"$1\" tests=\"1\">"
  echo "<testcase name=\"$2\" file=\"ctest/$3_test.cpp\" line=\"1\" />"
  echo "</testsuite>"
}
name=${1#--gtest_filter=}
case $1 in
  --gtest_list_tests)
    {
      suite On/Crashes A/gpu kernels/a
      suite On/Right A/gpu kernels/b
      suite On/Crashes A/avx2 comm/a
      suite On/Absent A/gpu kernels/graph
      suite Nccl Sums nccl/transport
    } >"${2#--gtest_output=xml:}"
    ;;
  *Crashes*) echo "[ RUN      ] $name" && kill -SEGV $$ ;;
  *Absent*) printf 'x.cpp:1: Skipped\nno graphs today\n[  SKIPPED ] %s (0 ms)\n' "$name" ;;
  *Loads*)
    case $LD_LIBRARY_PATH in
      */nvidia/nccl/lib*) echo "[       OK ] NCCL 2.28.9" ;;
      *) printf 'x.cpp:1: Skipped\nlibnccl.so.2 is missing\n' ;;
    esac
    ;;
  *) echo "[       OK ] $name (0 ms)" ;;
esac
"""

PYTHON = r"""#!/bin/sh
case $1 in
  -c) [ -d "$PWD/packages" ] && echo "$PWD/packages" ;;
  *) echo "median 30.000 2.000 0.100 300.00x  19.00x 95%" ;;
esac
"""

SANITIZER = "#!/bin/sh\necho '========= Error: Device not supported.'\nexit 1\n"


def verdicts_in(report):
    return dict(re.findall(r"^(\S+) +\d+ s  (.*)", report.read_text(), re.MULTILINE))


class StandIns:
    """A build folder and a PATH whose programs only pretend to use a GPU."""

    def __init__(self, program):
        self.program = program
        self.report = program.folder / "gpu-checks/report.txt"
        program.write("CMakeCache.txt", "")
        for name, text in {
            "bin/fusedstep": PROGRAM,
            "ctest/gpu_tests": TESTS,
            "tools/python3": PYTHON,
            "tools/compute-sanitizer": SANITIZER,
            "tools/nvidia-smi": "#!/bin/sh\necho 'H100, 9.0, 580.1, Default'\n",
        }.items():
            (program.folder / name).parent.mkdir(exist_ok=True)
            (program.folder / program.write(name, text)).chmod(0o755)

    def check(self, *words, code, on_verify="exit 1"):
        env = {"PATH": f"{self.program.folder}/tools:{os.environ['PATH']}", "ON_VERIFY": on_verify}
        env["LD_LIBRARY_PATH"] = env["NCCL_ROOT"] = env["NCCL_HOME"] = ""
        done = self.program.launch([CHECK_GPU, "--built", ".", *words], env=env)
        assert done.returncode == code, done.stdout + done.stderr
        return verdicts_in(self.report) if code != 2 else done.stderr

    def timing(self, title):
        return re.search(f"^{title} +(.*)", self.report.read_text(), re.MULTILINE)[1].split()


@pytest.fixture
def stand_ins(program):
    return StandIns(program)


def test_each_part_gets_its_verdict_whatever_the_others_do(stand_ins):
    verdicts = stand_ins.check(code=1)
    assert verdicts["digests"] == "FAILED: exit code 1"
    assert verdicts["kernels"] == "FAILED: On/Crashes (signal SEGV)"
    assert verdicts["graphs"] == "skipped: no graphs today"
    assert verdicts["collectives"] == "FAILED: no test ran"
    assert verdicts["ranks-step"] == verdicts["cpu-ranks"] == "skipped: this build has no MPI"
    assert verdicts["nccl-1-rank"].startswith("skipped: libnccl.so.2 is missing")
    assert verdicts["pytorch-small"] == "skipped: there is no python3 with PyTorch"
    assert verdicts["memcheck"] == "skipped: compute-sanitizer does not support this device"
    assert verdicts["teams"] == "passed: 1 right"
    assert "[ RUN      ] On/Crashes.A/gpu" in stand_ins.report.read_text()
    assert "[       OK ] On/Right.A/gpu" in stand_ins.report.with_name("log.txt").read_text()

    for title, measured, outcome in [
        ("AdamW, against its limit", "95.0%", "met"),
        ("The whole update, against its limit", "89.9%", "MISSED"),
        ("AdamW's time through Kokkos, over plain CUDA", "1.20x", "MISSED"),
        ("AdamW, against PyTorch", "-", "measured"),
    ]:
        row = stand_ins.timing(title)
        assert (row[0], row[-1]) == (measured, outcome)


def test_pytorch_gives_its_fastest_time_and_its_nccl(stand_ins, program):
    (program.folder / "packages/nvidia/nccl/lib").mkdir(parents=True)
    program.write("packages/nvidia/nccl/lib/libnccl.so.2", "")
    verdicts = stand_ins.check("--only", "pytorch-small,nccl-1-rank", code=0)
    assert verdicts == {"nccl-1-rank": "passed: 1 right", "pytorch-small": "passed: timed in turns"}
    row = stand_ins.timing("AdamW on 10000x256, against PyTorch")
    assert (row[0], row[-1]) == ("19.00x", "MISSED")


def test_a_hang_costs_only_its_own_part(stand_ins):
    words = ("--only", "digests,teams", "--seconds", "18")
    verdicts = stand_ins.check(*words, code=1, on_verify="exec sleep 100")
    assert re.fullmatch("FAILED: stopped after [12] s", verdicts["digests"])
    assert verdicts["teams"].startswith("passed")


def test_the_run_ends_with_its_own_limit(stand_ins):
    words = ("--only", "digests,kernels", "--seconds", "5")
    verdicts = stand_ins.check(*words, code=1, on_verify="trap '' TERM; sleep 100")
    assert verdicts["digests"].startswith("FAILED: stopped after")
    assert verdicts["kernels"].startswith("skipped: the run's time was used up")


def test_what_checks_nothing_does_not_pass(stand_ins):
    verdicts = stand_ins.check("--only", "digests", code=1, on_verify="true")
    assert verdicts == {"digests": "FAILED: no case ran"}
    assert stand_ins.check("--only", "graphs", code=1)["graphs"].startswith("skipped")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--only digest", "there is no part 'digest'; choose from gpu digests"),
        ("--seconds 0", "--seconds needs a whole number"),
        ("--bundle b --emulated", "--bundle checks nothing"),
        ("--bundle CMakeCache.txt", "is not a folder"),
        ("--bundle .", "bin/fusedstep is not from a bundle"),
        ("--out .", "report.txt is not from these checks"),
    ],
)
def test_bad_input_is_refused(stand_ins, program, words, message):
    program.write("report.txt", "mine")
    before = program.contents()
    assert message in stand_ins.check(*words.split(), code=2)
    assert program.contents() == before


def pack(program, built, folder, *words):
    if not shutil.which("patchelf"):
        pytest.skip("there is no patchelf")
    return program.launch([CHECK_GPU, "--no-install", "--built", built, "--bundle", folder, *words])


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    """A bundle of this build, in a read-only folder other than the one that it was written to."""
    program = Program(tmp_path_factory.mktemp("bundle"))
    first = program.folder / "first"
    (first / "share").mkdir(parents=True)
    program.write("first/notes.txt", "mine")
    program.write("first/old", "")
    program.write("first/share/bundle-files.txt", "old\nshare/bundle-files.txt\n")
    # This build has more libraries and back ends than one that is made for a bundle.
    done = pack(program, Path(program.path).parents[1], first, "--max-mib", "500")
    if "only Open MPI 4" in done.stderr:
        pytest.skip("this build's MPI cannot be packed")
    assert done.returncode == 0, done.stderr
    moved = first.rename(program.folder / "another place")
    moved.chmod(0o555)
    yield moved
    moved.chmod(0o755)
    shutil.rmtree(moved)


def bare(folder, *command, **env):
    return subprocess.run(
        command, cwd=folder, env=env, capture_output=True, text=True, timeout=300, check=False
    )


def test_packing_replaces_only_an_earlier_bundle(bundle):
    assert (bundle / "notes.txt").read_text() == "mine"
    assert not (bundle / "old").exists()
    assert not any(path.is_symlink() for path in bundle.rglob("*"))


@pytest.mark.usefixtures("stand_ins")
def test_a_bundle_that_is_too_large_is_not_written(program):
    for name in ("bin/fusedstep", "ctest/gpu_tests"):
        shutil.copy(shutil.which("true"), program.folder / name)
    done = pack(program, ".", "small", "--max-mib", "1")
    assert done.returncode == 1
    assert re.search(r"would take \d+ MiB, and must stay under 1;", done.stderr)
    assert not (program.folder / "small").exists()


def test_a_bundle_runs_with_an_empty_environment(bundle, program):
    parts = ["gpu", "graphs", "sign-encoding"]
    if program.info()["build"]["mpi"]:
        parts.append("gpu-beside-cpu")
    words = ("--emulated", "--seconds", "3000", "--only", ",".join(parts))
    done = bare(program.folder, bundle / "check-gpu", *words)
    assert done.returncode == 0, done.stdout + done.stderr
    verdicts = verdicts_in(program.folder / "gpu-checks/report.txt")
    assert {name: verdicts[name].split(":")[0] for name in parts} == dict.fromkeys(parts, "passed")
    assert re.search(r"sign, against its limit +[\d.]+% .* means nothing", done.stdout)


def test_without_a_gpu_a_bundle_says_what_is_missing(bundle, program):
    offers = json.loads(bare("/", program.path, "info", "--json").stdout)["offers"]
    if shutil.which("nvidia-smi") or "gpu" in offers["devices"]:
        pytest.skip("there may be a GPU here")
    done = bare(program.folder, bundle / "check-gpu", "--seconds", "3000")
    assert done.returncode == 2
    assert offers["no_gpu"] in done.stderr.splitlines()[-1]
    verdicts = verdicts_in(program.folder / "gpu-checks/report.txt")
    on_cpus = "passed" if program.info()["build"]["mpi"] else "skipped"
    assert verdicts.pop("cpu-ranks").startswith(on_cpus)
    assert set(verdicts.values()) == {"skipped: there is no usable GPU"}


def test_a_bundle_loads_only_the_c_library_from_outside(bundle, program):
    ranks = [bundle / "bin/mpirun", "-n", "2"] if program.info()["build"]["mpi"] else []
    exchange = ["comm", "--device", "cpu", "--bytes", "4K", "--samples", "1", "-n", "1"]
    log = {"LD_DEBUG": "libs", "LD_DEBUG_OUTPUT": str(program.folder / "loaded")}
    for command in (
        [*ranks, bundle / "bin/fusedstep", *exchange],
        [bundle / "bin/gpu_tests", "--gtest_list_tests"],
    ):
        done = bare("/", *command, **log)
        assert done.returncode == 0, done.stdout + done.stderr
    loaded = set()
    for path in program.folder.glob("loaded.*"):
        # The scripts that start the programs use the node's own tools, in processes of their own.
        if f"initialize program: {bundle}" in (text := path.read_text()):
            loaded |= {Path(name).resolve() for name in re.findall("calling init: (.+)", text)}
    outside = {path.name for path in loaded if bundle.resolve() not in path.parents}
    of_libc = r"ld-linux.*|lib(c|m|mvec|dl|rt|pthread|resolv|nss_\w+)\.so\.\d"
    assert {name for name in outside if not re.fullmatch(of_libc, name)} == set()
    assert {"libstdc++.so.6", *(["mca_btl_vader.so"] if ranks else [])} <= {p.name for p in loaded}
