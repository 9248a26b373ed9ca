"""compare matches digests by what was computed, and times only like with like."""

import copy

import pytest
from conftest import BRIEF, RELEASED, strict_json
from made_up import case, judged, report, store, verdicts

OTHER = "b" * 16
TRAINING = {"command": "train", "data": "synthetic", "widths": "20-9-3", "batch": 12, "steps": 6}


def trained(ranks=1, threads=1, time=1.0, shown=None, hidden=None, **more):
    """A training whose id has the parameters `shown`, and whose report also has `hidden`."""
    shown = {"ranks": ranks, "workers": 4, **(shown or {})}
    params = {"optimizer": "adamw", "shapes": "5", "threads": threads, **shown, **(hidden or {})}
    name = "train/fit/" + "/".join(f"{key}={shown[key]}" for key in sorted(shown))
    return case(name, time, params=params, **more)


def compared(program, base, new, *flags, code=0):
    return strict_json(program.run("compare", base, new, "--json", *flags, code=code).stdout)


@pytest.mark.parametrize(
    "elsewhere",
    [
        {"ranks": 2},
        {"threads": 2},
        {"shown": {"device": "gpu"}},
        {"hidden": {"transport": "mpi"}},
        {"shown": {"overlap": False}},
    ],
)
def test_bits_count_anywhere_and_times_do_not(program, elsewhere):
    base = [report(trained())]
    found = judged(program, base, [report(trained(time=9, **elsewhere))])
    assert [(each["verdict"], "change" in each) for each in found["cases"]] == [("same", False)]
    assert "1 of 1 digest agreed with the base, bit for bit." in found["summary"]
    found = judged(program, base, [report(trained(digest=OTHER, **elsewhere))], code=1)
    assert found["digests"] == {"compared": 1, "agreed": 0}


def test_a_bad_case_on_other_ranks_fails(program):
    base = [report(trained())]
    for more, verdict, code in [
        ({"status": "wrong"}, "changed bits", 1),
        ({"status": "failed"}, "failed", 4),
        ({"status": "skipped"}, "missing", 4),
        ({"digest": None}, "unchecked", 4),
    ]:
        assert verdicts(program, base, [report(trained(2, **more))], code=code) == [verdict]


def test_another_computation_is_named_and_is_no_wrong_result(program):
    store(program, "base", [report(trained())])
    for new, words in [
        (report(trained(2, shown={"workers": 2}, digest=OTHER)), "other workers"),
        (report(trained(2, digest=OTHER), seed="1"), "another seed"),
        (report(trained(2, hidden={"model_digest": "1"}, digest=OTHER)), "other weights"),
        (report(trained(2, hidden={"data_digest": "1"}, digest=OTHER)), "no case in common"),
    ]:
        assert words in program.refusal("compare", "base", store(program, "new", [new]))


def test_a_batch_that_memory_decided_is_no_change_of_bits(program):
    def found(batch, **more):
        return [report(trained(shown={"auto_batch": True}, hidden={"batch": batch}, **more))]

    (only,) = judged(program, found(64), found(128, digest=OTHER))["cases"]
    assert only["notes"] == ["bits not compared: the search found another batch"]
    judged(program, found(64), found(64, digest=OTHER), code=1)


def test_a_released_model_is_known_by_its_path_or_its_result(program):
    base = [report(trained(hidden={"model": "m", "model_modified": "1.0"}))]

    def today(path, **more):
        return [report(trained(2, hidden={"model": path, "model_digest": "1"}, **more))]

    judged(program, base, today("moved"))
    judged(program, base, today("m", digest=OTHER), code=1)
    store(program, "new", today("other", digest=OTHER))
    assert "other weights" in program.refusal("compare", "base", "new")


def test_a_case_that_has_gone_stays_missing(program):
    both, one = [report(trained(1), trained(2))], [report(trained(1))]
    assert verdicts(program, both, one, code=4) == ["same", "missing"]
    program.run("pin", store(program, "one", one), "--out=pinned.json")
    store(program, "new", [report(trained(2))])
    found = compared(program, "pinned.json", "new", code=4)
    assert [each["verdict"] for each in found["cases"]] == ["missing", "new"]
    assert found["digests"] == {"compared": 1, "agreed": 1}
    compared(program, "pinned.json", "new", "--allow-missing")
    store(program, "new", [report(trained(1), trained(2, digest=OTHER))])
    found = compared(program, "pinned.json", "new", code=1)
    assert [each["verdict"] for each in found["cases"]] == ["same", "changed bits"]
    # A nightly job that has lost its threads is slower than its baseline.
    compared(program, "pinned.json", store(program, "new", [report(trained(1, 2, 9))]), code=3)


