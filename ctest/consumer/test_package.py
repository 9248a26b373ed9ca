"""CPack's archive, unpacked elsewhere: the program, the examples and ReFrame's check."""

import json
import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest
from conftest import BRIEF, ROOT, Program, cmake

BUILD = Path(os.environ["FUSEDSTEP"]).parents[1]
EXAMPLES = "share/doc/fusedstep/docs/examples"
# Parts of the symbols of the emulator, Boost.Context, the limit loops and hwloc.
GEAR = ("emulator::", "fcontext", "Traffic", "hwloc_")


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    packer = Program(tmp_path_factory.mktemp("package"))
    cpack = Path(os.environ["CMAKE_COMMAND"]).with_name("cpack")
    packer.must(cpack, "--config", BUILD / "CPackConfig.cmake", "-B", packer.folder)
    (archive,) = packer.folder.glob("fusedstep-*.tar.gz")
    with tempfile.TemporaryDirectory(prefix="fusedstep prefix ") as folder:
        packer.must("tar", "-xf", archive, "-C", folder, "--strip-components=1")
        yield Path(folder)


@pytest.fixture(scope="module")
def examples(prefix, tmp_path_factory):
    user = Program(tmp_path_factory.mktemp("examples"))
    cmake(user, prefix / EXAMPLES, ".", f"-Dfusedstep_ROOT={prefix}")
    return user.folder


def built(example):
    if not example.exists():
        pytest.skip("this build lacks MPI, HDF5, Kokkos or CUDA")
    return example


def gear_in(program, binary):
    symbols = program.must("nm", "--demangle", binary)
    return {name for name in GEAR if name in symbols}


def test_it_holds_what_jobs_need(prefix):
    share = prefix / "share/fusedstep"
    for name in ("plans/quick.json", "report.schema.json", "digests.json", "slurm/train.sbatch"):
        assert (share / name).is_file()
    assert (prefix / "bin/fusedstep-job.sh").is_file()


def test_it_holds_each_released_file(prefix):
    released = (ROOT / "ctest/release/installed_files.txt").read_text().split()
    absent = {name for name in released if not (prefix / name).exists()}
    assert absent == set()


def test_a_night_runs_with_the_checkout_out_of_sight(program, prefix):
    hide = 'mount -t tmpfs none "$0" && mount -t tmpfs none "$1" && cd "$2" && shift 2 && "$@"'
    hidden = ("unshare", "--mount", "sh", "-c", hide, BUILD, ROOT, prefix)
    if program.launch([*hidden, "true"]).returncode != 0:
        pytest.skip("this system does not allow mount namespaces")
    flags = [f"--run-flag={word}" for word in (*BRIEF, "--filter=model=resnet50")]
    program.must(*hidden, "share/fusedstep/nightly", "store", "--launcher=", "--launches=1", *flags)
    assert "resnet50" in (prefix / "store/index.html").read_text()


def test_a_user_of_the_kernels_needs_no_mpi_hdf5_boost_or_cuda(program, prefix):
    names = ("MPI", "HDF5", "Boost", "CUDAToolkit")
    absent = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in names]
    cmake(program, prefix / EXAMPLES, ".", f"-Dfusedstep_ROOT={prefix}", *absent)
    for example in ("adamw_without_kokkos", "adamw"):
        assert program.must(built(program.folder / example)) == "w = 3.000\n"
        assert not re.search("libmpi|hdf5|boost|libcuda", program.must("readelf", "-d", example))
        assert gear_in(program, example) == set()


def test_the_example_for_cuda_says_what_is_missing(program, examples):
    done = program.launch([built(examples / "adamw_on_cuda")], env={"CUDA_VISIBLE_DEVICES": ""})
    assert done.returncode == 2
    assert re.search("driver|no GPU", done.stdout)


@pytest.mark.parametrize(
    ("name", "printed"),
    [
        ("adamw_on_cuda", "w = 0.500\n"),
        ("adamw_in_a_graph", "the last step was taken\nw = 0.400\n"),
    ],
)
def test_an_example_for_cuda_takes_its_steps_on_a_gpu(program, examples, name, printed):
    done = program.launch([built(examples / name)])
    if done.returncode == 2 and re.search("driver|no GPU", done.stdout):
        pytest.skip(done.stdout)
    assert done.stdout == printed


