"""Conditions that make the measured times worthless must each give a warning."""

import os
import shutil

import pytest
from conftest import BRIEF, region_tool

SMALL = ("optim", "--model=3x64", *BRIEF, "--out=report.json")
CPUS = sorted(os.sched_getaffinity(0))


def warnings(program, *words, **env):
    done = program.run(*SMALL, *words, env=env)
    found = program.read_report()["context"]["warnings"]
    for text in found.values():
        assert f"warning: {text}" in done.stderr
    assert ("not to be trusted" in done.stdout) == bool(found)
    return found


def test_a_plain_run_is_warned_of_its_build_at_most(program):
    found = warnings(program, "--threads=1")
    flags = program.read_report()["context"]["build"]["flags"]
    is_debug = "-fsanitize" in flags or not ("-O2" in flags or "-O3" in flags)
    assert list(found) == ["debug_build"] * is_debug


@pytest.mark.skipif(len(CPUS) < 2, reason="this needs two CPUs")
@pytest.mark.parametrize("launcher", ["auto", "plain"])
def test_threads_pinned_to_one_cpu_are_caught_where_they_are(program, launcher):
    words = ("--threads=2", "--kernel-launcher", launcher)
    places = {"OMP_PLACES": f"{{{CPUS[0]}}},{{{CPUS[1]}}}"}
    assert "shared_cpus" in warnings(program, *words, OMP_PROC_BIND="master", **places)
    assert program.read_report()["context"]["ranks"][0]["thread_cpus"] == [str(CPUS[0])] * 2
    assert "shared_cpus" not in warnings(program, *words, OMP_PROC_BIND="spread", **places)


@pytest.mark.skipif(CPUS[:2] != [0, 1], reason="this needs the CPUs 0 and 1")
@pytest.mark.parametrize(("siblings", "warned"), [("0,1,2,3", True), ("0,2,1,3", False)])
def test_two_threads_on_one_core_are_caught(program, siblings, warned):
    host = f"package:1 core:2 pu:2(indexes={siblings})"
    places = {"OMP_PLACES": "{0},{1}", "OMP_PROC_BIND": "spread"}
    found = warnings(program, "--threads=2", HWLOC_SYNTHETIC=host, **places)
    assert ("shared_cores" in found) == warned
    assert program.read_report()["context"]["machine"]["cpus"] == 4


def test_a_kokkos_tool_is_caught(program):
    tool = region_tool()
    assert tool in warnings(program, KOKKOS_TOOLS_LIBS=tool)["profiler"]


def test_a_preloaded_profiler_is_caught(program):
    shutil.copy(os.environ["FUSEDSTEP_REGION_TOOL"], program.folder / "libmpiP.so")
    env = {"LD_PRELOAD": "./libmpiP.so", "ASAN_OPTIONS": "verify_asan_link_order=0:detect_leaks=0"}
    assert "libmpiP.so" in warnings(program, **env)["profiler"]


@pytest.mark.parametrize("count", ["SLURM_STEP_NUM_TASKS", "PMI_SIZE"])
def test_a_task_that_is_alone_among_several_is_refused(program, count):
    assert "each is alone" in program.refusal(*SMALL, env={count: "4", "SLURM_PROCID": "0"})
