import json
from xml.etree import ElementTree

import pytest
from nights import STORE, launcher, night

# Times are left to the benchmarks, so no change in them counts here.
UNTIMED = ("--", "--threshold=1000000%")


def test_nights_are_stored_judged_and_drawn_and_a_change_can_be_pinned(program):
    store = program.folder / STORE
    said = night(program, *UNTIMED).stdout
    assert "only made the baseline" in said
    assert "passes" not in said
    assert "agreed" not in said
    assert ElementTree.parse(store / "comparison.xml").find("testsuite").get("skipped") == "1"
    baseline = json.loads((store / "baseline.json").read_text())
    assert len(baseline["reports"]) == 2
    for entry in baseline["reports"]:
        entry["report"]["cases"][0]["digest"] = "0" * 16
    (store / "baseline.json").write_text(json.dumps(baseline))

    assert "--pin" in night(program, *UNTIMED, code=1).stderr
    assert ElementTree.parse(store / "comparison.xml").find("testsuite").get("failures") == "1"
    assert "The gate fails: 1 changed bits" in (store / "index.html").read_text()
    night(program, "--pin")
    night(program, *UNTIMED)
    assert "The gate passes" in (store / "comparison.md").read_text()
    assert "6 reports in 3 runs" in program.run("history", store).stdout
    assert "only 3 of 4" in night(program, "--pin", "--nights=4", code=2).stderr
    night(program, "--pin", "--nights=2")
    assert len(json.loads((store / "baseline.json").read_text())["reports"]) == 4


def test_a_wrong_first_night_is_not_pinned(program):
    night(program, "--run-flag=--plant-fault=0", *UNTIMED, code=1)
    assert not (program.folder / STORE / "baseline.json").exists()


def test_a_launch_that_leaves_no_report_fails_the_night(program):
    once = launcher(program, "once", 'mkdir tried || exit 9\nexec "$@"')
    assert "1 of 2 launches" in night(program, once, *UNTIMED, code=4).stderr
    assert not (program.folder / STORE / "baseline.json").exists()
    assert "no launch" in night(program, once, *UNTIMED, code=4).stderr
    assert not [*(program.folder / STORE).glob("comparison.*")]
    assert not (program.folder / STORE / "index.html").exists()


def test_a_launch_that_crashes_after_its_report_fails_every_output(program):
    store = program.folder / STORE
    night(program, *UNTIMED)
    for code in (1, 2, 4, 139):
        crash = launcher(program, "crash", f'"$@"\nexit {code}')
        night(program, crash, "--launches=1", *UNTIMED, code=4)
    assert ElementTree.parse(store / "comparison.xml").find("testsuite").get("errors") == "1"
    assert "2 launches of the base and 1 new" in (store / "comparison.md").read_text()
    page = (store / "index.html").read_text()
    assert "The gate fails" in page
    assert "unknown hardware" not in page
    assert "did not finish" in night(program, "--pin", code=2).stderr
    night(program, crash, *UNTIMED, "--allow-failed")


def test_a_lost_baseline_is_not_made_anew_until_it_is_pinned(program):
    store = program.folder / STORE
    night(program, *UNTIMED)
    (store / "baseline.json").unlink()
    assert "no baseline" in night(program, *UNTIMED, code=4).stderr
    assert {path.name for path in store.iterdir()} == {
        "reports",
        "programs",
        "latest",
        "index.html",
    }
    assert "The gate" not in (store / "index.html").read_text()
    assert "has no verdict" in program.run("history", store).stdout
    night(program, "--pin")
    night(program, *UNTIMED)


def test_a_first_night_whose_baseline_cannot_be_written_fails(program):
    (program.folder / STORE).mkdir()
    (program.folder / STORE / "baseline.json").symlink_to("../absent/baseline.json")
    assert "The gate passes" not in night(program, *UNTIMED, code=4).stdout


@pytest.mark.parametrize("name", ["index.html", "comparison.md", "latest"])
def test_a_file_of_the_user_in_the_store_is_kept(program, name):
    (program.folder / STORE).mkdir()
    program.write(f"{STORE}/{name}", "mine")
    assert name in night(program, *UNTIMED, code=2).stderr
    assert (program.folder / STORE / name).read_text() == "mine"


def test_a_launcher_keeps_its_quoted_words(program):
    noting = launcher(program, "note", 'echo "$1" >noted\nshift\nexec "$@"')
    night(program, f"{noting} 'two  words'", "--launches=1", *UNTIMED)
    assert (program.folder / "noted").read_text() == "two  words\n"
    assert "quote" in night(program, f"{noting} 'open", code=2).stderr


def test_a_night_can_be_a_sweep_whose_scaling_is_pinned(program):
    night(program, "--threads=1,2", "--launches=1", *UNTIMED)
    [entry] = json.loads((program.folder / STORE / "baseline.json").read_text())["reports"]
    stored = json.loads((program.folder / STORE / "latest/1.json").read_text())
    assert len(stored["scaling"][0]["cases"]) == 2
    assert entry["report"] == stored
    said = night(program, "--threads=1,2", "--launches=1", *UNTIMED).stdout
    assert "2 of 2 digests agreed" in said
    assert "sweep.flags" not in said


def test_bad_usage_is_refused(program):
    for words, named in [
        (["--launches=0"], "'0'"),
        (["--budget=soon"], "'soon'"),
        (["--nights=2"], "needs --pin"),
        (["--pin"], "no night"),
        (["--plan=nowhere.json"], "nowhere.json"),
        (["--launcher=no-such-launcher"], "no-such-launcher"),
        (["another"], "one store"),
        (["--", "--treshold=5"], "--treshold"),
        (["--", "--json"], "cannot go to the gate"),
    ]:
        assert named in night(program, *words, code=2).stderr
