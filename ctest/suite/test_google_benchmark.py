import os
import statistics
from pathlib import Path

import pytest
from conftest import BRIEF, SMALL_TRAINING, strict_json

COMPARE_PY = Path("/usr/share/benchmark/compare.py")
PREFIX = Path(os.environ.get("FUSEDSTEP_PREFIX") or Path.home() / ".local/share/fusedstep")
CASES = ("comm", "--device=cpu", "--bytes=4K,8K", "--codec=exact,sign")
IDS = [
    f"comm/allreduce/bytes={size}/codec={codec}/ranks=1"
    for size in (4096, 8192)
    for codec in ("exact", "sign")
]


def benchmarks(program, name="out.json"):
    return strict_json((program.folder / name).read_text())["benchmarks"]


def test_the_json_has_the_samples_of_the_report(program):
    report = program.report(*CASES, "--samples=3", "-n2", "--benchmark_out=out.json")
    entries = benchmarks(program)
    assert [case["id"] for case in report["cases"]] == IDS
    for case in report["cases"]:
        runs = [entry for entry in entries if entry["name"] == case["id"]]
        assert [(run["iterations"], run["time_unit"]) for run in runs] == [(2, "ns")] * 3
        assert [run["real_time"] / 1e9 for run in runs] == pytest.approx(case["samples"])
        for role in ("limit", "baseline"):
            assert [run[f"{role}_time"] for run in runs] == pytest.approx(case[role]["samples"])
        (median,) = [entry for entry in entries if entry["name"] == case["id"] + "_median"]
        assert median["real_time"] / 1e9 == pytest.approx(statistics.median(case["samples"]))


def test_a_training_is_one_repetition_with_its_own_time(program):
    (case,) = program.trained(*SMALL_TRAINING, "--steps=3", "--benchmark_out=out.json")
    (run,) = benchmarks(program)
    assert run["name"] == case["id"]
    assert run["real_time"] / 1e9 == pytest.approx(case["metrics"]["time"]["value"])


def test_a_wrong_case_has_no_time_to_compare(program):
    program.run(*CASES, "--plant-fault=0", "--benchmark_out=out.json", code=1)
    assert benchmarks(program) == []


@pytest.mark.parametrize(
    ("pattern", "selected"),
    [
        ("all", [0, 1, 2, 3]),
        ("sign", [1, 3]),
        ("-sign", [0, 2]),
        ("^comm.*=8192/.*ranks=1$", [2, 3]),
    ],
)
def test_the_filter_selects_what_is_listed_and_run(program, pattern, selected):
    words, wanted = (*CASES, f"--benchmark_filter={pattern}"), [IDS[i] for i in selected]
    assert program.run(*words, "--benchmark_list_tests=true").stdout.split() == wanted
    assert [case["id"] for case in program.report(*words)["cases"]] == wanted


def test_a_case_that_is_filtered_out_need_not_fit(program):
    report = program.report("comm", "--bytes=4K,1T", "--benchmark_filter==4096/")
    assert [case["params"]["bytes"] for case in report["cases"]] == [4096]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--benchmark_filter=nothing"], "Failed to match any benchmarks"),
        (["--benchmark_filter=("], "is not a regular expression"),
        (["--benchmark_filter=" + "(){1000}" * 40], "is too large"),
        (["--benchmark_out_format=csv"], "only json"),
        (["--benchmark_out=notes.txt"], "notes.txt"),
        (["--benchmark_out=no/out.json"], "no/out.json"),
        (["--benchmark_out=a.json", "--out=./a.json"], "are both"),
    ],
)
def test_bad_flags_are_refused(program, words, cause):
    program.write("notes.txt", "mine")
    assert cause in program.refusal(*CASES, *words)


def test_a_filter_cannot_choose_the_training_of_a_checkpoint(program):
    words = ("train", *SMALL_TRAINING, "--codec=exact,sign", "--checkpoint-dir=saved")
    assert "excludes" in program.refusal(*words, "--benchmark_filter=sign")


def test_an_earlier_file_is_replaced(program):
    for pattern in ("exact", "sign"):
        program.run(*CASES, *BRIEF, f"--benchmark_filter={pattern}", "--benchmark_out=out.json")
    assert [entry["name"] for entry in benchmarks(program)] == [IDS[1], IDS[3]]


def test_variables_of_the_environment_change_nothing(program):
    env = {
        "BENCHMARK_REPETITIONS": "3",
        "BENCHMARK_FILTER": "none",
        "BENCHMARK_LIST_TESTS": "true",
        "BENCHMARK_REPORT_AGGREGATES_ONLY": "true",
        "BENCHMARK_OUT": "stray",
        "BENCHMARK_FORMAT": "x",
        "BENCHMARK_TIME_UNIT": "x",
    }
    (case,) = program.report("comm", "--bytes=4K", "--samples=2", env=env)["cases"]
    assert len(case["samples"]) == 2
    assert not (program.folder / "stray").exists()


def test_compare_py_runs_the_program_and_reads_its_json(program):
    if not COMPARE_PY.exists() or not (PREFIX / "scipy/installed").exists():
        pytest.skip("Google Benchmark's compare.py or SciPy is missing; see scripts/setup --tests")
    compare = (PREFIX / "scipy/bin/python", "-B", COMPARE_PY, "-d", "diff.json", "benchmarks")
    program.must(*compare, program.path, program.path, *CASES, "-n1")
    found = {row["name"]: row for row in strict_json((program.folder / "diff.json").read_text())}
    assert [len(found[name]["measurements"]) for name in IDS] == [9] * 4