def test_new_cases_must_agree_with_each_other(program):
    new = [report(case("a"), trained(1), trained(2, digest=OTHER))]
    assert verdicts(program, [report(case("a"))], new, code=1) == ["same", "new", "changed bits"]
    assert "the same computation" in program.refusal("pin", "new")


def test_a_default_that_is_spelled_out_has_its_times_compared(program):
    spelled = trained(time=3, shown={"lr": 0.001, "dtype": "f32"})
    assert verdicts(program, [report(trained())], [report(spelled)], code=3) == ["slower"]
    both = [report(trained(), spelled)]
    assert verdicts(program, both, [report(spelled, trained())]) == ["same", "same"]
    folder = store(program, "all", [report(trained()), report(spelled, day=1)])
    assert "with 1 case" in program.run("history", folder).stdout


def test_real_cases_match_if_and_only_if_they_must(program):
    """Each base case runs on one rank, and its twin on two with other settings for speed."""
    comm = {"command": "comm", "bytes": "4K"}
    step = {"command": "step", "model": "3x300", "workers": 2}
    twins = [
        ({"command": "optim", "model": "3x300"}, {"layout": "separate", "copy": "bf16"}),
        ({**comm, "op": ["broadcast", "encode", "decode"]}, {}),
        ({**comm, "op": ["allreduce", "reduce_scatter", "all_gather"], "workers": 2}, {}),
        ({**comm, "codec": "native", "dtype": ["f32", "bf16"], "workers": 3}, {}),
        ({**comm, "groups": [2, 1]}, {"transport": "mpi"}),
        ({**step, "codec": ["sign", "native"]}, {"bucket_splits": [0], "eps": 1e-8}),
        (TRAINING, {"overlap": False, "speeds": [1, 3], "slow_rank": 1, "slowdown": 1}),
        ({**TRAINING, "schedule": "constant", "warmup_steps": 2}, {"schedule": "warmup"}),
        ({**TRAINING, "auto_lr": True, "search_steps": 14}, {"smoothing": 0.98}),
        ({**TRAINING, "command": "tune lr"}, {"lr": 0.5}),
        ({**TRAINING, "command": "tune batch", "steps": 1, "max_batch": 4}, {"max_batch": 8}),
    ]
    program.write("one.plan", {"cases": [base for base, _ in twins]})
    program.write("two.plan", {"cases": [{**base, **more} for base, more in twins]})
    program.run("run", "one.plan", *BRIEF, "--out=one.json")
    program.run("run", "two.plan", *BRIEF, "--bucket-bytes=1K", "--out=two.json", ranks=2)
    one, two = program.read_report("one.json"), program.read_report("two.json")
    count = len(one["cases"])
    found = compared(program, "one.json", "two.json")
    assert found["digests"] == {"compared": count, "agreed": count}

    spoiled = copy.deepcopy(two)
    for each in spoiled["cases"]:
        each["digest"] = OTHER
    assert verdicts(program, [one], [spoiled], code=1) == ["changed bits"] * count

    # With a worker for each rank, a sum on two ranks is another computation.
    program.run("comm", "--bytes=4K", *BRIEF, "--out=one.json")
    program.run("comm", "--bytes=4K", *BRIEF, "--out=two.json", ranks=2)
    assert "other workers" in program.refusal("compare", "one.json", "two.json")


def test_a_released_report_matches_a_run_on_other_ranks(program):
    words = ("--data=synthetic", "--widths=20-9-3", "--batch=12", "--steps=4", "--workers=1")
    program.trained(*words, "--lr=0.001", ranks=2)
    for name in ("report", "baseline"):
        found = compared(program, RELEASED / f"{name}.json", "report.json", "--allow-missing")
        assert found["digests"] == {"compared": 1, "agreed": 1}


def test_a_case_whose_bits_contradict_the_baseline_does_not_join_it(program):
    program.run("pin", store(program, "first", [report(trained())]), "--out=pinned.json")
    night = store(
        program, "night", [report(trained(ranks=2, digest=OTHER), trained(ranks=3), day=1)]
    )
    said = program.run("pin", night, "--add", "--out=pinned.json").stderr
    joined, left_out = said.split("left out")
    assert ("ranks=3" in joined, "ranks=2" in joined, "ranks=2" in left_out) == (True, False, True)
