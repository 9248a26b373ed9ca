"""tune kernel, the profiles that it writes, and the choices that are made without one."""

import json

import pytest
from conftest import BRIEF, ROOT

WORK = ("--model=5x70000", "--threads=2", "--device=cpu")
QUICKLY = (*WORK, "--rounds=1", "--pairs=10")


def profile(program, name="profile.json", **parts):
    return program.write(name, {"schema": "fusedstep-profile/1", **parts})


def test_the_tuner_tries_each_knob_and_keeps_only_what_it_confirmed(program):
    kept = {"settings": {"bucket_bytes": 4096}}
    profile(program, "fusedstep-profile.json", comm=kept)
    program.run("tune", "kernel", *QUICKLY, *BRIEF, "--out=report.json")
    (case,) = program.read_report()["cases"]
    search = case["details"]["settings_search"]
    knobs = {trial["knob"] for trial in search["trials"]}
    assert knobs == {"simd", "threads", "chunk_size", "prefetch", "team_size"}

    written = json.loads((program.folder / "fusedstep-profile.json").read_text())
    assert written["comm"] == kept
    settings = " ".join(f"{k}={v}" for k, v in sorted(written["kernel"]["settings"].items()))
    assert settings == (search["winner"] if search["confirmed"] else "")
    assert (case["metrics"]["speedup"]["value"] > 1) == search["confirmed"]
    assert program.digests("optim", *WORK, "--profile=fusedstep-profile.json") == [case["digest"]]


def test_a_flag_pins_its_knob(program):
    program.run("tune", "kernel", *QUICKLY, *BRIEF, "--prefetch=64", "--profile=p", "--out=out")
    trials = program.read_report("out")["cases"][0]["details"]["settings_search"]["trials"]
    assert "prefetch" not in {trial["knob"] for trial in trials}
    assert json.loads((program.folder / "p").read_text())["kernel"]["settings"]["prefetch"] == 64


@pytest.mark.parametrize(
    ("words", "kernels"),
    [
        ("optim --model=3x500", {"update"}),
        ("comm --op=decode --codec=int8 --bytes=4K", {"encode", "decode"}),
        ("comm --codec=sign --bytes=4K", {"encode", "reduce", "decode"}),
        ("step --model=3x500 --codec=int8", {"encode", "reduce", "decode", "update"}),
    ],
)
def test_the_report_names_each_kernels_width(program, words, kernels):
    (case,) = program.report(*words.split(), "--device=cpu")["cases"]
    widths = {name: value for name, value in case["choices"].items() if name.endswith(".simd")}
    assert set(widths) == {f"{kernel}.simd" for kernel in kernels}
    assert set(widths.values()) <= set(program.offers()["simd"])


def test_flags_and_profiles_force_choices_and_change_neither_id_nor_digest(program):
    simd = program.offers()["simd"][-1]
    if simd not in ("sse2", "avx2", "avx512"):
        pytest.skip("there are no streaming stores here")
    work = ("optim", *WORK, "--copy=bf16")
    settings = {"simd": simd, "threads": 1, "prefetch": 640, "streaming_stores": "on"}
    flags = (f"--simd={simd}", "--kernel-threads=1", "--prefetch=640", "--streaming-stores=on")
    (free,) = program.report(*work)["cases"]
    assert free["choices"]["update.streaming_stores"] == "off"
    for words in (flags, ("--profile", profile(program, kernel={"settings": settings}))):
        (forced,) = program.report(*work, *words)["cases"]
        assert forced["choices"].pop("limit.streaming_stores") == "off"
        assert forced["choices"] == {f"update.{k}": str(v) for k, v in settings.items()}
        assert (forced["id"], forced["digest"]) == (free["id"], free["digest"])
    assert "auto, on, off" in program.refusal(*work, "--streaming-stores=sometimes")


def test_runs_with_other_choices_are_compared_as_alike(program):
    report = program.report("optim", *WORK)
    program.write("old.json", report)
    same = program.run("compare", "old.json", "report.json")
    report["cases"][0]["choices"] = {"update.simd": ["narrow", None]}
    program.write("report.json", report)
    other = program.run("compare", "old.json", "report.json")
    assert (other.stdout, other.stderr) == (same.stdout, same.stderr)


