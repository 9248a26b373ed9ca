import json
import math

import pytest
from conftest import FASHION, SMALL_TRAINING, metrics_of, planted_clock, region_tool, strict_json


def test_the_report_has_curves_and_bytes(program):
    words = ("--steps", 40, "--lr", 0.01, "--warmup-steps", "10%", "--workers", 4)
    done = program.run("train", *SMALL_TRAINING, *words, "--out", "report.json")
    (case,) = program.read_report()["cases"]
    value, curves = metrics_of(case), case["details"]["curves"]
    assert case["id"].startswith("train/")
    assert (case["params"]["warmup_steps"], case["params"]["data"]) == (4, "synthetic")
    assert curves["step"] == list(range(1, 41))
    cosine = [0.005 * (1 + math.cos(math.pi * step / 36)) for step in range(36)]
    assert curves["lr"] == pytest.approx([0.0025, 0.005, 0.0075, 0.01, *cosine])
    assert curves["loss"][0] == pytest.approx(math.log(5), abs=0.2)
    assert value["loss"] < 0.5
    assert value["accuracy"] == case["details"]["test_curves"]["accuracy"][-1] > 0.8
    assert 1 / 32 < value["bytes_share"] < 0.4
    assert f" {case['digest']}\n" in done.stdout
    assert "step 40/40  lr 1.90e-05  loss " in done.stderr


def test_each_kernels_time_is_charged_to_its_phase(program):
    clock = planted_clock({"dense::loss": 5000, "comm::guard": 3000, "optim::update": 2000})
    words = ("--steps=4", "--device=cpu", "--timeout=0")
    (case,) = program.trained(*SMALL_TRAINING, *words, env=clock)
    value = metrics_of(case)
    phases = [value[f"{name}_time"] for name in ("compute", "encode", "wait", "update")]
    assert phases == pytest.approx([5000, 3000, 0, 2000], abs=20)
    assert min(phases) > 0
    # The check before the training and the test after it launch these too, and must not count.
    assert case["details"]["curves"]["step_time"] == pytest.approx([10_000] * 4, rel=0.01)
    whole = [value[name] for name in ("time", "total_time", "samples_per_second")]
    assert whole == pytest.approx([10_000, 40_000, 0.0037], rel=0.01)


def test_one_digest_for_all_threads_instruction_sets_and_tunings(program):
    words = (*SMALL_TRAINING, "--steps", 6, "--workers", 3, "--dtype", "f32,bf16,f16")
    digests = program.trained_digests(*words)
    assert len(set(digests)) == 3
    for threads, simd in enumerate(program.offers()["simd"]):
        tuning = ("--simd", simd, "--threads", threads % 2 + 1, "--device", "cpu")
        assert program.trained_digests(*words, *tuning, "--bucket-bytes", "4K") == digests
    assert not set(program.trained_digests(*words, "--seed", 1)) & set(digests)


def test_each_setting_is_checked_and_changes_the_digest(program):
    settings = [
        "",
        "--async",
        "--batch 2",
        "--workers 5",
        "--groups 2,1",
        "--codec int4 --rounding stochastic",
        "--by-column",
        "--block 100",
        "--exact-below 0",
        "--exact-steps 3",
        "--residual-decay 0.9",
        "--distribute-after-samples 40",
        "--schedule constant",
        "--schedule warmup --warmup-steps 3",
        "--optimizer lamb",
        "--optimizer sgd --momentum 0.9",
        "--clip-norm 0.1",
        "--state int8",
        "--state bf16",
        "--dtype bf16",
        "--dtype bf16 --fp32-layers none",
        "--dtype bf16 --fp32-layers FC1,last",
    ]
    usual = {"--workers": "3", "--batch": "37", "--widths": "70-65-9-5", "--data": "synthetic"}
    digests = []
    for words in map(str.split, settings):
        rest = [word for pair in usual.items() if pair[0] not in words for word in pair]
        digests += program.trained_digests("--steps", 7, *words, *rest)
    assert len(set(digests)) == len(settings)


@pytest.mark.parametrize("mode", [(), ("--async",)])
def test_an_overflow_backs_the_scale_off_and_training_goes_on(program, mode):
    words = ("--dtype", "f16", "--dynamic-scale", "--grad-scale", 2**19, "--lr", 0.01)
    (case,) = program.trained(*SMALL_TRAINING, "--steps", 50, *words, *mode)
    assert 3 <= metrics_of(case)["skipped_steps"] < 12
    assert metrics_of(case)["accuracy"] > 0.7


