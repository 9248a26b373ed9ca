import math
import struct

import pytest
from conftest import BRIEF, CODECS, safetensors

SIGN = [1, 3, -2, -6]


def gradient_file(**tensors):
    header, data = {}, b""
    for name, values in tensors.items():
        end = len(data) + 4 * len(values)
        header[name] = {"dtype": "F32", "shape": [len(values)], "data_offsets": [len(data), end]}
        data += struct.pack(f"<{len(values)}f", *values)
    return safetensors(header, data)


def write_folder(program, files):
    for name, tensors in files.items():
        (program.folder / "grads" / name).parent.mkdir(parents=True, exist_ok=True)
        program.write(f"grads/{name}.safetensors", gradient_file(**tensors))
    return ("--grads", "grads")


def test_errors_and_residuals_are_those_worked_out(program):
    grads = write_folder(program, {f"step{i}_worker0": {"w": SIGN, "z": [5, 5]} for i in (0, 1)})
    cases = {case["params"]["codec"]: case for case in program.report("step", *grads)["cases"]}
    assert list(cases) == CODECS.split(",")
    assert cases["exact"]["metrics"]["error"]["value"] == 0
    # The results are (2, 2, -4, -4) and (4/3, 4/3, 4/3, -8), and the residuals (-1, 1, 2, -2) and
    # (-4/3, 8/3, -4/3, 0).
    w, z = cases["sign"]["details"]["tensors"]
    assert (w["name"], z["error"]) == ("w", 0)
    assert w["error"] == pytest.approx(math.sqrt((10 + 18) / 100))
    assert w["residual_growth"] == pytest.approx(math.sqrt(32 / 3 / 10))
    norms = cases["sign"]["details"]["residual_norms"]
    assert norms == pytest.approx([math.sqrt(10 / 100), math.sqrt(32 / 3 / 100)])


@pytest.mark.parametrize(
    "pattern",
    [
        "step{s}_worker{w}",
        "grads-rank{w}-step{s:06}",
        "gpt2_{s}_{w}",
        "Step {s}/Worker {w}",
        "worker_{w}/iter_{s}",
        "{s}/{w}",
        "step{s}/rank{w}/grads",
        "s{s}.w{w}",
    ],
)
def test_files_are_found_under_usual_names(program, pattern):
    # Only in the order 2, 10 do the residuals grow, from those of one worker.
    values = {(2, 0): [1, 3], (2, 1): [0, 0], (10, 0): [-10, -30], (10, 1): [0, 0]}
    files = {pattern.format(s=s, w=w): {"w": given} for (s, w), given in values.items()}
    grads = write_folder(program, files)
    program.write("grads/._step2_worker0.safetensors", "left by macOS")
    program.write("grads/notes.txt", "not a gradient")
    (case,) = program.report("step", *grads, "--codec", "sign")["cases"]
    assert case["params"]["workers"] == 2
    assert case["metrics"]["residual_growth"]["value"] == pytest.approx(9)


def test_a_tensor_that_a_worker_lacks_is_zeros(program):
    grads = write_folder(program, {"s0_w0": {"a": [2], "b": [4]}, "s0_w1": {"a": [2]}})
    (case,) = program.report("step", *grads, "--codec", "int8")["cases"]
    assert [tensor["name"] for tensor in case["details"]["tensors"]] == ["a", "b"]


@pytest.mark.parametrize(
    ("files", "words", "cause"),
    [
        ({}, "", "cannot read the folder"),
        ({"s0_w0": SIGN, "s0_w1": SIGN, "s1_w0": SIGN}, "", "no file for step 1 of worker 1"),
        ({"s0_w0": SIGN, "s0_w1": [1]}, "", "tensor w has the shape [1]"),
        ({"s1_w0": SIGN, "s01_w0": SIGN}, "", "both seem to be step 1"),
        ({"s0_w0": SIGN}, "--workers 2", "has the gradients of 1"),
        ({"s0_w0": SIGN}, "--model 1x4", "either model or grads"),
        ({"s0_w0": SIGN}, "--compute-time 1", "--link"),
        ({"s0_w0": SIGN}, "--link 10", "not a link speed"),
        ({"s0_w0": SIGN}, "--link 1gbit --fit absent.json", "absent.json"),
        ({"s0_w0": SIGN}, "--link 1gbit --optimizer sgd,adam", "differ only in their codec"),
    ],
)
def test_bad_input_is_refused(program, files, words, cause):
    grads = write_folder(program, {name: {"w": values} for name, values in files.items()})
    assert cause in program.refusal("step", *grads, *words.split())


@pytest.mark.parametrize("words", ["--codec=f16 --clip-norm=1", "--dtype=f16 --guard"])
def test_a_step_that_the_guard_skips_fails_and_is_not_timed(program, words):
    grads = write_folder(program, {"s0_w0": {"w": [1e6, 2e6]}})
    done = program.run("step", *grads, *words.split(), *BRIEF, code=4)
    assert "the guard skips" in done.stdout


def test_a_gradient_that_overflowed_is_named(program):
    grads = write_folder(program, {"s0_w0": {"w": [1, math.inf]}})
    done = program.run("step", *grads, *BRIEF, code=2)
    assert "s0_w0.safetensors: value 1 of w is inf" in done.stderr


@pytest.mark.parametrize(
    ("words", "codec"),
    [("--compute-time 1h", "exact"), ("", "sign"), ("--max-error 0.1", "bf16")],
)
def test_advice_ends_with_one_recommendation(program, words, codec):
    # On such a link, the wire outweighs any time that is measured here.
    flags = ("--model", "2x10000", "--codec", "sign", "--link", "10kbit", "--project-ranks", 64)
    done = program.run("step", *flags, *words.split(), *BRIEF, "--out", "report.json")
    advice = program.read_report()["advice"]
    assert advice["recommendation"]["codec"] == codec
    assert [row["name"] for row in advice["codecs"]] == ["sign", "exact", "bf16"]
    assert set(advice["codecs"][0]["pays_up_to"]) == {"exact", "bf16"}
    assert "Projected, not measured" in done.stdout
    assert done.stdout.splitlines()[-1].startswith("Recommendation: ")


def test_advice_answers_for_each_link_rank_count_and_compute_time(program):
    flags = "--link=8kbit --link=8gbit --link=8kbit --project-ranks=4 --project-ranks=64"
    flags += " --compute-time=1 --compute-time=2 --model=2x100 --codec=sign --out=report.json"
    done = program.run("step", *flags.split(), *BRIEF)
    advice = program.read_report()["advice"]
    assert [
        (one["link"], one["ranks"], one["compute_time"]) for one in [advice, *advice["further"]]
    ] == [(link, ranks, time) for link in (1e3, 1e9) for ranks in (4, 64) for time in (1, 2)]
    assert done.stdout.count("Recommendation: ") == 8


def test_a_bound_on_the_error_needs_measured_errors(program):
    bound = ("--link=10kbit", "--codec=int8", "--max-error=0.1")
    assert "-c 0" in program.refusal("step", "--model=2x100", *bound, "-c", 0)
    assert "--max-error" in program.refusal("step", "--model=2x100", *bound, "--max-error=0.2")
    grads = write_folder(program, {"s0_w0": {"w": SIGN * 256}})
    advice = program.report("step", *grads, *bound, "--project-ranks=8", "-c", 0)["advice"]
    assert (advice["recommendation"]["codec"], advice["max_error"]) == ("int8", 0.1)
