import pytest
from conftest import BRIEF, CODECS, metrics_of, planted_clock, strict_json

# Each tensor of this model has several blocks of a norm, the last of them short.
BLOCKS = "--model=3x40003"

# Every machine, back end and later release must give these digests.
PUBLISHED = [
    (
        ("optim", "--model", "7x20001", "--optimizer", "adam,adamw,sgd"),
        ["3ecd3dec388a2562", "ecbca2a93da41d53", "d809378942e3429c"],
    ),
    (
        ("comm", "--bytes", "100004", "--workers", "4", "--codec", "exact,sign"),
        ["575ff3a111c95551", "e84d7f0e344eff26"],
    ),
    (
        ("step", "--model", "5x3001", "--workers", "4", "--codec", "exact,sign"),
        ["6ac3c86a1cf9bd98", "8a9c8246ddc7cac8"],
    ),
    (
        ("optim", BLOCKS, "--optimizer=adagrad,lion,lamb", "--clip-norm=0.5", "--grad-scale=3"),
        ["81f6be07a7948cde", "660e0244cf2958ae", "be64a0231387273e"],
    ),
    (
        ("optim", BLOCKS, "--amsgrad", "--dtype", "f32,f64,bf16,f16"),
        ["885710d30e420be4", "f0ff35e3791d36e2", "8d26b20aabdabd96", "5035c6ac57012f48"],
    ),
    (
        ("optim", BLOCKS, "--dtype", "bf16", "--state", "bf16,int8"),
        ["7c171454f6d27032", "2c6faabda4b4d71a"],
    ),
    (
        (
            "step",
            BLOCKS,
            "--workers=4",
            "--optimizer=sgd",
            "--momentum=0.9",
            "--nesterov",
            "--clip-norm=0.5",
        ),
        ["ece905f3aa0d46fd"],
    ),
    (
        ("step", BLOCKS, "--workers=4", "--optimizer=lamb", "--state", "int8"),
        ["ca77b1992e89c8cc"],
    ),
]
# These digests of the codecs and collectives are fixed too.
PUBLISHED_CODECS = [
    (
        ("comm", "--bytes=100004", "--workers=4", f"--codec={CODECS}"),
        [
            "575ff3a111c95551",
            "e84d7f0e344eff26",
            "86ad95d0b3ee7ae3",
            "e51d7d1e6065ed49",
            "7e20e28cb9b24053",
            "4a350f184442ad55",
            "0191a30f6dcae086",
            "b085468d3b7e7af0",
        ],
    ),
    (
        (
            "comm",
            "--bytes=100008",
            "--groups=3,1,2",
            "--dtype=f64",
            "--codec=sign,int8",
            "--sign-mode=deviation",
            "--rounding=stochastic",
            "--block=784",
        ),
        ["5b42a349e3a7af25", "ecc341a6c09b03a1"],
    ),
    (
        (
            "comm",
            "--bytes=100000",
            "--workers=5",
            "--op=reduce_scatter,all_gather,broadcast,encode",
            "--codec=int4",
        ),
        ["44f8c587d26a8e74", "09961f9876dc5627", "3d5774edd9768f2e", "92bde366eba80b9b"],
    ),
]


@pytest.mark.parametrize(("words", "digests"), PUBLISHED + PUBLISHED_CODECS)
def test_one_digest_for_all_threads_and_instruction_sets(program, words, digests):
    for simd in program.offers()["simd"]:
        for threads in (1, 2):
            report = program.report(*words, "--device", "cpu", "--simd", simd, "--threads", threads)
            rank = report["context"]["ranks"][0]
            assert (rank["simd"], rank["threads"]) == (simd, threads)
            assert [case["digest"] for case in report["cases"]] == digests


@pytest.mark.parametrize(("words", "digests"), PUBLISHED + PUBLISHED_CODECS)
def test_the_same_digest_on_a_gpu(on_gpu, words, digests):
    for launcher in on_gpu.offers()["kernel_launchers"]["gpu"]:
        assert on_gpu.digests(*words, "--device=gpu", "--kernel-launcher", launcher) == digests


@pytest.mark.parametrize(("words", "digests"), PUBLISHED)
def test_tuning_keeps_the_digest_and_a_seed_changes_it(program, words, digests):
    tuned = ("--chunk-size", "96", "--bucket-bytes", "8K", "--guard", "-c", "2")
    assert program.digests(*words, *tuned) == digests
    assert not set(program.digests(*words, "--seed", 2**64 - 1)) & set(digests)


def test_a_step_with_clipping_has_the_exchanges_guard_in_its_traffic(program):
    words = ("step", "--model=4x1024", "--workers=3", "--clip-norm=1")
    implied, asked = (program.report(*words, *more)["cases"][0] for more in ([], ["--guard"]))
    plain = program.report(*words[:-1])["cases"][0]
    traffic = [metrics_of(case)["memory_traffic"] for case in (plain, implied, asked)]
    # The guards read the gradients of three workers, and their mean.
    assert traffic[1:] == [traffic[0] + 4 * 4096 * 4] * 2


