"""The gate passes only on evidence: what it compared, and which launches count as new."""

import json
import shutil
from xml.etree import ElementTree

import pytest
from made_up import case, judged, launches, report, store, verdicts

ALLOWANCES = ("--allow-failed", "--allow-missing", "--allow-unchecked")


def unchecked(name, time=1.0):
    return case(name, time, digest=None)


def days(first, last, time):
    return [report(case("a", time * (1 + day / 300)), day=day) for day in range(first, last)]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("skipped", "skipped"),
        ("skipped", "ok"),
        ("failed", "ok"),
        ("ok", "skipped"),
        ("ok", "failed"),
    ],
)
def test_no_flag_passes_a_comparison_of_nothing(program, before, after):
    sides = [report(case("a", status=before))], [report(case("a", status=after))]
    summary = " ".join(judged(program, *sides, *ALLOWANCES, code=4)["summary"])
    assert "a pass needs one" in summary
    assert "would pass" not in summary
    junit = program.run("compare", "base", "new", *ALLOWANCES, "--format=junit", code=4).stdout
    assert ElementTree.fromstring(junit).find("testsuite").get("errors") == "1"


def test_a_digest_or_a_time_is_evidence_by_itself(program):
    untimed = [report(case("a", samples=[], metrics={}))]
    assert verdicts(program, untimed, untimed) == ["same"]
    found = judged(program, [report(unchecked("a"))], [report(unchecked("a"))])
    assert "The bits of 1 case were not compared with the base." in found["summary"]
    neither = [report(case("a", samples=[], metrics={}, digest=None))]
    judged(program, neither, neither, code=4)


def test_reports_without_results_are_not_pinned(program):
    for status in ("skipped", "failed"):
        folder = store(program, "none", [report(case("a", status=status))])
        assert "no case has a digest" in program.refusal("pin", folder, "--allow-failed")


def test_a_case_that_the_base_has_checked_must_be_checked(program):
    base, new = [report(case("a"), case("b"))], [report(case("a"), unchecked("b"))]
    found = judged(program, base, new, "--allow-failed", "--allow-missing", code=4)
    assert [each["verdict"] for each in found["cases"]] == ["same", "unchecked"]
    assert "It would pass with --allow-unchecked." in found["summary"]
    assert verdicts(program, base, new, "--allow-unchecked") == ["same", "unchecked"]
    assert verdicts(program, new, base) == ["same", "same"]
    assert "unchecked" not in verdicts(program, base, [*new, *base])


def test_an_unchecked_training_counts_only_if_its_digest_is_compared(program):
    training = case("train/a", details={"checked": False})
    base = [report(case("train/a"))]
    assert verdicts(program, base, [report(training)]) == ["same"]
    assert verdicts(program, base, [report(training, seed="1")], code=4) == ["unchecked"]


def test_allowing_one_shortfall_hides_no_other(program):
    failed = report(case("a", status="failed"))
    assert verdicts(program, launches(1), [report(unchecked("a", 3))], *ALLOWANCES, code=3) == [
        "slower"
    ]
    both = [report(unchecked("a")), failed]
    summary = judged(program, launches(1), both, code=4)["summary"]
    assert "It would pass with --allow-failed and --allow-unchecked." in summary
    assert verdicts(program, launches(1), both, "--allow-failed", code=4) == ["unchecked"]
    untimed = [report(case("a", samples=[], metrics={})), failed]
    assert verdicts(program, launches(1), untimed, "--allow-failed", code=4) == ["missing"]


def test_a_sweep_whose_digests_disagree_is_wrong(program):
    broken = [report(case("a", details={"sweep": {"digest_held": False}}))]
    assert verdicts(program, broken, broken, *ALLOWANCES, code=1) == ["changed bits"]
    assert "did not hold" in program.refusal("pin", "new")


def test_an_uneven_slowdown_fails_with_an_interval_that_says_so(program):
    base = launches(1, 1.002, 0.998, 1.001)
    (found,) = judged(program, base, launches(1.5, 1.5, 1.6, 40), code=3)["cases"]
    assert 0.4 < found["interval"][0] < 0.6 < found["change"] < found["interval"][1]


@pytest.mark.parametrize("base", ["pinned.json", "copy"])
def test_launches_of_the_base_are_not_new_wherever_they_lie(program, base):
    store(program, "first/old", days(0, 16, 1))
    program.run("pin", "first", "--out=pinned.json")
    shutil.copytree(program.folder / "first", program.folder / "copy")
    (program.folder / "first").rename(program.folder / "all")
    store(program, "all/late", days(16, 18, 4))
    done = program.run("compare", base, "all", code=3)
    assert "16 launches of the base and 2 new" in done.stdout
    assert "16 reports of the base out of the new side" in done.stderr
    assert "The gate fails" in program.run("report", "all", f"--base={base}", "--out=-").stdout


def test_a_pinned_launch_stays_in_the_base_when_others_are_deleted(program):
    program.run("pin", store(program, "all", days(0, 20, 1)), "--out=pinned.json")
    store(program, "all", [*days(4, 20, 1), *days(20, 22, 4)])
    done = program.run("compare", "pinned.json", "all", code=3)
    assert "20 launches of the base and 2 new" in done.stdout


def test_pin_adds_only_new_cases_that_are_sound_and_keeps_a_fleets_hosts(program):
    def add(*reports):
        return program.run("pin", store(program, "night", reports), "--add", "--out=pinned.json")

    fleet = {"slow": ["node2"], "hosts": 2}
    first = store(program, "first", [{**report(case("a")), "fleet": fleet}])
    program.run("pin", first, "--out=pinned.json")
    others = case("a", 9), case("b"), case("c", status="failed")
    said = add(*(report(*others, case("d", digest=digit * 16), day=1) for digit in "12")).stderr
    assert "1 new case joined" in said
    assert "optim/c and optim/d" in said.replace(", optim", " and optim")
    assert "no case joined" in add(report(case("a", 9), case("b", 9), day=2)).stderr
    pinned = json.loads((program.folder / "pinned.json").read_text())["reports"]
    assert [[one["id"] for one in each["report"]["cases"]] for each in pinned] == [
        ["optim/a"],
        ["optim/b"],
        ["optim/b"],
    ]
    assert pinned[0]["report"]["fleet"] == fleet
