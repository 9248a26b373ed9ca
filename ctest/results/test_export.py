import csv
import io
import json
import os
from pathlib import Path

import pytest
from conftest import strict_json
from made_up import HOSTILE, VERSION_1, case, launches, report, store

COMPARE_PY = Path("/usr/share/benchmark/compare.py")
PREFIX = Path(os.environ.get("FUSEDSTEP_PREFIX") or Path.home() / ".local/share/fusedstep")


def rows_of(program, *words):
    return list(csv.DictReader(io.StringIO(program.run("export", *words).stdout), strict=True))


def test_csv_has_every_metric_and_parameter_exactly(program):
    old = VERSION_1 / "report.json"
    cases = json.loads(old.read_text())["cases"]
    for row, each in zip(rows_of(program, old), cases, strict=True):
        assert (row["id"], row["status"], row["digest"]) == (each["id"], "ok", each["digest"])
        assert None not in [*row, *row.values()]
        assert {name: float(row[name]) for name in each["metrics"]} == {
            name: metric["value"] for name, metric in each["metrics"].items()
        }
        assert row["params.ranks"] == str(each["params"]["ranks"])


@pytest.mark.parametrize("text", [HOSTILE, "+1", "-1+1", "@SUM(A1)", "\t=1", "\r=1", ' =1,"a"'])
def test_csv_has_no_formulas(program, text):
    metrics = {text: {"value": -2.5, "unit": "1", "better": "lower"}}
    failed = case("b", status="failed", reason=text, id=text, params={text: text})
    program.write(
        "=a.json", report(case("a", metrics=metrics), failed, host=text, label=text, commit=text)
    )
    first, second = rows_of(program, "=a.json")
    for cell in [*second, *second.values()]:
        assert not cell.lstrip().startswith(tuple("=+-@"))
    assert second["label"].startswith("'")
    assert text.strip()[:20] in second["label"]
    assert "-2.5" in first.values()


def test_repetitions_are_launches_or_else_samples(program):
    def times(reports):
        program.run("export", store(program, "all", reports), "--out=out.json")
        entries = strict_json((program.folder / "out.json").read_text())["benchmarks"]
        return [(each["name"], round(each["real_time"] / 1e6)) for each in entries]

    assert times(launches(1))[:3] == [("optim/a", 999), ("optim/a", 1000), ("optim/a", 1001)]
    assert times(launches(1, 2, 6)) == [
        *[("optim/a", time) for time in (1000, 2000, 6000)],
        ("optim/a_mean", 3000),
        ("optim/a_median", 2000),
        ("optim/a_stddev", 2646),
    ]


def test_compare_py_reads_it(program):
    if not COMPARE_PY.exists() or not (PREFIX / "scipy/installed").exists():
        pytest.skip("Google Benchmark's compare.py or SciPy is missing; see scripts/setup --tests")
    for name, time in (("base", 1), ("new", 1.5)):
        cases = [report(case("a", time + i / 1000), case("b", status="failed")) for i in range(9)]
        done = program.run(
            "export", store(program, name, cases), "--format=gbench", f"--out={name}.out"
        )
        assert "optim/b" in done.stderr
    done = program.launch(
        [
            PREFIX / "scipy/bin/python",
            "-B",
            COMPARE_PY,
            "-d",
            "diff.json",
            "benchmarks",
            "base.out",
            "new.out",
        ]
    )
    assert done.returncode == 0, done.stderr
    found = json.loads((program.folder / "diff.json").read_text())[0]
    assert found["name"] == "optim/a"
    assert found["measurements"][0]["time"] == pytest.approx(0.5)
    assert found["utest"]["time_pvalue"] < 0.01


def test_a_run_that_did_not_finish_shows_in_every_export(program):
    store(program, "all", [report(case("a")), report(case("a"), complete=False)])
    assert [row["complete"] for row in rows_of(program, "all")] == ["true", "false"]
    for flag in ("--format=csv", "--format=gbench"):
        done = program.run("export", "all", flag)
        assert "all/1.json did not finish" in done.stderr
    assert strict_json(done.stdout)["context"]["unfinished"] == "all/1.json"
    assert program.run("export", "all/0.json").stderr == ""


def test_times_do_not_hide_that_another_launch_was_wrong(program):
    store(program, "all", [report(case("a")), report(case("a", status="wrong"))])
    done = program.run("export", "all", "--format=gbench")
    assert "optim/a" in done.stderr
    assert strict_json(done.stdout)["context"]["wrong_or_failed"] == "optim/a"


def test_csv_ends_with_the_run_the_seed_the_spread_and_the_warnings(program):
    cases = case("a", samples=[1, 2, 6]), case("b", samples=[4]), case("c", status="failed")
    warnings = {"one": "=first, of two", "two": "second"}
    program.write("a.json", report(*cases, run_id="-7", seed=str(2**64 - 1), warnings=warnings))
    three, one, none = rows_of(program, "a.json")
    assert ",".join(three).startswith("report,started,label,hosts,commit,id,status,reason,digest,t")
    spread = ("sample_count", "sample_min", "sample_max", "sample_stddev", "spread")
    assert list(three)[-10:] == ["complete", "run_id", "seed", *spread, "warnings", "planted"]
    assert (three["run_id"], three["seed"]) == ("'-7", "18446744073709551615")
    assert three["warnings"] == "'=first, of two; second"
    assert [float(three[name]) for name in spread] == pytest.approx([3, 1, 6, 7**0.5, 7**0.5 / 3])
    assert [one[name] for name in spread] == ["1", "4", "4", "", ""]
    assert [none[name] for name in spread] == ["0", "", "", "", ""]