@pytest.mark.parametrize(
    ("words", "cause", "step"),
    [
        ("--steps 99 --optimizer sgd --lr 1e30", "the loss of step 2 is not finite", 2),
        ("--steps 99 --optimizer sgd --lr 1e30 --no-guard", "the loss of step 2 is not", 2),
        ("--steps 1 --optimizer sgd --lr 1e30", "the test loss after step 1 is not", 1),
        ("--steps 1 --optimizer sgd --lr 1e30 --async", "the test loss after step 1 is not", 1),
        ("--steps 99 --dtype f16 --grad-scale 1e9", "the last 10 of 10 steps were skipped", 10),
        ("--steps 3 --dtype f16 --grad-scale 1e9", "the last 3 of 3 steps were skipped", 3),
    ],
)
def test_a_training_that_diverges_stops_and_fails(program, words, cause, step):
    (case,) = program.trained(*SMALL_TRAINING, *words.split(), code=4)
    assert (case["status"], case["details"]["diverged_step"]) == ("failed", step)
    assert cause in case["reason"]
    assert case["details"]["curves"]["step"] == list(range(1, step + 1))


def test_a_loss_that_explodes_but_stays_finite_fails_at_the_end(program):
    words = ("--optimizer=sgd", "--codec=exact", "--steps=3")
    (case,) = program.trained(*SMALL_TRAINING, *words, "--lr=100", code=4)
    assert "did not recover" in case["reason"]
    program.trained(*SMALL_TRAINING, *words, "--lr=1e-9")


def test_a_long_back_off_of_the_loss_scale_is_no_divergence(program):
    words = ("--dtype=f16", "--dynamic-scale", f"--grad-scale={2**40}", "--steps=40")
    (case,) = program.trained(*SMALL_TRAINING, *words)
    assert 20 < metrics_of(case)["skipped_steps"] < 40


def test_the_check_reaches_an_update_from_any_loss_scale(program):
    env = {"KOKKOS_TOOLS_LIBS": region_tool()}
    words = ("train", *SMALL_TRAINING, "--dtype=f16", "--dynamic-scale", "--steps=1")
    done = program.run(*words, f"--grad-scale={2**40}", env=env)
    assert " right " in done.stdout
    # The scale is halved once in a step, and only the check takes so many.
    assert done.stderr.count("push fusedstep::compute\n") > 20


def test_other_work_goes_on_after_a_divergence(program):
    small = {"data": "synthetic", "widths": "9-5-3", "optimizer": "sgd", "steps": 20}
    cases = [{"command": "train", **small, "lr": [1e30, 0.1]}]
    plan = program.write("plan.json", {"cases": cases})
    for command in (("run",), ("sweep", "--launcher=none")):
        program.run(*command, plan, "--out=report.json", code=4)
        assert [case["status"] for case in program.read_report()["cases"]] == ["failed", "ok"]
    search = ("--auto-lr", "--min-lr=1e20", "--max-lr=1e30", "--stop-factor=off")
    (case,) = program.trained(*SMALL_TRAINING, "--optimizer=sgd", "--steps=2", *search)
    assert case["details"]["lr_search"]["end"] == "not_finite"


def test_the_help_has_the_codecs_and_defaults_of_a_training(program):
    text = " ".join(program.run("train", "--help").stdout.split())
    (case,) = program.trained(*SMALL_TRAINING, "--steps=1")
    assert "native" not in text
    assert f"block of sign (default {case['params']['block']})" in text
    assert f"the result depends (default {case['params']['workers']})" in text


def test_the_synthetic_objective_takes_any_model(program):
    model = program.write("model.json", {"a.w": [300, 70], "a.b": [0], "b.w": [5]})
    words = ("--model", model, "--steps", 60, "--lr", 0.05, "--workers", 3)
    for case in program.trained(*words, "--codec", "exact,sign", "--dtype", "f32,bf16"):
        assert "/data=synthetic/" in case["id"]
        assert metrics_of(case)["loss"] < case["details"]["curves"]["loss"][0] / 20
        assert metrics_of(case)["accuracy"] > 0.7


def test_a_planted_fault_is_wrong_and_an_unchecked_training_is_not_right(program):
    words = ("train", *SMALL_TRAINING, "--steps", 2)
    assert "but the reference has" in program.run(*words, "--plant-fault", 0, code=1).stdout
    assert " unchecked " in program.run(*words, "-c", 0).stdout


def test_the_phases_are_profiling_regions(program):
    env = {"KOKKOS_TOOLS_LIBS": region_tool()}
    lines = program.run("train", *SMALL_TRAINING, "--steps", 3, "-c", 0, env=env).stderr.split("\n")
    for phase in ("compute", "encode", "wait", "update"):
        assert lines.count(f"push fusedstep::{phase}") >= 3
    assert lines.count("pop") == sum(line.startswith("push ") for line in lines)


