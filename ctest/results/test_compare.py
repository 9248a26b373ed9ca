import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from conftest import BRIEF, strict_json
from made_up import (
    HOSTILE,
    VERSION_1,
    case,
    judged,
    launches,
    report,
    store,
    unreadable_files,
    verdicts,
)

STEADY = (1.0, 1.01, 0.99, 1.005, 0.995)


def scaled(factor):
    return launches(*(factor * time for time in STEADY))


@pytest.mark.parametrize(
    ("factor", "flags", "verdict"),
    [
        (1, [], "same"),
        (1.04, [], "same"),
        (1.15, [], "slower"),
        (0.8, [], "faster"),
        (1.04, ["--threshold=0.03"], "slower"),
        (1.15, ["--threshold=20%"], "same"),
        (1.15, ["--threshold=20"], "same"),
    ],
)
def test_a_verdict_needs_an_effect(program, factor, flags, verdict):
    code = 3 if verdict == "slower" else 0
    (found,) = judged(program, scaled(1), scaled(factor), *flags, code=code)["cases"]
    assert found["verdict"] == verdict
    assert found["change"] == pytest.approx(factor - 1)
    assert factor - 1.03 < found["interval"][0] < factor - 1 < found["interval"][1] < factor - 0.97


def test_a_verdict_needs_significance(program):
    assert verdicts(program, launches(100, 104, 98), launches(103, 99, 105)) == ["same"]
    assert verdicts(program, launches(100, 120, 85), launches(125, 95, 115)) == ["inconclusive"]


def test_samples_of_one_launch_are_no_evidence(program):
    found = judged(program, launches(1), launches(1.15))
    (only,) = found["cases"]
    assert only["verdict"] == "inconclusive"
    assert only["noise"]["assumed"]
    assert f"about {only['launches_needed']} launches" in " ".join(found["summary"])
    assert verdicts(program, launches(1), launches(1.15), "--noise=2%", code=3) == ["slower"]


def test_one_launch_catches_a_doubling_even_of_the_whole_machine(program):
    def all_at(time):
        return [report(*(case(f"c{i}", time, limit=time) for i in range(100)))]

    assert set(verdicts(program, all_at(1), all_at(2), code=3)) == {"slower"}
    assert set(verdicts(program, all_at(1), all_at(1.7))) == {"inconclusive"}


def test_half_the_bandwidth_is_a_regression(program):
    def at(rate, **more):
        metrics = {"bandwidth": {"value": rate, "unit": "B/s", "better": "higher"}, **more}
        return [report(case("a", samples=[], metrics=metrics))]

    assert verdicts(program, at(100e9), at(50e9), code=3) == ["slower"]
    assert verdicts(program, at(50e9), at(100e9)) == ["faster"]
    time = {"value": 1, "unit": "s", "better": "lower"}
    sides = at(100e9, time=time), at(50e9, time=time)
    assert verdicts(program, *sides, "--metric=bandwidth", code=3) == ["slower"]
    assert "'bandwith'" in program.refusal("compare", "base", "new", "--metric=bandwith")


def test_overlap_share_raises_no_alarm_unless_it_is_asked_for(program):
    def trainings(overlap, first_day):
        reports = []
        for day, time in enumerate(STEADY, first_day):
            training = case("train/a", time)
            if overlap:
                metric = {"value": overlap * time, "unit": "1", "better": "higher"}
                training["metrics"]["overlap_share"] = metric
            reports.append(report(training, day=day))
        return reports

    released, high, low = trainings(None, 0), trainings(0.9, 10), trainings(0.2, 20)
    assert verdicts(program, released, high) == ["same"]
    assert verdicts(program, high, low) == ["same"]
    assert verdicts(program, high, low, "--metric=overlap_share", code=3) == ["slower"]
    history = program.run("history", store(program, "all", [*released, *high, *low]))
    assert "No case has changed" in history.stdout


def test_ratios_cancel_the_machine_but_not_the_case(program):
    def night(machine, own=1):
        return [
            report(case("a", machine * own * time, limit=machine, baseline=machine * noise))
            for time, noise in zip(STEADY, (1, 1.3, 0.7, 1.2, 0.9), strict=True)
        ]

    found = judged(program, night(1), night(1.3), code=3)
    assert "limit loop took +30" in found["cases"][0]["notes"][0]
    assert verdicts(program, night(1), night(1.3), "--relative-to=limit") == ["same"]
    assert verdicts(program, night(1), night(1.3, 1.15), "--relative-to=native") == ["inconclusive"]
    (found,) = judged(program, night(1), night(0.7, 1.15), "--relative-to=auto", code=3)["cases"]
    assert (found["verdict"], found["relative_to"]) == ("slower", "limit")
    (found,) = judged(program, scaled(1), scaled(1.15), "--relative-to=limit", code=3)["cases"]
    assert found["relative_to"] == "none"
    assert "by time" in found["notes"][0]


