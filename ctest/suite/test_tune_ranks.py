"""The tuners on several ranks."""

import json

from conftest import BRIEF, RANK, SMALL_TRAINING

MESSAGE = ("--bytes=300000", "--codec=int8", "--device=cpu")


def test_the_searches_do_not_depend_on_the_ranks(program):
    words = (*SMALL_TRAINING[:2], "--workers=4", "--steps=4", "--auto-lr", "--auto-batch")
    (alone,) = program.trained(*words, "--max-batch=30")
    (three,) = program.trained(*words, "--max-batch=30", ranks=3)
    assert three["digest"] == alone["digest"]
    assert three["details"]["lr_search"] == alone["details"]["lr_search"]


def test_the_rank_with_least_memory_bounds_the_batch(program):
    words = "tune batch --data=synthetic --widths=8-4000-2 --steps=1 --start=512 --out=report.json"
    script = f'SLURM_MEM_PER_NODE=$((4000 - 3750 * {RANK})) exec "$0" {words}'
    done = program.launch(["sh", "-c", script, program.path], ranks=2)
    assert done.returncode == 0, done.stderr
    assert program.read_report()["cases"][0]["metrics"]["batch"]["value"] in (1024, 2048)


def test_tune_comm_writes_a_profile_that_keeps_the_digest(program):
    tune = ("tune", "comm", *MESSAGE, *BRIEF, "--rounds=1", "--pairs=10", "--out=report.json")
    program.run(*tune, ranks=2)
    (case,) = program.read_report()["cases"]
    knobs = {trial["knob"] for trial in case["details"]["settings_search"]["trials"]}
    assert knobs == {"bucket_bytes", "pipeline_chunk", "transport"}
    path = program.folder / "fusedstep-profile.json"
    written = json.loads(path.read_text())
    for transport in ("mpi", "shm"):
        written["comm"]["settings"] = {"transport": transport, "pipeline_chunk": 1088}
        path.write_text(json.dumps(written))
        report = program.report("comm", *MESSAGE, "--profile", path, ranks=2)
        assert report["cases"][0]["digest"] == case["digest"]
        assert report["context"]["auto_transport"] == transport
