"""A parent project takes fusedstep from a git URL, unoptimised and with -ffast-math."""

import os
import re
import shutil
from pathlib import Path

import pytest
from conftest import ROOT, cmake

ABSENT = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("MPI", "HDF5", "Boost")]
CACHE = Path(os.environ["FUSEDSTEP"]).parents[1] / "CMakeCache.txt"
HAS_KOKKOS = "\nKokkos_DIR:" in CACHE.read_text()
# What bits.cpp prints with the optimised libraries of release e96bcc1.
RELEASED_HASH = "1cbdc7e46505e642"


def test_the_kernels_need_nothing_else_and_the_digests_hold(program):
    if not shutil.which("git"):
        pytest.skip("this needs git")
    origin = program.folder / "origin"
    for name in ("comm", "docs", "kernels", "reference", "results", "scripts", "suite"):
        shutil.copytree(ROOT / name, origin / name)
    for name in ("CMakeLists.txt", "README.md"):
        shutil.copy(ROOT / name, origin)
    author = ("-c", "user.name=a", "-c", "user.email=a@example.org", "-c", "commit.gpgsign=false")
    for words in (["init", "-b", "main"], ["add", "."], [*author, "commit", "-m", "All"]):
        program.must("git", "-C", origin, *words)

    source = ROOT / "ctest/consumer/subdirectory"
    flags = (
        "-DCMAKE_CXX_FLAGS=-ffast-math",
        "-DCMAKE_BUILD_TYPE=Debug",
        "-DCMAKE_CXX_FLAGS_DEBUG=-O0",
    )
    url = f"-DFUSEDSTEP_URL={origin.as_uri()}"
    quick = ("-DCMAKE_UNITY_BUILD=ON", "-DCMAKE_UNITY_BUILD_BATCH_SIZE=0")
    few = ("-DFUSEDSTEP_BACKENDS=Portable, baseline", "-DFUSEDSTEP_ENABLE_CUDA=OFF")
    no_kokkos = ("-DFUSEDSTEP_KOKKOS=OFF", "-DCMAKE_DISABLE_FIND_PACKAGE_Kokkos=ON")
    options = (url, *flags, *ABSENT, *quick, *few, *no_kokkos)
    cmake(program, source, "a build", *options, targets=["adamw_without_kokkos", "bits"])
    assert program.must("a build/examples/adamw_without_kokkos") == "w = 3.000\n"
    assert not re.search("libkokkos|libcuda", program.must("readelf", "-d", "a build/bits"))
    hashes = dict(line.split() for line in program.must("a build/bits").splitlines())
    assert list(hashes.values()) == [RELEASED_HASH] * 2

    if HAS_KOKKOS:
        with_kokkos = ("-DFUSEDSTEP_KOKKOS=ON", "-DCMAKE_DISABLE_FIND_PACKAGE_Kokkos=OFF")
        cmake(program, source, "a build", *with_kokkos, targets=["adamw"])
        assert program.must("a build/examples/adamw") == "w = 3.000\n"

    # A parent may ask for the program too. The other tests build it.
    with_program = ("-DFUSEDSTEP_BUILD_PROGRAM=ON", "-DCMAKE_DISABLE_FIND_PACKAGE_Boost=OFF")
    cmake(program, source, "a build", *with_program, targets=["fusedstep_commit"])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["-DFUSEDSTEP_BACKENDS=portable;mmx"], "no back end 'mmx'"),
        (["-DFUSEDSTEP_BACKENDS="], "is empty"),
        (["-DFUSEDSTEP_BACKENDS=portable", "-DFUSEDSTEP_BUILD_TESTS=ON"], "need the emulated GPU"),
    ],
)
def test_a_bad_list_of_back_ends_is_refused(program, options, cause):
    script = ROOT / "scripts/cmake/Backends.cmake"
    done = program.launch([os.environ["CMAKE_COMMAND"], *options, "-P", script])
    assert done.returncode != 0
    assert cause in " ".join(done.stderr.split())
