import json

import pytest
from conftest import BRIEF, CODECS, ROOT


def values_of(case):
    return {name: metric["value"] for name, metric in case["metrics"].items()}


def test_each_codec_has_its_bytes_and_an_error_that_fits_them(program):
    cases = program.report("comm", "--codec", CODECS, "--bytes", "256K", "--workers", 2)["cases"]
    found = {case["params"]["codec"]: values_of(case) for case in cases}
    per_1024 = {codec: metrics["encoded_bytes"] / 64 for codec, metrics in found.items()}
    assert per_1024 == {
        "exact": 4096,
        "sign": 136,
        "int4": 544,
        "int8": 1056,
        "bf16": 2048,
        "f16": 2048,
        "fp8": 1056,
        "mxfp4": 544,
    }
    errors = [found[codec]["error"] for codec in ("exact", "f16", "bf16", "int8", "fp8", "int4")]
    assert errors == sorted(errors)
    assert errors[0] < 1e-7
    assert errors[-1] < found["sign"]["error"]
    assert all(case["details"]["wrong_values"] == 0 for case in cases)


def test_16_bit_messages_are_checked_and_travel_in_two_bytes(program):
    words = ("--dtype", "bf16,f16", "--codec", "exact,int8", "--bytes", "10K", "--workers", 2)
    cases = program.report("comm", *words, "--op", "allreduce,encode")["cases"]
    assert [case["status"] for case in cases] == ["ok"] * 8
    sent = {(case["params"]["codec"], values_of(case)["encoded_bytes"]) for case in cases}
    assert sent == {("exact", 10240), ("int8", 5 * 1056)}


def test_the_table_shows_sizes_and_where_a_codec_loses(program):
    done = program.run("comm", "--codec", "exact,sign", "-b", "4K", "-e", "64K", "-f", 4, *BRIEF)
    rows = [line.split() for line in done.stdout.splitlines()]
    assert {"algbw", "busbw", "#wrong", "wire", "error", "slowest"} < set(rows[1])
    assert [row[:4] for row in rows[2:8]] == [
        [str(size), codec, "right", "0"]
        for size in (4096, 16384, 65536)
        for codec in ("exact", "sign")
    ]
    assert "Against exact:\n  sign " in done.stdout


def test_a_sweep_of_nccl_tests_starts_with_a_value_for_each_worker(program):
    words = ("--op", "all_gather", "--workers", 3, "-b", 8, "-e", 64, "-f", 2, "-g", 1)
    cases = program.report("comm", *words, "-d", "double")["cases"]
    assert [case["params"]["bytes"] for case in cases] == [24, 48]


def test_wrong_values_are_counted(program):
    done = program.run("comm", "--bytes", "4K", "--plant-fault", 0, *BRIEF, code=1)
    assert done.stdout.splitlines()[2].split()[:4] == ["4096", "sign", "wrong", "1"]


@pytest.mark.parametrize(
    "flag",
    [
        "--block=100",
        "--by-column",
        "--sign-mode=deviation",
        "--no-residuals",
        "--exact-below=4K",
        "--groups=2,1",
    ],
)
def test_each_setting_is_checked_and_changes_the_digest(program, flag):
    program.write("model.json", {"w": [300, 7, 10], "b": [300]})
    words = ("step", "--model", "model.json", "--workers", 3, "--clip-norm", 1)
    assert program.digests(*words, flag) != program.digests(*words)


def test_columns_may_be_longer_than_the_blocks_of_a_norm(program):
    program.write("model.json", {"long": [70001], "short": [3, 5], "wide": [3, 20000]})
    words = ("--model", "model.json", "--by-column", "--optimizer", "lamb", "--clip-norm", 1)
    (case,) = program.report("step", *words)["cases"]
    assert (case["status"], case["details"]["wrong_values"]) == ("ok", 0)


def test_splits_and_transports_keep_the_digest(program):
    words = ("step", "--model", "9x1500", "--workers", 3)
    varied = ("--bucket-splits", "0,4", "--bucket-splits", "8", "--transport", "mpi,shm")
    assert program.digests(*words, *varied) == program.digests(*words) * 4


def test_a_setting_applies_only_to_the_codecs_that_have_it(program):
    words = ("--codec", "bf16,int8", "--block", "128,256", "--rounding", "stochastic")
    assert [case["id"] for case in program.report("comm", "--bytes", "4K", *words)["cases"]] == [
        "comm/allreduce/bytes=4096/codec=bf16/ranks=1",
        "comm/allreduce/bytes=4096/codec=int8/ranks=1/rounding=stochastic",
        "comm/allreduce/block=256/bytes=4096/codec=int8/ranks=1/rounding=stochastic",
    ]


def test_a_plan_takes_lists_of_groups(program):
    entries = [{"command": "comm", "groups": given} for given in ([3, 1], [[2, 2], "1, 3"], 4)]
    listed = program.run("run", program.write("plan.json", {"cases": entries}), "--list").stdout
    assert [line.split("/")[4] for line in listed.splitlines()] == [
        f"groups={groups}" for groups in ("3,1", "2,2", "1,3", "4")
    ]


def test_ids_name_mpi_only_to_tell_it_from_the_default(program):
    entries = [{"command": "comm", "bytes": 8, "transport": ["mpi", "shm"]}]
    entries += [
        {"command": "comm", "bytes": 4},
        {"command": "comm", "bytes": 4, "transport": "mpi"},
    ]
    listed = program.run("run", program.write("plan.json", {"cases": entries}), "--list").stdout
    assert [line.split("ranks=1")[1] for line in listed.splitlines()] == [
        "",
        "/transport=shm",
        "",
        "/transport=mpi",
    ]


def test_a_replay_case_takes_a_codecs_settings(program):
    case = json.loads((ROOT / "ctest/vectors/comm-sign-two-workers.json").read_text())
    case["codec"] = {"name": "sign", "groups": [2], "block": 2}
    case["expect"] = {"params": [[-1.5, -1.5, -1.5, 4.5]]}
    program.run("replay", program.write("case.json", case))
    case["codec"]["groups"] = [3]
    assert "hold 3 workers" in program.refusal("replay", program.write("case.json", case))


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("comm --op gather", "unknown operation 'gather'"),
        ("comm --dtype int8", "choose a codec"),
        ("comm --block 0", "block is 0"),
        ("comm --block 4G", "from 1 to 2^30"),
        ("comm --codec exact --sign-mode median", "unknown sign mode"),
        ("comm --groups 2,0", "a group has 0 workers"),
        ("comm --groups 2,,1", "--groups"),
        ("comm --groups 2,1 --workers 4", "hold 3 workers, but there are 4"),
        ("comm --op broadcast --guard", "only a sum"),
        ("comm --op encode --codec native", "neither encodes nor decodes"),
        ("comm --op all_gather --codec native --bytes 8G", "more values than MPI can count"),
        ("comm -g 8", "-g"),
        ("comm --timeout soon", "--timeout"),
        ("step --model 3x5 --bucket-splits 3", "not one of the 3 tensors"),
        ("step --model 3x5 --by-column --block 7", "either block or by_column"),
    ],
)
def test_bad_settings_are_refused(program, words, cause):
    assert cause in program.refusal(*words.split())