@pytest.mark.skipif(not FASHION.is_dir(), reason="dataset-fashion-mnist is not installed")
def test_fashion_mnist_is_the_default_and_is_learnt(program):
    (case,) = program.trained("--steps", 60, "--workers", 4)
    assert case["params"]["widths"] == "784-512-256-10"
    assert metrics_of(case)["accuracy"] > 0.72
    assert metrics_of(case)["bytes_share"] <= 0.2


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--batch 0", "batch is 0"),
        ("--steps 0", "steps is 0"),
        ("--epochs 0", "epochs is 0"),
        ("--workers all", "--workers"),
        ("--widths 7", "widths is '7'"),
        ("--widths 7--3", "widths"),
        ("--widths 7-3,7-4", "once for each"),
        ("--schedule linear", "unknown schedule 'linear'"),
        ("--warmup-steps 101%", "from 0% to 100%"),
        ("--exact-steps many", "exact_steps"),
        ("--residual-decay 1.5", "residual_decay is 1.5"),
        ("--codec native", "native"),
        ("--dtype f64", "dtype is f64"),
        ("--dtype bf16 --fp32-layers fc9", "no layer 'fc9'"),
        ("--speeds 1,2", "2 speeds for 1 ranks"),
        ("--speeds 0", "no rank has a speed"),
        ("--slow-rank 1", "slow_rank is 1"),
        ("--model 2x3 --widths 3-2", "neither a data set nor widths"),
        ("--model 1x1000000000000", "too large"),
        ("--fault-step 3", "needs --plant-fault"),
        ("--trace a --codec exact,sign", "one training"),
        ("--trace a --out ./a", "both"),
        ("--trace no/a", "no/a"),
    ],
)
def test_bad_settings_are_refused(program, words, cause):
    assert cause in program.refusal("train", "--data", "synthetic", *words.split())


def test_a_plan_may_give_widths_and_steps_as_numbers(program):
    case = {"command": "train", "data": "Synthetic", "widths": [6, 4, 2], "warmup-steps": 3}
    plan = program.write("plan.json", {"cases": [case]})
    assert "/warmup_steps=3/widths=6-4-2" in program.run("run", plan, "--list").stdout


class TestTraces:
    def trace(self, program, name, *words):
        program.run("train", *SMALL_TRAINING, "--schedule", "constant", *words, "--trace", name)
        return name

    def test_equal_runs_agree_and_a_flipped_bit_is_placed(self, program):
        base = self.trace(program, "base", "--steps", 8)
        same = self.trace(program, "same", "--steps", 8, "--simd", "portable")
        hit = self.trace(program, "hit", "--steps", 8, "--plant-fault", 0, "--fault-step", 5)
        assert "from step 0 to step 8." in program.run("diff", base, same).stdout
        assert "step 5, in tensor 5, fc3.bias" in program.run("diff", base, hit, code=1).stdout
        found = strict_json(program.run("diff", base, hit, "--out", "-", code=1).stdout)
        assert (found["same"], found["step"], found["name"]) == (False, 5, "fc3.bias")

    def test_a_trace_goes_with_a_report_on_a_pipe(self, program):
        done = program.run("train", *SMALL_TRAINING, "--steps=2", "--trace=trace", "--out=-")
        assert strict_json(done.stdout)["complete"]
        assert len((program.folder / "trace").read_text().splitlines()) == 1 + 3

    def test_other_settings_and_a_shorter_run_are_named(self, program):
        base = self.trace(program, "base", "--steps", 4)
        other = self.trace(program, "other", "--steps", 4, "--lr", 0.5)
        text = program.run("diff", base, other, code=1).stdout
        assert "step 1, in tensor 0, fc1.weight" in text
        assert "lr: 0.001 against 0.5" in text
        killed = program.write("killed", (program.folder / base).read_bytes()[:-30])
        assert (
            "to step 3, but only base goes on" in program.run("diff", killed, base, code=1).stdout
        )

    def test_what_is_no_trace_is_refused(self, program):
        base = self.trace(program, "base", "--steps", 3)
        head, *steps = (program.folder / base).read_text().splitlines()
        for lines, cause in [
            ([], "is no trace"),
            ([head], "has no steps"),
            ([head.replace("trace/1", "trace/2"), *steps], "fusedstep-trace/2"),
            ([head.replace("fc2", "other"), *steps], "different models"),
            ([head, steps[0], steps[2]], "step 2 follows step 0"),
            ([head, json.dumps({"step": 0, "digests": []})], "0 digests for 6 tensors"),
            ([head, "{", *steps], "line 2: not valid JSON"),
        ]:
            assert cause in program.refusal("diff", base, program.write("bad", "\n".join(lines)))
        assert "absent" in program.refusal("diff", base, "absent")
