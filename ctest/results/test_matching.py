"""Models and data are known by their content, in compare and in history."""

import os
import shutil
import struct

import pytest
from conftest import BRIEF, safetensors, strict_json
from made_up import case, judged, report, store, verdicts

OTHER = "b" * 16
FILES = {
    "weights": ("model", lambda content: {"shapes": "5", "model_digest": content}),
    "shapes": ("model", lambda content: {"shapes": content}),
    "gradients": ("grads", lambda content: {"shapes": "5", "model_digest": content}),
    "data": ("data", lambda content: {"data_digest": content}),
}


def on_file(kind, path, content="1", **more):
    name, params_for = FILES[kind]
    params = {name: path, **params_for(content)}
    return case(f"step/whole/{name}={path}/ranks=1", params=params, **more)


def released(path, modified="10.0", **more):
    params = {"model": path, "shapes": "5", "model_modified": modified}
    return case(f"step/whole/model={path}/ranks=1", params=params, **more)


def kinds_in_history(program, cases):
    folder = store(program, "all", [report(one, day=day) for day, one in enumerate(cases)])
    (group,) = strict_json(program.run("history", folder, "--json").stdout)["groups"]
    return len(group["cases"]), [c["kind"] for event in group["events"] for c in event["changes"]]


@pytest.mark.parametrize("kind", FILES)
def test_a_moved_file_has_its_bits_and_times_compared(program, kind):
    old = on_file(kind, "old/x.y")
    (found,) = judged(program, [report(old)], [report(on_file(kind, "new/z"))])["cases"]
    assert (found["verdict"], found["notes"]) == ("same", [f"the base has it as {old['id']}"])
    assert "new/z" in found["id"]
    judged(program, [report(old)], [report(on_file(kind, "new/z", time=3))], code=3)
    changed = on_file(kind, "new/z", digest=OTHER)
    assert verdicts(program, [report(old)], [report(changed)], code=1) == ["changed bits"]
    assert kinds_in_history(program, [old, changed]) == (1, ["digest"])


@pytest.mark.parametrize("kind", FILES)
def test_other_content_is_no_change_of_bits(program, kind):
    old, new = on_file(kind, "a/x"), on_file(kind, "a/x", "2", digest=OTHER)
    (found,) = judged(program, [report(old)], [report(new)])["cases"]
    assert "the seed, model or data differ" in found["notes"][0]
    assert kinds_in_history(program, [old, new])[1] == []
    sides = [report(case("a"), old)], [report(case("a"), on_file(kind, "b/x", "2"))]
    assert verdicts(program, *sides, code=4) == ["same", "missing", "new"]


def test_copies_within_one_launch_stay_apart(program):
    def both(first, second):
        return [report(on_file("weights", first), on_file("weights", second, time=5))]

    assert verdicts(program, both("a", "b"), both("c", "d")) == ["same", "same"]
    assert verdicts(program, both("a", "b"), [report(on_file("weights", "a"))], code=4) == [
        "same",
        "missing",
    ]


def test_a_released_baseline_has_its_bits_compared_without_a_digest_of_the_model(program):
    base = [report(released("m"))]
    (found,) = judged(program, base, [report(on_file("weights", "m"))])["cases"]
    assert (found["verdict"], found["notes"]) == ("same", [])
    assert verdicts(program, base, [report(on_file("weights", "moved"))]) == ["same"]
    changed = on_file("weights", "m", digest=OTHER)
    (found,) = judged(program, base, [report(changed)], code=1)["cases"]
    assert "the model may have changed" in found["notes"][1]
    assert kinds_in_history(program, [released("m"), changed]) == (1, ["digest"])


def test_only_the_first_model_after_the_release_is_taken_for_the_released_one(program):
    cases = [
        released("m", "1.0", digest="c" * 16),
        released("m", "2.0"),
        on_file("weights", "m"),
        on_file("weights", "m", "2", digest=OTHER),
    ]
    assert kinds_in_history(program, cases) == (1, [])


def test_real_reports_of_a_copied_and_touched_model_match(program):
    header = {"w": {"dtype": "F32", "shape": [8], "data_offsets": [0, 32]}}
    first = program.write("first.safetensors", safetensors(header, struct.pack("<8f", *range(8))))
    program.run("optim", "--model", first, *BRIEF, "--out=base.json")
    copy = shutil.copy(program.folder / first, program.folder / "copy.safetensors")
    os.utime(copy, (1, 1))
    new = program.report("optim", "--model", copy)
    words = ("compare", "base.json", "report.json", "--threshold=1000000%")
    assert "not compared" not in program.run(*words).stdout
    new["cases"][0]["digest"] = OTHER
    program.write("report.json", new)
    assert "1 changed bits" in program.run(*words, code=1).stdout
