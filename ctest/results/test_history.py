import random

from conftest import strict_json
from made_up import HOSTILE, case, report, store, unreadable_files


def groups_of(program, reports, *flags):
    done = program.run("history", store(program, "all", reports), "--json", *flags)
    return strict_json(done.stdout)["groups"]


def changes_in(group):
    return [
        (event["report"], change["id"], change["kind"])
        for event in group["events"]
        for change in event["changes"]
    ]


def near(time, seed):
    return time * random.Random(seed).gauss(1, 0.01)


def test_a_change_is_named_with_what_changed_beside_it(program):
    def night(day):
        return report(
            case("a", near(1 if day < 12 else 1.2, day)),
            case("b", near(3 if day == 7 else 1, -day), digest="ab"[day >= 20] * 16),
            day=day,
            commit=f"c{day}",
            kernel="6.1" if day < 12 else "6.8",
            environment={"LOADEDMODULES": f"gcc:mpi/{4 if day < 20 else 5}"},
        )

    # The order is that of the starts, and not of the names.
    (group,) = groups_of(program, [night(day) for day in reversed(range(30))])
    assert changes_in(group) == [
        ("all/17.json", "optim/a", "level"),
        ("all/9.json", "optim/b", "digest"),
    ]
    first, second = program.run("history", "all").stdout.split("\nAt ")[1:]
    assert first.startswith("all/17.json (2026-01-13T00:00:00Z)")
    for words in ("slower: time", "commit: c11 -> c12", "machine.kernel: 6.1 -> 6.8"):
        assert words in first
    assert "modules: mpi/4 -> mpi/5" in second
    assert "kernel" not in second
    assert (
        changes_in(groups_of(program, [night(day) for day in range(20)], "--threshold=30%")[0])
        == []
    )


def test_equal_starts_go_by_name_as_people_count(program):
    (group,) = groups_of(program, [report(case("a", 1 if run < 9 else 2)) for run in range(15)])
    assert changes_in(group) == [("all/9.json", "optim/a", "level")]


def test_hardware_is_kept_apart_and_hosts_on_request(program):
    def on(day):
        host = ("slow", "fast", "other")[day % 3]
        time = {"slow": 2, "fast": 1 if day < 30 else 1.2, "other": 9}[host]
        return report(
            case("a", near(time, day)),
            day=day,
            host=host,
            cpu="Hare" if host == "other" else "Tortoise",
        )

    reports = [on(day) for day in range(60)]
    found = groups_of(program, reports)
    assert [(group["name"], group["reports"]) for group in found] == [
        ("Hare", 20),
        ("Tortoise", 40),
    ]
    assert {
        group["name"]: changes_in(group) for group in groups_of(program, reports, "--by-host")
    } == {
        "fast: Tortoise": [("all/31.json", "optim/a", "level")],
        "other: Hare": [],
        "slow: Tortoise": [],
    }


def test_one_bad_night_of_many_launches_is_one_outlier(program):
    def launch(index, **named):
        return report(case("a", near(2 if index // 5 == 4 else 1, index)), day=index // 5, **named)

    (group,) = groups_of(program, [launch(index, run_id=str(index // 5)) for index in range(50)])
    assert (group["runs"], changes_in(group)) == (10, [])
    assert len(changes_in(groups_of(program, [launch(index) for index in range(50)])[0])) == 2


def test_what_is_no_change_yet_is_told_as_what_it_is(program):
    cases = [case("a", near(1, day)) for day in range(12)]
    cases[2]["digest"] = "b" * 16
    cases[5] = cases[6] = case("a", status="failed")
    cases[8] = case("a", status="wrong", reason=HOSTILE)
    cases[11] = case("a", 2)
    (group,) = groups_of(program, [report(one, day=day) for day, one in enumerate(cases)])
    assert [(name, kind) for name, _, kind in changes_in(group)] == [
        ("all/2.json", "odd digest"),
        ("all/5.json", "failed"),
        ("all/8.json", "wrong"),
        ("all/11.json", "unconfirmed"),
    ]
    assert "\x1b" not in program.run("history", "all").stdout


def test_a_case_is_followed_to_other_threads(program):
    def on(threads, day):
        ran = case("a", near(threads, day), params={"threads": threads}, digest=str(threads) * 16)
        return report(ran, day=day)

    (group,) = groups_of(program, [on(1 + day // 6, day) for day in range(12)])
    assert changes_in(group) == [("all/6.json", "optim/a", kind) for kind in ("level", "digest")]
    (group,) = groups_of(program, [on(1 + day % 2, day) for day in range(12)])
    assert (len(group["cases"]), changes_in(group)) == (2, [])


def test_a_case_that_stops_running_is_missed_but_not_one_that_takes_turns(program):
    def night(day):
        names = ["a"] * (day < 10) + ["weekly"] * (day % 7 == 0)
        return report(*map(case, names), day=day, complete=day < 19)

    (group,) = groups_of(program, [night(day) for day in range(20)])
    assert changes_in(group) == [("all/10.json", "optim/a", "missing")]
    assert group["unfinished"] == ["all/19.json"]
    assert "all/19.json did not finish" in program.run("report", "all", "--out=-").stdout


def test_another_seed_is_no_change_of_bits(program):
    reports = [
        report(case("a", digest=str(day % 2) * 16), day=day, seed=str(day % 2)) for day in range(8)
    ]
    assert changes_in(groups_of(program, reports)[0]) == []


def test_ratios_leave_out_a_change_of_the_machine(program):
    reports = [
        report(case("a", near(1 + day // 8, day), limit=1 + day // 8), day=day) for day in range(16)
    ]
    assert len(changes_in(groups_of(program, reports)[0])) == 1
    assert changes_in(groups_of(program, reports, "--relative-to=limit")[0]) == []


def test_a_new_baseline_is_not_a_change(program):
    reports = [report(case("a", near(1, day), baseline=2 - day // 8), day=day) for day in range(16)]
    assert len(changes_in(groups_of(program, reports, "--relative-to=baseline")[0])) == 1
    for old in reports[:8]:
        old["cases"][0]["baseline"]["name"] = "exact"
    assert changes_in(groups_of(program, reports, "--relative-to=baseline")[0]) == []


def test_it_goes_on_without_unreadable_files(program):
    bad = unreadable_files(
        program, store(program, "all", [report(case("a"), day=day) for day in range(40)])
    )
    (program.folder / "all/gone.json").symlink_to("nowhere")
    done = program.run("history", "all", "--out=history.json")
    assert "40 reports" in done.stdout
    for path in [*bad, "all/gone.json"]:
        assert path in done.stderr
    assert len(strict_json((program.folder / "history.json").read_text())["unread"]) == len(bad) + 1
