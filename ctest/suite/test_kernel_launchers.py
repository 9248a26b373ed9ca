"""--kernel-launcher, and how reports of different launchers are kept apart."""

import json

import pytest
from conftest import BRIEF, region_tool, require_kokkos, strict_json

SMALL = ("optim", "--model=3x1001", "--threads=2")
PLAIN = "--kernel-launcher=plain"


def test_openmps_threads_give_the_published_digests(program):
    simd = program.offers()["simd"][-1]
    done = program.run("verify", PLAIN, "--simd", simd, "--threads=2", "--out=report.json")
    assert "the published digests" in done.stdout
    report = program.read_report()
    (rank,) = report["context"]["ranks"]
    assert (rank["device"], rank["kernel_launcher"], rank["threads"]) == ("cpu", "plain", 2)
    assert sum(case["status"] == "ok" for case in report["cases"]) >= 81


def test_a_launcher_changes_no_id_or_digest_and_its_times_are_kept_apart(program):
    require_kokkos()
    cases = {}
    for name in ("kokkos", "plain"):
        program.run(*SMALL, *BRIEF, "--kernel-launcher", name, f"--out={name}.json")
        (cases[name],) = program.read_report(f"{name}.json")["cases"]
    assert all(cases["kokkos"][key] == cases["plain"][key] for key in ("id", "digest"))
    assert cases["plain"]["params"] == {**cases["kokkos"]["params"], "kernel_launcher": "plain"}
    assert [case["baseline"]["name"] for case in cases.values()] == ["plain Kokkos", "plain OpenMP"]

    compared = program.run("compare", "kokkos.json", "plain.json", "--threshold=1000000%").stdout
    assert "kernel_launcher=kokkos -> kernel_launcher=plain" in compared
    assert "kernel_launcher: kokkos -> plain" in compared
    (group,) = strict_json(program.run("history", ".", "--json").stdout)["groups"]
    assert len(group["cases"]) == 2


def test_a_report_that_names_no_launcher_ran_on_kokkos(program):
    require_kokkos()
    report = program.report(*SMALL)
    del report["context"]["ranks"][0]["kernel_launcher"]
    program.write("older.json", report)
    compared = program.run("compare", "older.json", "report.json").stdout
    assert "kernel_launcher" not in compared


def test_a_run_is_not_resumed_on_another_launcher(program):
    require_kokkos()
    program.write("plan.json", {"cases": [{"command": "optim", "model": "1x10"}]})
    words = ("run", "plan.json", *BRIEF, "--threads=1", "--out=report.json", "--resume")
    program.run(*words)
    assert "differs from that one in kernel launcher" in program.refusal(*words, PLAIN)


def test_a_profile_of_another_launcher_is_warned_of(program):
    def stderr_with(**conditions):
        part = {"settings": {"prefetch": 64}, **conditions}
        program.write("profile.json", {"schema": "fusedstep-profile/1", "kernel": part})
        return program.run(*SMALL, *BRIEF, PLAIN, "--profile=profile.json").stderr

    assert "with kernel_launcher kokkos, but this job has plain" in stderr_with(device="cpu")
    assert "kernel_launcher" not in stderr_with(device="cpu", kernel_launcher="plain")
    assert "kernel_launcher" not in stderr_with()


def test_a_tuner_records_its_launcher(program):
    program.run("tune", "kernel", *SMALL[1:], *BRIEF, PLAIN, "--profile=profile.json")
    profile = json.loads((program.folder / "profile.json").read_text())
    assert profile["kernel"]["kernel_launcher"] == "plain"


@pytest.mark.parametrize("command", [("sweep", "plan.json", "--launcher=none"), ("accept",)])
def test_the_processes_of_a_command_take_its_launcher(program, command, monkeypatch):
    monkeypatch.delenv("SLURM_JOB_NODELIST", raising=False)
    program.write("plan.json", {"cases": [{"command": "optim", "model": "1x10"}]})
    words = ("--model=1x1024",) if command == ("accept",) else ("--launches=1",)
    program.run(*command, *words, PLAIN, "--threads=1", "--samples=1", "--out=report.json")
    report = program.read_report()
    assert {rank["kernel_launcher"] for rank in report["context"]["ranks"]} == {"plain"}


def test_a_kokkos_tool_without_kokkos_is_warned_of(program):
    done = program.run(*SMALL, *BRIEF, PLAIN, env={"KOKKOS_TOOLS_LIBS": region_tool()})
    assert "KOKKOS_TOOLS_LIBS has no effect" in done.stderr


def test_info_lists_the_launchers_of_the_build(program):
    info = program.info()
    build, launchers = info["build"], info["offers"]["kernel_launchers"]
    assert launchers["cpu"] == ["kokkos"] * bool(build["kokkos_backends"]) + ["plain"]
    assert ("plain" in launchers["gpu"]) == ("sm_" in build["cuda_architectures"])
    assert "choose from auto, kokkos, plain" in program.refusal("info", "--kernel-launcher=cuda")