@pytest.mark.parametrize("dtype", ["f64", "bf16", "f16"])
def test_a_step_with_other_weights_is_right_with_and_without_the_guard(program, dtype):
    words = ("step", "--model=3x1001", "--workers=3", "--codec=sign", f"--dtype={dtype}")
    assert program.digests(*words) == program.digests(*words, "--guard")
    assert program.report(*words, "-c0")["cases"][0]["baseline"]["name"] == "native"


def test_separate_unaligned_tensors_give_the_arenas_digest(program):
    words, digests = PUBLISHED[0]
    assert program.digests(*words, "--layout", "separate") == digests


@pytest.mark.parametrize("words", [words for words, _ in PUBLISHED])
def test_a_planted_fault_is_wrong_and_untimed(program, words):
    done = program.run(*words, "--plant-fault", 0, "--out", "report.json", code=1)
    assert " wrong " in done.stdout
    for case in program.read_report()["cases"]:
        assert case["status"] == "wrong"
        assert "but the reference has" in case["reason"]
        assert (case["samples"], case["metrics"]) == ([], {})


def test_a_report_has_the_case_and_its_context(program):
    words = ("optim", "--model", "4x1024", "--samples", 4, "--device", "cpu", "--seed", 7)
    report = program.report(*words, env={"SLURM_JOB_ID": "42", "SECRET": "hidden"})
    (case,) = report["cases"]
    assert case["id"] == "optim/update/model=4x1024/optimizer=adamw/ranks=1"
    assert case["params"]["guard"] is False
    assert len(case["samples"]) == 4
    assert report["complete"]
    assert report["context"]["seed"] == "7"
    assert report["context"]["slurm"]["SLURM_JOB_ID"] == "42"
    assert "hidden" not in str(report)


def test_metrics_follow_from_what_the_kernels_take(program):
    clock = planted_clock({"optim::update": 4096, "comm::decode": 12288, "traffic": 1024})
    words = ("--model=4x1024", "--samples=3", "-n2", "-w1", "--device=cpu", "--timeout=0")

    def figures(command, *names):
        (case,) = program.report(command, *words, env=clock)["cases"]
        return [metrics_of(case)[name] for name in names]

    # AdamW reads four arrays of fp32 and writes three, which is 28 bytes for each of 4,096 values.
    found = figures("optim", "time", "memory_traffic", "bandwidth", "limit_time", "limit_share")
    assert found == pytest.approx([4096, 114_688, 28, 1024, 0.25], rel=0.01)
    # The baseline of a step has the update, but no codec.
    found = figures("step", "time", "exchange_time", "update_time", "baseline_time", "speedup")
    assert found == pytest.approx([16384, 12288, 4096, 4096, 0.25], rel=0.01)


def test_a_size_sweep_as_in_nccl_tests(program):
    cases = program.report("comm", "-b", "8", "-e", "1K", "-f", "8", "--codec", "Sign, exact")[
        "cases"
    ]
    assert [(case["params"]["bytes"], case["params"]["codec"]) for case in cases] == [
        (size, codec) for size in (8, 64, 512) for codec in ("sign", "exact")
    ]


def test_an_unchecked_case_is_not_called_right(program):
    done = program.run("comm", "--bytes", "4K", "-c", "0", *BRIEF, "--out", "report.json")
    assert " unchecked " in done.stdout
    assert "digest" not in program.read_report()["cases"][0]


@pytest.mark.parametrize(("redirect", "code"), [(">/dev/full", 4), ("2>/dev/full", 0), ("2>&-", 0)])
def test_a_broken_terminal_does_not_cost_the_report(program, redirect, code):
    script = f'exec "$0" comm -b 1K -e 4K --samples 1 --out report.json {redirect}'
    assert program.launch(["/bin/sh", "-c", script, program.path]).returncode == code
    assert program.read_report()["complete"]


def test_a_report_on_standard_output_stands_alone(program):
    done = program.run("comm", "-b", "1K", "-e", "4K", *BRIEF, "--out", "-")
    assert len(strict_json(done.stdout)["cases"]) == 3
    assert " right " in done.stderr


def test_every_command_has_help_with_an_example(program):
    timed = ("run", "optim", "comm", "step", "train", "checkpoint")
    reading = ("compare", "pin", "history", "report", "export")
    for command in (*timed, *reading, "verify", "diff", "replay", "inspect", "info"):
        assert command in program.run("--help").stdout
        assert f"fusedstep {command}" in program.run(command, "--help").stdout.split("Example")[1]