def test_ratios_are_printed_as_run_prints_them(program):
    def nights(time, first):
        return [report(case("a", time, limit=1, baseline=6), day=first + day) for day in range(4)]

    store(program, "base", nights(2, 0))
    store(program, "new", nights(4, 4))
    for flag, before, after in [
        ("--relative-to=baseline", "3.000x baseline", "1.500x baseline"),
        ("--relative-to=limit", "50.0% of limit", "25.0% of limit"),
    ]:
        table = program.run("compare", "base", "new", flag, code=3).stdout
        assert re.search(rf"slower +{before} +{after} +\+100.0%", table)
        assert "higher is better" in table
        assert f"from {before} to {after}" in program.run("history", "base", "new", flag).stdout
    stored = strict_json(program.run("compare", "base", "new", flag, "--json", code=3).stdout)
    assert stored["cases"][0]["base"]["value"] == pytest.approx(2)


def test_ratios_to_different_baselines_are_not_compared(program):
    before = [report(case("a", time, baseline=2)) for time in STEADY]
    after = [report(case("a", time, baseline=1)) for time in STEADY]
    assert verdicts(program, before, after, "--relative-to=baseline", code=3) == ["slower"]
    for old in before:
        old["cases"][0]["baseline"]["name"] = "exact"
    (found,) = judged(program, before, after, "--relative-to=baseline")["cases"]
    assert (found["verdict"], found["relative_to"]) == ("same", "none")


def test_a_base_of_several_runs_shows_how_much_runs_differ(program):
    def nights(*levels, named=True):
        return [
            report(case("a", level * time), run_id=str(number) if named else "")
            for number, level in enumerate(levels)
            for time in STEADY * 4
        ]

    levels = (1, 1.06, 0.94, 1.03, 0.97)
    assert verdicts(program, nights(*levels, named=False), nights(1.07), code=3) == ["slower"]
    (found,) = judged(program, nights(*levels), nights(1.07))["cases"]
    assert found["verdict"] == "inconclusive"
    assert "runs differ" in found["notes"][-1]
    assert verdicts(program, nights(*levels), nights(1.15), code=3) == ["slower"]
    assert verdicts(program, nights(1), nights(1, 1.3), code=3) == ["slower"]
    assert verdicts(program, nights(1, 2), nights(4), code=3) == ["slower"]
    assert "runs differ" in program.run("pin", "base").stderr


def test_cases_may_be_missing_or_new_but_not_all(program):
    sides = [report(case("a"), case("b"))], [report(case("a"), case("c"))]
    assert verdicts(program, *sides, code=4) == ["same", "missing", "new"]
    judged(program, *sides, "--allow-failed", code=4)
    judged(program, *sides, "--allow-missing")
    store(program, "new", [report(case("c"))])
    assert "no case in common" in program.refusal("compare", "base", "new", "--allow-missing")


@pytest.mark.parametrize(
    ("before", "after", "verdict", "code", "flag"),
    [
        ("ok", "failed", "failed", 4, "--allow-failed"),
        ("failed", "failed", "failed", 4, "--allow-failed"),
        ("ok", "skipped", "missing", 4, "--allow-missing"),
        ("skipped", "skipped", "inconclusive", 0, None),
        ("failed", "ok", "new", 0, None),
        ("ok", "wrong", "changed bits", 1, None),
        ("wrong", "wrong", "changed bits", 1, None),
    ],
)
def test_statuses(program, before, after, verdict, code, flag):
    sides = [[report(case("a", status=status), case("b"))] for status in (before, after)]
    assert verdicts(program, *sides, code=code) == [verdict, "same"]
    flags = [flag] if flag else ["--allow-failed", "--allow-missing"]
    judged(program, *sides, *flags, code=0 if flag else code)


def test_one_bad_launch_counts(program):
    def but(odd, factor=1):
        return scaled(1), [*scaled(factor), odd]

    assert verdicts(program, *but(report(case("a", digest="b" * 16))), code=1) == ["changed bits"]
    failed = report(case("a", status="failed"))
    assert verdicts(program, *but(failed), code=4) == ["failed"]
    assert verdicts(program, *but(failed, 2), "--allow-failed", code=3) == ["slower"]
    assert judged(program, *but(report(complete=False)), code=4)["unfinished"] == ["new/5.json"]
    judged(program, *but(report(complete=False)), "--allow-failed")
    assert verdicts(program, scaled(1), [report(complete=False)], code=4) == ["missing"]


def test_changed_bits_outrank_a_slowdown(program):
    base = [report(case("a"), case("b"), case("c"))]
    new = [report(case("a", 3), case("b", digest="b" * 16))]
    assert verdicts(program, base, new, code=1) == ["slower", "changed bits", "missing"]