def test_a_wrong_result_gives_no_profile(program):
    program.run("tune", "kernel", *QUICKLY, "--plant-fault=0", code=1)
    assert not list(program.folder.iterdir())


def test_no_profile_changes_a_digest(program):
    cases = [
        {"command": "optim", "model": "3x70001", "optimizer": "lamb", "state": ["f32", "int8"]},
        {"command": "step", "model": "3x70001", "workers": 3, "clip_norm": 1},
        {"command": "train", "data": "synthetic", "widths": "70-65-5", "steps": 3, "workers": 2},
    ]
    run = ("run", program.write("plan.json", {"cases": cases}), "--threads=3", "--device=cpu")
    usual = program.digests(*run)
    for simd, number in zip(program.offers()["simd"], [1, 8, 2, 3], strict=False):
        kernel = {"simd": simd, "threads": number, "team_size": number, "chunk_size": 32 * number}
        name = profile(
            program,
            kernel={"settings": {**kernel, "prefetch": 1001 * (number - 1)}},
            comm={"settings": {"bucket_bytes": 5000 * number}},
        )
        assert program.digests(*run, "--profile", name) == usual


def test_a_report_names_the_profile_and_flags_come_first(program):
    name = program.write(
        "my node.json",
        '\ufeff{"Schema": "fusedstep-profile/1", // by hand\r\n'
        '"Kernel": {"Settings": {"Chunk-Size": "4K", "prefetch": 0, "simd": "Portable",},},}',
    )
    context = program.report("optim", *WORK, "--profile", name, "--simd=auto")["context"]
    assert context["profile"]["path"] == name
    assert context["tuning"] == {"chunk_size": 4096, "bucket_bytes": 0, "prefetch": 0}
    assert context["ranks"][0]["simd"] == program.offers()["simd"][-1]


@pytest.mark.parametrize(
    ("part", "warning", "tuning"),
    [
        ({"hardware": "Tortoise"}, "tuned with hardware Tortoise", {"threads": 1, "prefetch": 64}),
        ({"threads": 96}, "tuned with threads 96", {"prefetch": 64}),
        ({"device": "gpu"}, "so it is left out", {}),
        ({"settings": {"simd": "sve"}}, "has simd sve", {}),
    ],
)
def test_a_profile_of_another_machine(program, part, warning, tuning):
    name = profile(program, kernel={"settings": {"threads": 1, "prefetch": 64}, **part})
    done = program.run("optim", *WORK, *BRIEF, "--profile", name, "--out=report.json")
    assert warning in done.stderr
    usual = {"chunk_size": 16384, "bucket_bytes": 0}
    assert program.read_report()["context"]["tuning"] == {**usual, **tuning}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ({"kernel": {"settings": {"prefech": 1}}}, "did you mean 'prefetch'?"),
        ({"kernel": {"settings": {"chunk_size": 33}}}, "profile.json: chunk size 33"),
        ({"kernel": {"settings": {"team_size": [1]}}}, "kernel.settings.team_size: expected"),
        ({"comm": {"settings": {"pipeline_chunk": 100}}}, "multiple of 64"),
        ({"comm": {"settings": {"transport": "tcp"}}}, "unknown transport 'tcp'"),
        ({"schema": "fusedstep-profile/2"}, "needs a newer release"),
    ],
)
def test_a_bad_profile(program, content, cause):
    assert cause in program.refusal("optim", *WORK, "--profile", profile(program, **content))


def test_the_tuner_overwrites_nothing_else(program):
    other = program.write("notes.json", {"mine": 1})
    assert "no schema" in program.refusal("tune", "kernel", *QUICKLY, "--profile", other)
    assert "both" in program.refusal("tune", "kernel", *QUICKLY, "--profile=a", "--out=a")
    assert "one case" in program.refusal("tune", "kernel", *QUICKLY, "--optimizer=sgd,lion")
    name = profile(program)
    assert "overwrite" in program.refusal("optim", *WORK, "--profile", name, "--out", name)


def test_a_profile_of_version_1_loads(program):
    name = ROOT / "ctest/results/version_1/profile.json"
    tuning = program.report("optim", *WORK, "--profile", name)["context"]["tuning"]
    assert (tuning["prefetch"], tuning["pipeline_chunk"]) == (768, 8192)
