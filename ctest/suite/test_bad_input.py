import resource

import pytest


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("", "give a command"),
        ("trian", "unknown command 'trian'"),
        ("optim --fast", "'--fast'"),
        ("optim --model", "--model"),
        ("optim --device abacus", "unknown device 'abacus'"),
        ("optim --device cpu --simd mmx", "'mmx'"),
        ("optim --optimizer adan", "unknown optimizer 'adan'"),
        ("optim --model gpt3", "unknown model 'gpt3'"),
        ("optim --model absent.safetensors", "absent.safetensors: No such file"),
        ("optim --model 0x5", "no floating-point values"),
        ("optim --model 99999999999999999999x1", "limit of 1000000 tensors"),
        ("optim --model 2x99999999999999999999", "too large"),
        ("optim --model 1000x1000000000", "TiB of memory"),
        ("optim --lr -0.1", "lr is -0.1"),
        ("optim --lr=-1e-3", "lr is -0.001"),
        ("optim --lr nan", "lr is nan"),
        ("optim --lr 0,1", "'0,1' is not a number"),
        ("optim --optimizer sgd --beta1 0.9", "no setting beta1"),
        ("optim --threads 0", "--threads"),
        ("optim --threads 513", "from 1 to 512"),
        ("optim --seed -1", "--seed"),
        ("optim --out --guard", "--out needs a path"),
        ("optim --out /dev/fd/99", "/dev/fd/99"),
        ("optim -c 0 --plant-fault 0", "needs the check"),
        ("comm --bytes 8 -f 4", "either --bytes"),
        ("optim --chunk-size 100", "multiple of 32"),
        ("optim --plant-fault 1", "last rank of this job is 0"),
        ("optim --model 1x1 --out no/report.json", "no/report.json"),
        ("optim --model 1x1 --out .", "it is a folder"),
        ("comm --codec sign,zip", "unknown codec 'zip'; choose from exact, sign, int4"),
        ("comm --codec native --guard", "no guard"),
        ("comm --transport pigeon", "unknown transport 'pigeon'"),
        ("comm --workers 0", "workers is 0"),
        ("comm --workers 4294967297", "workers is 4294967297"),
        ("comm -b 0", "at least one value"),
        ("comm -b 2M -e 1M", "more than -e"),
        ("comm -b 12Q", "'12Q' is not a size"),
        ("comm -f 1", "--stepfactor"),
        ("comm -b 4 -e 16T", "too large"),
        ("step --codec zip", "unknown codec 'zip'"),
        ("run slow", "unknown plan 'slow'"),
        ("run --filter nothing", "matches no case"),
        ("run --filter (", "not a regular expression"),
        (r"run --filter (|)(\1\1)*", "not a regular expression"),
        ("run --filter a{1,32767}", "not a regular expression"),
        ("optim --seed 1 --seed 2", "--seed takes one value, but is given both '1' and '2'"),
        ("optim --threads 1 --threads=2", "--threads takes one value"),
        ("optim --simd portable --simd auto", "--simd takes one value"),
        ("comm -b 1K -b 2K", "takes one value"),
        ("comm --bytes 4,096", "write 4096"),
        ("train --batch 1,024", "write 1024"),
        ("replay", "case is required"),
        ("replay absent.json", "absent.json: No such file"),
        ("replay .", "Is a directory"),
    ],
)
def test_one_message_names_the_cause(program, words, cause):
    assert cause in program.refusal(*words.split())


def test_a_gpu_is_never_replaced_by_the_cpu(program):
    assert program.offers()["no_gpu"] in program.refusal("optim", "--device", "gpu")


def test_a_limit_on_the_process_counts(program):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))

    if program.launch([program.path, "info", "--threads", 1], preexec_fn=limit).returncode != 0:
        pytest.skip("this build cannot start in 1 GiB of address space")
    words = ("--threads", 1, "--device", "cpu")
    assert "memory" in program.refusal("optim", "--model", "gpt2", *words, preexec_fn=limit)
    (case,) = program.report("run", "--filter", "gpt2", *words, preexec_fn=limit, code=4)["cases"]
    assert case["status"] == "skipped"
    assert "memory" in case["reason"]
    some = program.report("run", "--filter", "gpt2|bytes=1048576/", *words, preexec_fn=limit)
    assert {case["status"] for case in some["cases"]} == {"ok", "skipped"}


def test_a_filter_takes_linear_time(program):
    assert "matches no case" in program.refusal("run", "--filter", "(.*.*)*!" * 50, timeout=60)


def test_an_input_is_never_overwritten(program):
    model = program.write("model.json", {"w": [3]})
    assert "overwrite the input" in program.refusal(
        "optim", "--model", model, "--out", f"./{model}"
    )


def test_tasks_that_are_not_one_mpi_job_are_refused(program):
    assert "each is alone" in program.refusal("comm", env={"SLURM_STEP_NUM_TASKS": "4"})