def test_digests_of_other_inputs_are_not_compared(program):
    other = report(case("a", digest="b" * 16), seed="1")
    (found,) = judged(program, launches(1), [other])["cases"]
    assert "bits not compared" in found["notes"][0]


def test_cases_are_matched_by_what_their_ids_leave_out(program):
    def on(threads, time):
        return case("a", time, params={"threads": threads})

    found = judged(program, [report(on(1, 4), on(4, 1))], [report(on(4, 3), on(1, 4))], code=3)
    assert [(each["id"], each["verdict"]) for each in found["cases"]] == [
        ("optim/a/threads=1", "same"),
        ("optim/a/threads=4", "slower"),
    ]
    (found,) = judged(program, [report(on(4, 1))], [report(on(1, 4))], code=3)["cases"]
    assert found["notes"] == ["threads=4 -> threads=1"]

    auto, mpi = {"transport": "auto"}, {"transport": "mpi"}
    both = report(case("comm/a", 1, params=auto), case("comm/a/transport=mpi", 3, params=mpi))
    alone = report(case("comm/a", 3, params=mpi))
    assert verdicts(program, [both], [alone], code=4) == ["missing", "same"]


def test_what_differs_is_listed(program):
    def built(compiler, mpi, modules, cpus, **more):
        environment = {"LOADEDMODULES": modules}
        made = report(
            case("a"), build={"compiler": compiler, "mpi": mpi}, environment=environment, **more
        )
        made["context"]["ranks"][0]["cpus"] = cpus
        made["context"]["machine"]["gpu_driver"] = compiler[-2:]
        made["context"]["slurm"] = {"SLURM_JOB_ID": cpus}
        return [made]

    base = built("GNU 12", "Open MPI 4", "gcc/12:hdf5", "0-3")
    new = built("GNU 14", "MPICH", "gcc/14:hdf5", "0", cpu="Hare", day=1)
    assert [tuple(each.values()) for each in judged(program, base, new)["differences"]] == [
        ("binding", "0-3", "0"),
        ("build.compiler", "GNU 12", "GNU 14"),
        ("build.mpi", "Open MPI 4", "MPICH"),
        ("machine.cpu", "Tortoise", "Hare"),
        ("machine.gpu_driver", "12", "14"),
        ("modules", "gcc/12", "gcc/14"),
    ]
    assert "build.mpi: Open MPI 4 -> MPICH" in program.run("compare", "base", "new").stdout


def test_all_formats_agree_and_keep_text_as_text(program):
    name = f"optim/{HOSTILE}"
    store(program, "base", [report(case(name), case("b"), case("c"), case("d"), case("e"))])
    new = report(
        case(name, 3),
        case("b", status="failed", reason=HOSTILE),
        case("d"),
        case("e", 1.1),
        host=HOSTILE,
    )
    store(program, "new", [new])
    outs = [f"--out=gate.{ending}" for ending in ("json", "md", "xml")]
    table = program.run("compare", "base", "new", *outs, code=3).stdout
    assert "\x1b" not in table
    assert re.search(r"slower +1.00 s +3.00 s +\+200.0% +\+\d+.\d% to \+\d+.\d%", table)
    assert strict_json((program.folder / "gate.json").read_text())["cases"][0]["id"] == name

    suite = ElementTree.parse(program.folder / "gate.xml").find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "errors", "skipped")] == list("5121")
    assert [each[0].tag for each in suite.iter("testcase")] == [
        "failure",
        "error",
        "error",
        "system-out",
        "skipped",
    ]
    assert suite[0].get("name") == name[:-3] + "\ufffd \ufffd"

    markdown = (program.folder / "gate.md").read_text()
    assert markdown.startswith("**The gate fails: 1 slower, 1 failed, 1 missing")
    assert not re.search(r"[<>\x1b]|(?<!\\)[\[`]|&amp", markdown)
    assert {line.count("|") for line in markdown.splitlines()} == {0, 4, 8}
    assert program.run("compare", "base", "new", "--format=markdown", code=3).stdout == markdown


def test_an_unreadable_file_is_named(program):
    store(program, "base", launches(1))
    for path, words in unreadable_files(program, "bad").items():
        for command in (["compare", "base"], ["pin"], ["export"], ["report"], ["history"]):
            message = program.refusal(*command, path)
            assert path in message
            assert words in message
    assert "bad/cut.json" in program.refusal("compare", "base", "bad")


