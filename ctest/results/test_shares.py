"""A sweep's shares and their merged report count once."""

import csv
import io
import json

from conftest import strict_json
from made_up import case, report, store


def share(number, *points, day=0, complete=True):
    cases = [case(f"p{i}", 1 + i + day / 100, details={"sweep": {"point": i}}) for i in points]
    sweep = {"plan_digest": "1", "share": number, "shares": 2, "launches": 1}
    return report(*cases, day=day, complete=complete, sweep=sweep)


def night(program, folder, day=0):
    return store(program, folder, [share(1, 0, 2, day=day), share(2, 1, day=day)])


def exported(program, *paths):
    rows = csv.DictReader(io.StringIO(program.run("export", *paths).stdout))
    return sorted(row["id"][-1] for row in rows)


def test_every_reader_counts_them_once(program):
    night(program, "all")
    for name in ("merged", "again"):
        program.run("merge", "all", f"--out=all/{name}.json")
    assert exported(program, "all") == list("012")
    times = strict_json(program.run("export", "all", "--format=gbench").stdout)["benchmarks"]
    assert {each["repetitions"] for each in times} == {3}  # The samples of one launch.
    assert "1 report in 1 run" in program.run("history", "all").stdout
    assert "1 report<" in program.run("report", "all", "--out=-").stdout
    program.run("pin", "all", "--out=pinned.json")
    assert len(json.loads((program.folder / "pinned.json").read_text())["reports"]) == 1
    found = strict_json(program.run("compare", night(program, "old", 1), "all", "--json").stdout)
    assert {each["new"]["launches"] for each in found["cases"]} == {1}
    # The shares of another night are other launches.
    assert exported(program, "all", "old") == list("001122")


def test_pinned_shares_are_not_new_once_they_are_merged(program):
    program.run("pin", night(program, "all/first"), "--out=pinned.json")
    program.run("merge", "all/first", "--out=all/first/merged.json")
    night(program, "all/second", 1)
    found = strict_json(program.run("compare", "pinned.json", "all", "--json").stdout)
    assert {each["new"]["launches"] for each in found["cases"]} == {1}


def test_a_merge_that_its_shares_have_outgrown_does_not_count(program):
    store(program, "all", [share(1, 0, complete=False), share(2, 1)])
    program.run("merge", "all", "--out=early.json", code=4)
    assert exported(program, night(program, "all"), "early.json") == list("012")
    assert exported(program, "all/1.json", "early.json") == list("01")
