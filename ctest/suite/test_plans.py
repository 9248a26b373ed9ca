import json
import os

import pytest
from conftest import BRIEF, safetensors

SMALL = {"cases": [{"command": "optim", "model": ["1x10", "2x10", "3x10"]}]}


def test_the_quick_plan_has_every_kind_of_case(program):
    ids = program.run("run", "--list").stdout.split()
    assert {name.split("/")[0] for name in ids} == {"optim", "comm", "step", "train"}
    assert not list(program.folder.iterdir())


def test_run_prints_a_table_and_writes_a_report(program):
    done = program.run("run", "--filter", "bytes=1048576/|mobilenet", *BRIEF)
    cases = program.read_report("fusedstep-report.json")["cases"]
    assert len(cases) == 3
    for line, case in zip(done.stdout.splitlines()[1:4], cases, strict=True):
        assert line.split()[:2] == [case["id"], "right"]


def test_a_plan_as_people_type_it(program):
    plan = program.write(
        "plan.json",
        '\ufeff{ // nightly\r\n "Cases": [\r\n'
        '  {"Command": "COMM", "bytes": ["4 KiB", 8, "4k"], "Codec": "Sign", "workers": "2"},\r\n'
        '  {"command": "optim", "model": "2x3", "weight-decay": 0.5}, # 2" wide\r\n'
        '  /* "# */ {"command": "optim", "model": "2x3", "about": "\\"#1"},\r\n ],\r\n}\r\n',
    )
    assert program.run("run", plan, "--list", "--device", "cpu").stdout.split() == [
        "comm/allreduce/bytes=4096/codec=sign/ranks=1/workers=2",
        "comm/allreduce/bytes=8/codec=sign/ranks=1/workers=2",
        "optim/update/model=2x3/optimizer=adamw/ranks=1/weight_decay=0.5",
        "optim/update/model=2x3/optimizer=adamw/ranks=1",
    ]


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        ({"command": "fly"}, "cases[1]: unknown command 'fly'"),
        ({"command": "comm", "codek": "sign"}, 'cases[1]: unknown key "codek"'),
        ({"command": "comm", "codec": "zip"}, "cases[1]: unknown codec 'zip'"),
        ({"command": "comm", "codek": "sign"}, "did you mean 'codec'?"),
        ({"comand": "comm"}, "did you mean 'command'?"),
        ({"command": "optim", "model": "resnet"}, "did you mean 'resnet50'?"),
        ({"command": "optim", "optimizer": "adamv"}, "did you mean 'adam"),
        ({"command": "comm", "size": 4, "bytes": 4}, "repeated"),
        ({"command": "comm", "ranks": [1, 0]}, "cases[1].ranks[1]: 0 is not from 1"),
        ({"command": "comm", "threads": "many"}, "cases[1].threads: 'many' is not a whole number"),
        ({"command": "comm", "ranks": [1] * 101, "threads": [1] * 100}, "more than 10000 cases"),
        ({"command": "comm", "codec": []}, "the list is empty"),
        ({"command": "comm", "codec": "sign", "CODEC": "exact"}, "repeated"),
        ({"command": "comm", "guard": 3}, "expected true or false"),
        ({"command": "comm", "bytes": [4] * 200, "workers": [1] * 200}, "more than 10000 cases"),
    ],
)
def test_a_fault_in_a_later_case_stops_all_work(program, case, cause):
    plan = program.write("plan.json", {"cases": [*SMALL["cases"], case]})
    assert cause in program.refusal("run", plan)


def test_the_plans_axes_hold_where_a_case_takes_them_and_has_none(program):
    cases = [{"command": "optim"}, {"command": "comm", "type": "f64"}, {"command": "Tune LR"}]
    axes = {"Model": "1x2", "Type": "BF16", "size": "64M", "ranks": 4}
    plan = program.write("plan.json", {"axes": axes, "cases": cases})
    assert program.run("run", plan, "--list", "--device", "cpu").stdout.split() == [
        "optim/update/dtype=bf16/model=1x2/optimizer=adamw/ranks=1",
        "comm/allreduce/bytes=67108864/codec=sign/dtype=f64/ranks=1",
        "tune/lr/codec=sign/data=synthetic/dtype=bf16/model=1x2/optimizer=adamw/ranks=1/workers=4",
    ]
    program.write(plan, {"axes": {"rank": 4}, **SMALL})
    assert "plan.json: axes: unknown key" in program.refusal("run", plan)
    program.write(plan, {"axes": {"model": []}, **SMALL})
    assert "axes.model: the list is empty" in program.refusal("run", plan)


