"""Every rule and storage, through optim, step, plans and replay."""

import pytest
from conftest import RULES, strict_json

MODEL = ("--model", "3x40003")
CLIPPED = ("--clip-norm", "0.5", "--grad-scale", "3")


@pytest.mark.parametrize("command", [("optim",), ("step", "--workers", "3")], ids=lambda w: w[0])
@pytest.mark.parametrize(
    "storage",
    [
        ("--dtype", "f32,f64,bf16,f16", *CLIPPED),
        ("--dtype", "f32,bf16", "--state", "int8", "--dynamic-scale"),
        ("--state", "bf16", "--maximize"),
        ("--copy", "bf16,f16"),
    ],
    ids=lambda words: " ".join(words[:2]),
)
def test_each_rule_is_right_in_each_storage(program, command, storage):
    cases = program.report(*command, *MODEL, "--optimizer", RULES, *storage)["cases"]
    assert len(cases) == 6 * len(storage[1].split(","))
    assert {case["status"] for case in cases} == {"ok"}


def test_each_setting_changes_the_digest(program):
    variants = [
        (),
        ("--amsgrad",),
        ("--maximize",),
        ("--no-bias-correction",),
        ("--clip-norm", "0.01"),
        ("--grad-scale", "1000"),
        ("--optimizer", "sgd", "--momentum", "0.9"),
        ("--optimizer", "sgd", "--momentum", "0.9", "--nesterov"),
        ("--optimizer", "sgd", "--momentum", "0.9", "--dampening", "0.5"),
        ("--optimizer", "adagrad"),
        ("--optimizer", "adagrad", "--lr-decay", "0.5"),
    ]
    digests = [program.digests("optim", *MODEL, *words)[0] for words in variants]
    assert len(set(digests)) == len(variants)
    same = ("--copy", "bf16", "--bias-correction", "--no-amsgrad", "--layout", "separate")
    assert program.digests("optim", *MODEL, *same) == digests[:1]


@pytest.mark.parametrize(
    ("words", "traffic", "state"),
    [
        (("--amsgrad",), 36, 12),
        (("--optimizer", "sgd"), 12, 0),
        (("--optimizer", "lamb"), 44, 8),
        ((*CLIPPED, "--copy", "bf16"), 34, 8),
        (("--dtype", "f16"), 28, 12),
        (("--state", "bf16"), 14, 4),
        (("--state", "int8"), 16.125, 2.0625),
    ],
)
def test_bytes_for_each_value(program, words, traffic, state):
    (case,) = program.report("optim", "--model", "4x2048", *words)["cases"]
    assert case["metrics"]["memory_traffic"]["value"] == traffic * 8192
    assert case["metrics"]["state_bytes"]["value"] == state * 8192
    assert case["params"]["guard"] == ("--clip-norm" in words)


def test_a_plan_takes_types_as_people_spell_them(program):
    entry = {"command": "optim", "model": "1x8"}
    cases = [
        {**entry, "state": ["8-bit", "INT8", "bfloat16"]},
        {**entry, "dtype": "FP16", "bias-correction": False, "copy": "none"},
    ]
    listed = program.run("run", program.write("plan.json", {"cases": cases}), "--list").stdout
    rest = "model=1x8/optimizer=adamw/ranks=1"
    assert listed.replace("/device=gpu", "").splitlines() == [
        f"optim/update/{rest}/state=int8",
        f"optim/update/dtype=bf16/{rest}/state=bf16",
        f"optim/update/bias_correction=false/dtype=f16/{rest}",
    ]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("--state", "int4"), "state: unknown type 'int4'"),
        (("--dtype", "f16", "--state", "int8"), "f16 weights cannot have int8 state"),
        (("--dtype", "int8"), "weights cannot be int8"),
        (("--dtype", "bf16", "--copy", "bf16"), "bf16 weights cannot have a copy"),
        (("--clip-norm", "-1"), "clip_norm is -1"),
        (("--grad-scale", "0"), "grad_scale is 0"),
        (("--optimizer", "lion", "--amsgrad"), "'lion' has no setting amsgrad"),
        (("--optimizer", "sgd", "--nesterov"), "nesterov needs a momentum"),
    ],
)
def test_a_bad_setting_is_refused_by_name(program, words, cause):
    assert cause in program.refusal("optim", *MODEL, *words)


def replayed(program, case):
    return strict_json(program.run("replay", program.write("case.json", case)).stdout)


def test_replay_mixes_storages_by_group(program):
    case = {
        "optimizer": {"name": "sgd", "lr": 2**-30},
        "groups": [
            {"tensors": [1], "dtype": "f64"},
            {"tensors": [2], "dtype": "bf16", "lr": 2**-10},
            {"tensors": [3], "state": "int8", "momentum": 0.5, "lr": 0.25},
        ],
        "params": [[1]] * 4,
        "steps": [{"grads": [[[1]] * 4]}] * 4,
    }
    params = replayed(program, case)["params"]
    assert params[:3] == [[1], [1 - 2**-28], [1 - 2**-8]]
    assert params[3] == pytest.approx([1 - 0.25 * (1 + 1.5 + 1.75 + 1.875)], rel=1e-5)


def test_replay_backs_off_after_an_overflow_only(program):
    case = {
        "optimizer": {"name": "sgd", "lr": 1, "dtype": "f16", "dynamic_scale": True},
        "params": [[0]],
        "steps": [
            {"grads": [[["inf"]]]},
            {"grads": [[[70000]]]},
            {"grads": [[[1]]], "samples": [0]},
            {"grads": [[[16384]]]},
        ],
    }
    outcome = replayed(program, case)
    assert (outcome["params"], outcome["skipped"]) == ([[-1]], [0, 1, 2])
    assert outcome["grad_scale"] == 16384


def test_residuals_follow_a_dynamic_scale(program):
    def final_weights(scales, **settings):
        steps = [{"grads": [[[x * scale for x in (1, 3, -2, -6)]]]} for scale in scales]
        steps.insert(1, {"grads": [[["inf"] * 4]]})
        optimizer = {"name": "sgd", "lr": 1, **settings}
        case = {"optimizer": optimizer, "codec": "sign", "params": [[0] * 4], "steps": steps}
        return replayed(program, case)["params"]

    assert final_weights([4, 2], dynamic_scale=True, grad_scale=4) == final_weights([1, 1])
