"""What configuring the project decides about CUDA and Kokkos. Nothing is built."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
from conftest import ROOT

STAND_IN = f"-DKokkos_DIR={ROOT}/scripts/cmake/kokkos_stand_in"
LIBRARIES_ALONE = (
    *(f"-DFUSEDSTEP_{name}=OFF" for name in ("BUILD_PROGRAM", "ENABLE_MPI", "ENABLE_HDF5")),
    "-DFUSEDSTEP_BACKENDS=portable",
)
needs_nvcc = pytest.mark.skipif(not shutil.which("nvcc"), reason="this needs nvcc")


def configure(program, *options, source=ROOT):
    """CMake's exit code, and its words on one line."""
    command = [os.environ["CMAKE_COMMAND"], "-S", source, "-B", "out", *LIBRARIES_ALONE, *options]
    done = program.launch(command)
    return done.returncode, " ".join((done.stdout + done.stderr).split())


def commands_for_nvcc(program):
    """The commands that Kokkos would send to nvcc, by the names of the sources in them."""
    commands = {}
    for entry in json.loads((program.folder / "out/compile_commands.json").read_text()):
        if "-DKOKKOS_DEPENDENCE" in entry["command"]:
            for source in re.findall(r'#include "(.*)"', Path(entry["file"]).read_text()):
                commands[Path(source).name] = entry["command"]
    return commands


def assert_only_kernels_go_to_nvcc_and_none_is_contracted(program):
    commands = commands_for_nvcc(program)
    kernels = {path.name for path in ROOT.glob("kernels/*/*_kernels.cpp")}
    kernels -= {path.name for path in ROOT.glob("kernels/limits/*")}
    assert set(commands) == kernels | {"kokkos_launcher.cpp", "kokkos_device_launcher.cpp"}
    assert all("--fmad=false" in command for command in commands.values())


@needs_nvcc
@pytest.mark.parametrize("compiler", ["g++", "clang++-19"])
def test_an_installed_kokkos_with_cuda(program, compiler):
    if not shutil.which(compiler):
        pytest.skip(f"this needs {compiler}")
    options = (f"-DCMAKE_CXX_COMPILER={compiler}", "-DFUSEDSTEP_ENABLE_CUDA=OFF")
    status, said = configure(program, STAND_IN, "-DCMAKE_UNITY_BUILD=ON", *options)
    assert status == 0, said
    assert_only_kernels_go_to_nvcc_and_none_is_contracted(program)

    status, said = configure(program, "-DKokkos_ENABLE_COMPILE_AS_CMAKE_LANGUAGE=ON")
    assert status != 0
    assert "~cmake_lang" in said


@needs_nvcc
def test_a_kokkos_with_cuda_in_the_parent_project(program):
    # Such a Kokkos has its options in the cache, and sets neither its devices nor its compiler.
    parent = f"""
        cmake_minimum_required(VERSION 3.16)
        project(parent CXX)
        option(Kokkos_ENABLE_CUDA "" ON)
        add_library(Kokkos::kokkos INTERFACE IMPORTED)
        target_compile_definitions(Kokkos::kokkos INTERFACE KOKKOS_DEPENDENCE)
        add_subdirectory("{ROOT}" fusedstep)
    """
    program.write("CMakeLists.txt", parent)
    options = ("-DCMAKE_CXX_COMPILER=g++", "-DCMAKE_UNITY_BUILD=ON", "-DFUSEDSTEP_ENABLE_CUDA=OFF")
    status, said = configure(program, *options, source=".")
    assert status == 0, said
    assert_only_kernels_go_to_nvcc_and_none_is_contracted(program)
    if Path(shutil.which("nvcc")).parents[1].joinpath("include/nccl.h").exists():
        assert "NCCL ON" in said


@needs_nvcc
def test_nvcc_wrapper_is_refused_as_the_compiler(program):
    lines = '#!/bin/sh\n[ "$1" = --version ] && exec nvcc "$1"\nexec g++ "$@"\n'
    wrapper = program.folder / program.write("nvcc_wrapper", lines)
    wrapper.chmod(0o755)
    status, said = configure(program, f"-DCMAKE_CXX_COMPILER={wrapper}")
    assert status != 0
    assert "CXX=g++" in said


@needs_nvcc
def test_the_architectures_are_those_given(program):
    options = ("-DFUSEDSTEP_KOKKOS=OFF", "-DCMAKE_CXX_COMPILER=g++")
    status, said = configure(program, *options, "-DCMAKE_CUDA_ARCHITECTURES=86-real;90")
    assert status == 0, said
    assert re.search(r"Kokkos OFF, CUDA [\d.]+ \(sm_86, sm_90\)", said)

    status, said = configure(program, "-DCMAKE_CUDA_ARCHITECTURES=hopper")
    assert status != 0
    assert "'hopper' in CMAKE_CUDA_ARCHITECTURES" in said

    # An nvcc that cannot serve leaves a build for the CPU, unless CUDA was asked for.
    status, said = configure(program, "-DCMAKE_CUDA_ARCHITECTURES=11")
    assert status == 0, said
    assert "built without its CUDA launcher" in said
    assert "CUDA OFF" in said
    status, said = configure(program, "-DFUSEDSTEP_ENABLE_CUDA=ON")
    assert status != 0
    assert "cannot compile for sm_11" in said