@pytest.mark.parametrize(
    ("opening", "cause"), [("[", "too deep"), (" " * 200, "limit of 16 MiB")], ids=["deep", "long"]
)
def test_a_plan_past_a_limit_is_refused(program, opening, cause):
    assert cause in program.refusal("run", program.write("plan.json", opening * 100_000))


def test_a_newer_plan_is_refused(program):
    plan = program.write("plan.json", {"schema": "fusedstep-plan/2", **SMALL})
    assert "fusedstep-plan/2" in program.refusal("run", plan)


def test_resume_keeps_right_cases_and_runs_the_rest(program):
    plan = program.write("plan.json", SMALL)
    first = program.report("run", plan, "--resume")
    stopped = json.loads(json.dumps(first))
    stopped["cases"][1].update(status="failed", reason="lost", samples=[], metrics={})
    del stopped["cases"][2]
    program.write("report.json", stopped)

    assert "differs from that one in seed" in program.refusal(
        "run", plan, "--resume", "--seed", 1, "--out", "report.json", "--threads", 1
    )
    resumed = program.report("run", plan, "--resume")["cases"]
    assert resumed[0] == first["cases"][0]
    assert [case["digest"] for case in resumed] == [case["digest"] for case in first["cases"]]


def test_resume_runs_a_case_again_if_it_was_unchecked_or_its_model_changed(program):
    model = program.write("model.json", {"w": [10]})
    plan = program.write("plan.json", {"cases": [{"command": "optim", "model": model}]})
    program.report("run", plan, "-c", 0)
    checked = program.digests("run", plan, "--resume")
    program.write(model, {"w": [11]})
    assert program.digests("run", plan, "--resume") != checked


def test_a_wrong_result_is_final(program):
    plan = program.write("plan.json", SMALL)
    (wrong,) = program.report("run", plan, "--filter=2x10", "--plant-fault=0", code=1)["cases"]
    resumed = program.report("run", plan, "--resume", code=1)["cases"]
    assert [case["status"] for case in resumed] == ["wrong", "ok", "ok"]
    assert resumed[0] == wrong


def test_resume_keeps_warnings_and_refuses_another_kind_of_cpu(program):
    plan = program.write("plan.json", SMALL)
    report = program.report("run", plan, "--filter=2x10")
    report["context"]["warnings"]["profiler"] = "a tool was loaded"
    program.write("report.json", report)
    report = program.report("run", plan, "--resume")
    assert report["context"]["warnings"]["profiler"] == "a tool was loaded"
    report["context"]["machine"]["cpu"] = "abacus"
    program.write("report.json", report)
    assert "kind of CPU" in program.run("run", plan, "--resume", "--out=report.json", code=2).stderr


def test_resume_knows_a_model_by_its_content_and_not_its_time(program):
    header = {"w": {"dtype": "F32", "shape": [1], "data_offsets": [0, 4]}}
    model = program.folder / program.write("m.safetensors", safetensors(header, b"\0\0\x80\x3f"))
    plan = program.write("plan.json", {"cases": [{"command": "optim", "model": model.name}]})
    first = program.report("run", plan)["cases"]
    os.utime(model, (1, 1))
    assert program.report("run", plan, "--resume")["cases"] == first
    model.write_bytes(safetensors(header, b"\0\0\0\x3f"))
    os.utime(model, (1, 1))
    assert program.digests("run", plan, "--resume") != [first[0]["digest"]]


def test_a_plan_of_hundreds_of_cases_keeps_and_resumes_them_all(program):
    plan = program.write(
        "many.json", {"cases": [{"command": "comm", "bytes": list(range(4, 1204, 4))}]}
    )
    first = program.report("run", plan)["cases"]
    assert len(first) == 300
    assert program.report("run", plan, "--resume")["cases"] == first


@pytest.mark.parametrize("end", ["/", "/* open", "// open"])
def test_a_comment_at_the_very_end_does_not_hide_the_error(program, end):
    assert "line 1" in program.refusal("run", program.write("plan.json", '{"cases":' + end))


def test_a_plan_may_end_in_a_comment_without_a_newline(program):
    plan = program.write("plan.json", '{"cases": [{"command": "comm"}]} // the end')
    assert "comm/allreduce" in program.run("run", plan, "--list").stdout
