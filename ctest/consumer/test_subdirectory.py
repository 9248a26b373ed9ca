"""A parent project takes fusedstep from a git URL, unoptimised and with -ffast-math."""

import os
import shutil

import pytest
from conftest import ROOT, cmake

ABSENT = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("MPI", "HDF5", "Boost")]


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
    cmake(program, source, "a build", url, *flags, *ABSENT, "-DCMAKE_UNITY_BUILD=ON")
    assert program.must("a build/examples/adamw") == "w = 3.000\n"

    with_program = ("-DFUSEDSTEP_BUILD_PROGRAM=ON", "-DCMAKE_DISABLE_FIND_PACKAGE_Boost=OFF")
    cmake(program, source, "a build", *with_program)
    program.must(os.environ["CMAKE_COMMAND"], "--install", "a build", "--prefix", "prefix")
    for folder in ("origin", "a build"):
        shutil.rmtree(program.folder / folder)
    program.must("prefix/bin/fusedstep", "verify", "--out=report.json")
    report = program.read_report()
    assert "ok" in {case["status"] for case in report["cases"]}
    assert "-ffast-math" in report["context"]["build"]["flags"]
    assert "debug_build" in report["context"]["warnings"]
