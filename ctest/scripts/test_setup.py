import shutil

from conftest import ROOT

SETUP = ROOT / "scripts/setup"


def test_no_install_lists_all_that_is_missing_at_once(program):
    hidden = "".join(
        f"set(CMAKE_DISABLE_FIND_PACKAGE_{name} ON)\n"
        for name in ("Kokkos", "Boost", "MPI", "GTest")
    )
    env = {"CMAKE_TOOLCHAIN_FILE": str(program.folder / program.write("hide.cmake", hidden))}
    done = program.launch([SETUP, "--no-install"], env=env)
    assert done.returncode == 2
    listed = {tuple(line.split()[:2]) for line in done.stderr.splitlines() if line.startswith("  ")}
    assert {("Kokkos", "4.6"), ("Boost", "1.81"), ("MPI", "3.0")} <= listed
    assert "GTest" not in done.stderr
    assert "GTest" in program.launch([SETUP, "--no-install", "--tests"], env=env).stderr


def test_no_install_works_without_cmake_or_a_compiler(program):
    tools = program.folder / "bin"
    tools.mkdir()
    for name in ("bash", "dirname", "basename", "mktemp", "rm"):
        (tools / name).symlink_to(shutil.which(name))
    done = program.launch([SETUP, "--no-install"], env={"PATH": str(tools), "CXX": "c++"})
    assert done.returncode == 2
    for name in ("g++", "cmake", "make", "MPI"):
        assert f"\n  {name} " in done.stderr


def test_an_unknown_option_is_refused(program):
    done = program.launch([SETUP, "--frobnicate"])
    assert done.returncode == 2
    assert "--frobnicate" in done.stderr