def test_the_libraries_hold_no_test_or_benchmark_gear(program, prefix):
    found = {path.name: gear_in(program, path) for path in prefix.rglob("libfusedstep_*.a")}
    assert found.pop("libfusedstep_emulator.a") == {"emulator::", "fcontext"}
    libraries = ("kernels", "comm", "tune", "checkpoint")
    assert found == {f"libfusedstep_{name}.a": set() for name in libraries}
    assert gear_in(program, prefix / "bin/fusedstep") == set(GEAR)


def test_asking_for_the_emulator_without_boost_names_the_cause(program, prefix):
    lines = "cmake_minimum_required(VERSION 3.22)\nproject(user CXX)\n"
    program.write("CMakeLists.txt", lines + "find_package(fusedstep REQUIRED COMPONENTS emulator)")
    options = (f"-Dfusedstep_ROOT={prefix}", "-DCMAKE_DISABLE_FIND_PACKAGE_Boost=ON")
    settings = ("-C", BUILD / "ctest/consumer_settings.cmake")
    done = program.launch([os.environ["CMAKE_COMMAND"], *settings, *options, "-S.", "-Bout"])
    assert done.returncode != 0
    assert "needs Boost.Context" in " ".join(done.stderr.split())


def test_the_compressed_sum_is_near_the_exact_one(program, examples):
    out = program.must(built(examples / "compressed_all_reduce"), ranks=3)
    assert (
        0 < float(out.split()[-1]) < 0.03
    )  # Half of 1/127 from each rank, and of 3/127 from the sum.


def test_the_training_loop_resumes_on_other_ranks(program, examples):
    loop = built(examples / "training_loop")
    unbroken = program.must(loop, "one", 200, ranks=1)
    assert (
        program.must(loop, "two", 120, ranks=2) + program.must(loop, "two", 200, ranks=3)
        == unbroken
    )
    assert float(unbroken.split()[-1]) < 0.1  # The workers' targets have a variance of 0.078.


@pytest.mark.parametrize("name", sorted(path.stem for path in ROOT.glob("docs/examples/*.cpp")))
def test_the_manual_quotes_the_examples(name):
    pages = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    (quoted,) = re.findall(rf"\(examples/{name}\.cpp\).*?```cpp\n(.*?)```", pages, re.DOTALL)
    assert "".join(quoted.split()) in "".join(
        (ROOT / f"docs/examples/{name}.cpp").read_text().split()
    )


def test_reframe_passes_a_right_program_and_fails_a_wrong_one(program, prefix):
    private = Path(os.environ.get("FUSEDSTEP_PREFIX", Path.home() / ".local/share/fusedstep"))
    if not (reframe := shutil.which("reframe", path=f"{private}/reframe/bin:{os.environ['PATH']}")):
        pytest.skip("ReFrame is not installed")

    def results(path, *words):
        check = prefix / "share/fusedstep/reframe_checks.py"
        settings = ["-S", f"program={path}", "-S", "model=3x64", "-S", "message=4K"]
        command = [reframe, "-c", check, "-r", "--exec-policy=serial", "--report-file=runs.json"]
        done = program.launch([*command, *settings, *words], env={"HOME": str(program.folder)})
        assert (program.folder / "runs.json").exists(), done.stdout + done.stderr
        return json.loads((program.folder / "runs.json").read_text())["runs"][0]["testcases"]

    right = results(prefix / "bin/fusedstep")
    assert [case["result"] for case in right] == ["pass"] * 3
    assert sum(len(case["perfvalues"]) for case in right) == 6
    faulty = program.folder / program.write(
        "faulty", '#!/bin/sh\nexec "$FUSEDSTEP" "$@" --plant-fault=0'
    )
    faulty.chmod(0o755)
    assert [case["result"] for case in results(faulty, "-n", ".*optim")] == ["fail"]