def test_bad_usage_is_refused(program):
    store(program, "base", launches(1))
    store(program, "none", [])
    program.write("cut.json", '{"schema": "fusedstep-baseline/1", "rep')
    for words, named in [
        (["nowhere"], "nowhere"),
        (["none"], "no report in none"),
        ([], "new is required"),
        (["base", "--threshold=-1"], "'-1'"),
        (["base", "--threshold=0,05"], "'0,05'"),
        (["base", "--format=pdf"], "junit"),
        (["base", "--relative-to=moon"], "moon"),
        (["base", "--out=base/0.json"], "would overwrite"),
        (["base", "--out=cut.json"], "would overwrite"),
        (["base", "--out=nowhere/a.xml"], "nowhere/a.xml"),
    ]:
        assert named in program.refusal("compare", "base", *words)


def test_a_folder_counts_each_report_once(program):
    store(program, "base", launches(1))
    store(program, "base/deeper", launches(1))
    store(program, "new", launches(1))
    program.run("export", "base", "--out=base/export.json")
    (program.folder / "base/latest").symlink_to("deeper")
    (program.folder / "base/loop").symlink_to(".")
    program.write("base/._0.json", b"\0\5")
    program.write("base/notes.txt", "a remark")
    for _ in range(2):
        program.run("compare", "base", "new", "--out=base/gate.json")
    assert json.loads((program.folder / "base/gate.json").read_text())["launches"]["base"] == 2


def test_a_side_that_holds_the_other_hides_nothing(program):
    store(program, "all", launches(1, 1.01))
    store(program, "all/last", [report(case("a", digest="b" * 16), day=1)])
    (program.folder / "latest").symlink_to("all/last")
    assert "1 report out of the base" in program.run("compare", "all", "latest", code=1).stderr
    program.run("compare", "all/0.json", "all", code=1)


def test_copies_of_a_launch_are_pointed_out(program):
    assert "copies" in judged(program, launches(1, 1, 1), scaled(1))["cases"][0]["notes"][0]


def test_a_pinned_baseline_fails_slow_drift_until_it_is_replaced(program):
    program.run("pin", store(program, "first", scaled(1)), "--out=pinned.json")
    store(program, "first", [])
    judged(program, scaled(1.03), scaled(1.06))
    program.run("compare", "pinned.json", "new", code=3)
    program.run("pin", "new", "--out=pinned.json")
    program.run("compare", "pinned.json", "new")


def test_pin_takes_only_sound_reports_and_replaces_only_a_baseline(program):
    program.run("pin", store(program, "good", launches(1)))
    for reports, named in [
        ([report(case("a", status="wrong"))], "wrong result"),
        ([report(case("a")), report(case("a", digest="b" * 16))], "changed bits"),
        ([report(case("a"), complete=False)], "did not finish"),
        ([report(case("a", status="failed"), case("b"))], "--allow-failed"),
    ]:
        assert named in program.refusal("pin", store(program, "bad", reports))
    program.run("pin", "bad", "--allow-failed")
    assert "not a baseline" in program.refusal("pin", "good", "--out=good/0.json")


def test_a_real_slowdown_is_planted_in_one_case(program):
    cases = ("optim", "--model=3x64", "--optimizer=adam,sgd")
    first, second = program.report(*cases)["cases"]
    slowed = program.report(*cases, "--plant-slowdown=15%", f"--plant-in={second['id']}")["cases"]
    assert [each["details"].get("planted_slowdown") for each in slowed] == [None, 0.15]
    assert [each["digest"] for each in slowed] == [first["digest"], second["digest"]]
    assert "no case" in program.refusal(*cases, *BRIEF, "--plant-slowdown=15%", "--plant-in=a")


def test_version_1_is_read_by_every_command(program):
    old, pinned = VERSION_1 / "report.json", VERSION_1 / "baseline.json"
    found = strict_json(program.run("compare", pinned, old, "--json").stdout)
    cases = json.loads(old.read_text())["cases"]
    assert [(each["id"], each["verdict"]) for each in found["cases"]] == [
        (each["id"], "same") for each in cases
    ]
    for each, stored in zip(found["cases"], cases, strict=True):
        assert each["new"]["value"] == pytest.approx(stored["metrics"]["time"]["value"])
    assert f"{len(cases)} cases" in program.run("history", old).stdout
    assert cases[-1]["digest"] in program.run("export", old).stdout
    assert cases[-1]["digest"] in program.run("report", old, "--out=-").stdout


def test_no_mpi_is_started_and_the_small_program_links_none(program):
    old = VERSION_1 / "report.json"
    unusable = {"PMIX_RANK": "0", "SLURM_STEP_NUM_TASKS": "4", "OMPI_MCA_pml": "absent"}
    table = program.run("compare", old, old, env=unusable).stdout
    small = Path(program.path).with_name("fusedstep-results")
    assert program.launch([small, "compare", old, old]).stdout == table
    libraries = program.launch(["ldd", small]).stdout
    assert "libc.so" in libraries
    assert not re.search("lib(mpi|kokkos|cuda|hdf5)", libraries)
