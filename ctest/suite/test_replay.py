import json

import pytest
from conftest import VECTORS, strict_json

CASE = {
    "optimizer": {"name": "sgd", "lr": 1},
    "params": [[0, 1]],
    "steps": [{"grads": [[[1, 2]]]}],
}


@pytest.mark.parametrize("vector", VECTORS, ids=lambda path: path.stem)
def test_known_answers(program, vector):
    expect = json.loads(vector.read_text())["expect"]
    outcome = strict_json(program.run("replay", vector, "--out", "out.json").stdout)
    assert outcome["skipped"] == expect["skipped"]
    for found, wanted in zip(outcome["params"], expect["params"], strict=True):
        assert found == pytest.approx(wanted, rel=expect["rtol"], abs=expect["atol"])
    assert json.loads((program.folder / "out.json").read_text()) == outcome


@pytest.mark.parametrize(
    ("expect", "code"),
    [
        ({"params": [[-1, -1]]}, 0),
        ({"params": [[-1, -1.1]], "atol": 0.05, "rtol": 0.05}, 0),
        ({"params": [[-1, -1.1]], "atol": 0.05, "rtol": 0.04}, 1),
        ({"params": [[-1, "nan"]], "atol": 9}, 1),
        ({"params": [[-1, "-inf"]], "rtol": 9}, 1),
        ({"skipped": [0]}, 1),
    ],
)
def test_the_expectation_decides_the_exit_code(program, expect, code):
    done = program.run("replay", program.write("case.json", {**CASE, "expect": expect}), code=code)
    assert strict_json(done.stdout)["params"] == [[-1, -1]]
    assert ("but the case expects" in done.stderr) == (code == 1)


def test_a_planted_fault_is_seen_without_an_expectation(program):
    done = program.run("replay", program.write("case.json", CASE), "--plant-fault", 0, code=1)
    assert "but the reference has" in done.stderr


def test_weights_that_are_not_finite_are_spelled_as_in_the_input(program):
    case = {**CASE, "params": [["-inf", "nan"]], "expect": {"params": [["-inf", "nan"]]}}
    done = program.run("replay", program.write("case.json", case))
    assert strict_json(done.stdout)["params"] == [["-inf", "nan"]]


def replayed(program, optimizer, codec, gradients):
    steps = [{"grads": [[gradient]]} for gradient in gradients]
    case = {"optimizer": optimizer, "codec": codec, "params": [[0, 0]], "steps": steps}
    return strict_json(program.run("replay", program.write("case.json", case)).stdout)


def test_a_gradient_beyond_f16_backs_the_scale_off(program):
    sgd = {"name": "sgd", "lr": 1, "dynamic_scale": True, "grad_scale": 1024}
    outcome = replayed(program, sgd, "f16", [[70000, 1024], [35008, 512]])
    assert (outcome["skipped"], outcome["grad_scale"]) == ([0], 512)
    assert outcome["params"] == [[-35008 / 512, -1]]


@pytest.mark.parametrize(
    ("settings", "large"), [({"dtype": "f16"}, 2e5), ({"grad_scale": 2**-50}, 1e28)]
)
def test_a_step_that_the_optimizer_skips_leaves_no_residual(program, settings, large):
    sgd = {"name": "sgd", "lr": 1, **settings}
    outcome = replayed(program, sgd, "sign", [[1, 3], [large, 0], [4, 1]])
    assert outcome["skipped"] == [1]
    assert outcome["params"] == replayed(program, sgd, "sign", [[1, 3], [4, 1]])["params"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"optimizer": {"name": "sgd", "lr": -1}}, "optimizer: lr is -1"),
        ({"optimizer": {"name": "sgd", "rate": 1}}, 'unknown key "rate"'),
        ({"optimizer": {"name": "adan"}}, "unknown optimizer 'adan'"),
        ({"codec": "zip"}, "unknown codec 'zip'"),
        ({"groups": [{"tensors": [1]}]}, "groups[0].tensors[0]: there are only 1"),
        ({"groups": [{"tensors": [0]}, {"tensors": [0]}]}, "already in a group"),
        ({"steps": [{"grads": [[[1]]]}]}, "steps[0].grads[0][0]: has 1 items, but there are 2"),
        ({"steps": [{"grads": [[[1, "one"]]]}]}, "steps[0].grads[0][0][1]: expected a number"),
        ({"steps": [{"grads": []}]}, "from 1 to 65536 workers"),
        ({"steps": [{"grads": [[None]]}, {"grads": [[None], [None]]}]}, "workers in the first"),
        ({"steps": [{"grads": [[None]], "samples": [-1]}]}, "samples[0]: expected a whole number"),
        ({"expect": {"params": []}}, "expect.params: has 0 items"),
    ],
)
def test_a_bad_case_is_refused_with_its_place(program, change, cause):
    assert cause in program.refusal("replay", program.write("case.json", {**CASE, **change}))


@pytest.mark.parametrize("params", [[[1]] * 300, [[1] * 5000]])
def test_a_short_file_cannot_ask_for_endless_work(program, params):
    steps = [{"grads": [None] * 65536}]
    case = {"optimizer": {"name": "sgd"}, "params": params, "steps": steps}
    assert "must be at most" in program.refusal("replay", program.write("case.json", case))


def test_a_step_without_samples_is_skipped_and_keeps_the_scale(program):
    sgd = {"name": "sgd", "lr": 1, "dynamic_scale": True, "grad_scale": 2}
    steps = [{"grads": [[[8, 8]]], "samples": [0]}, {"grads": [[[2, 4]]]}]
    case = {**CASE, "optimizer": sgd, "steps": steps}
    outcome = strict_json(program.run("replay", program.write("case.json", case)).stdout)
    assert (outcome["params"], outcome["skipped"], outcome["grad_scale"]) == ([[-1, -1]], [0], 2)


def test_the_gradient_of_a_worker_without_samples_counts_as_zeros(program):
    case = {
        "optimizer": {"name": "sgd", "lr": 1, "weight_decay": 0.5},
        "params": [[4], [4]],
        "steps": [{"grads": [[[9], None], None], "samples": [0, 1]}],
    }
    outcome = strict_json(program.run("replay", program.write("case.json", case)).stdout)
    assert outcome["params"] == [[2], [4]]


def test_f64_weights_get_a_mean_in_fp32(program):
    case = {
        "optimizer": {"name": "sgd", "lr": 1, "dtype": "f64"},
        "params": [[0]],
        "steps": [{"grads": [[[1]], [[2**-30]]]}],
    }
    outcome = strict_json(program.run("replay", program.write("case.json", case)).stdout)
    assert outcome["params"] == [[-0.5]]
