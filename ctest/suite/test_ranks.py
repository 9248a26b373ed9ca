import json

import pytest
from conftest import BRIEF, VECTORS, safetensors
from test_benchmarks import PUBLISHED, PUBLISHED_CODECS


def exit_codes(program, ranks, *words):
    """Returns each rank's own exit code, which a launcher would merge, and the error lines."""
    script = '"$@"; echo $? > "$(mktemp code.XXXXXX)"'
    done = program.launch(["/bin/sh", "-c", script, "sh", program.path, *words], ranks=ranks)
    codes = [int(path.read_text()) for path in program.folder.glob("code.*")]
    return codes, [line for line in done.stderr.splitlines() if "error" in line]


@pytest.mark.parametrize("ranks", [1, 2, 3, 4])
def test_one_digest_for_four_workers(program, ranks):
    for words, digests in PUBLISHED:
        report = program.report(*words, "--bucket-bytes", "16K", ranks=ranks)
        assert [rank["rank"] for rank in report["context"]["ranks"]] == list(range(ranks))
        assert [case["digest"] for case in report["cases"]] == digests


@pytest.mark.parametrize("vector", [v for v in VECTORS if "comm" in v.stem], ids=lambda v: v.stem)
def test_replay_gives_the_same_on_three_ranks(program, vector):
    alone = json.loads(program.run("replay", vector).stdout)
    assert json.loads(program.run("replay", vector, ranks=3).stdout) == alone


def test_native_is_checked_and_is_the_baseline(program):
    words = ("--codec", "native,sign", "--bytes", "64K", "--workers", "1,2,5", "--device", "cpu")
    cases = {case["id"]: case for case in program.report("comm", *words, ranks=2)["cases"]}
    assert [case["status"] for case in cases.values()] == ["ok"] * 6
    sign = cases["comm/allreduce/bytes=65536/codec=sign/ranks=2"]
    assert sign["baseline"]["name"] == "native"
    assert sign["metrics"]["wire_bytes"]["value"] == 16 * 136


def test_the_other_collectives_have_mpis_own_as_their_baseline(program):
    words = ("--op", "reduce_scatter,all_gather,broadcast", "--codec", "native,exact")
    words += ("--bytes", "20K", "--workers", "2,3,5,6", "--device", "cpu")
    cases = program.report("comm", *words, ranks=3)["cases"]
    assert [case["status"] for case in cases] == ["ok"] * 24
    baselines = {(case["params"]["codec"], case.get("baseline", {}).get("name")) for case in cases}
    assert baselines == {("native", None), ("exact", "native")}


def test_native_adds_16_bit_values(program):
    words = ("--op", "allreduce,reduce_scatter,all_gather", "--codec", "native,exact")
    words += ("--dtype", "bf16,f16", "--bytes", "20K", "--workers", "3,7", "--device", "cpu")
    cases = program.report("comm", *words, ranks=3)["cases"]
    assert [case["status"] for case in cases] == ["ok"] * 24


# The flipped value is in the last slice, which only one of the two ranks compares.
@pytest.mark.parametrize("rank", [0, 1])
def test_a_fault_on_either_rank_is_wrong_on_all(program, rank):
    words = ("comm", "--bytes", "128K", "--plant-fault", rank, "--out", "report.json", *BRIEF)
    assert exit_codes(program, 2, *words)[0] == [1, 1]
    (case,) = program.read_report()["cases"]
    assert case["status"] == "wrong"
    assert f"rank {rank} on" in case["reason"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("comm --fast", "--fast"),
        ("comm --device npu", "npu"),
        ("comm --codec zip", "zip"),
        ("step --model gpt3", "gpt3"),
        ("step --lr -1", "lr is -1"),
        ("step --model cut.safetensors", "truncated"),
        ("comm --bytes 1T", "too large"),
        ("run --out no/report.json", "no/report.json"),
        ("replay absent.json", "absent.json"),
    ],
)
def test_bad_input_gets_one_message_and_exit_2_on_every_rank(program, words, cause):
    program.write("cut.safetensors", safetensors({})[:9])
    codes, messages = exit_codes(program, 3, *words.split())
    assert codes == [2, 2, 2]
    assert len(messages) == 1
    assert cause in messages[0]
    assert not list(program.folder.glob("*.json"))


@pytest.mark.parametrize(
    ("odd_one", "cause"), [("absent.safetensors", "absent.safetensors"), ("2x9", "model=2x9")]
)
def test_ranks_with_different_input_do_not_hang(program, odd_one, cause):
    script = (
        f'mkdir first 2>/dev/null && model={odd_one} || model=1x9; exec "$0" step --model $model'
    )
    done = program.launch(["/bin/sh", "-c", script, program.path], ranks=2)
    assert done.returncode == 2
    assert cause in done.stderr


def test_threads_that_share_cpus_are_marked(program):
    done = program.launch(["nproc", "--all"])
    words = ("optim", "--model", "1x9", "--threads", int(done.stdout) + 1, *BRIEF)
    assert "warning" in program.run(*words, "--out", "report.json", ranks=2).stderr
    assert all(rank["oversubscribed"] for rank in program.read_report()["context"]["ranks"])


@pytest.mark.parametrize("words", ["step --codec native --model model.json", "replay case.json"])
def test_ranks_that_read_different_files_under_one_name_are_refused(program, words):
    for folder, size in (("a", 1), ("b", 5000)):
        (program.folder / folder).mkdir()
        program.write(f"{folder}/model.json", {"w": [size]})
        case = {"optimizer": {"name": "sgd"}, "params": [[0] * size], "steps": []}
        program.write(f"{folder}/case.json", case)
    script = f'mkdir first 2>/dev/null && cd a || cd b; exec "$0" {words}'
    done = program.launch(["/bin/sh", "-c", script, program.path], ranks=2)
    assert done.returncode == 2
    assert "different" in done.stderr


@pytest.mark.parametrize("ranks", [1, 2, 3, 4, 8])
def test_one_digest_for_each_codec_on_both_transports(program, ranks):
    for words, digests in PUBLISHED_CODECS:
        for transport, bucket in (("mpi", "8K"), ("shm", "0")):
            flags = ("--transport", transport, "--bucket-bytes", bucket, "--threads", 1)
            assert program.digests(*words, *flags, ranks=ranks) == digests


def test_bandwidths_are_those_of_nccl_tests(program):
    words = ("--op", "allreduce,reduce_scatter,allgather,broadcast", "--bytes", 3 * 4096)
    cases = program.report("comm", *words, "--codec", "exact", ranks=3)["cases"]
    for case, factor in zip(cases, (4 / 3, 2 / 3, 2 / 3, 1), strict=True):
        metrics = {name: metric["value"] for name, metric in case["metrics"].items()}
        assert metrics["algbw"] == pytest.approx(3 * 4096 / metrics["time"])
        assert metrics["busbw"] == pytest.approx(factor * metrics["algbw"])
        assert case["details"]["slowest_rank"] in range(3)


def test_advice_is_fitted_to_reports_whose_link_is_known(program):
    words = ("step", "--model", "2x10000", "--codec", "exact")
    program.run(*words, *BRIEF, "--out", "a.json", ranks=2, env={"FUSEDSTEP_LINK_RATE": "80gbit"})
    program.run(*words, *BRIEF, "--out", "b.json", ranks=2)
    assert "b.json@10gbit" in program.refusal(*words, "--link", "1gbit", "--fit", "b.json")
    fits = ("--fit", "a.json", "--fit", "b.json@8gbit")
    advice = program.report(*words, "--link", "1gbit", *fits)["advice"]
    assert advice["model"]["fitted_links"] == [1e9, 1e10]


@pytest.mark.parametrize(
    ("ranks", "words", "signal"),
    [
        (3, "--transport shm", "STOP"),
        (3, "--transport mpi", "STOP"),
        (3, "--codec native", "STOP"),
        (2, "--transport shm", "KILL"),
    ],
)
def test_a_rank_that_stalls_or_dies_is_named_and_the_job_ends(program, ranks, words, signal):
    # Rank 1's shell outlives it, so that the launcher sees no fault. The first case writes the
    # report, and the second never ends by itself.
    script = f"""
        [ "${{OMPI_COMM_WORLD_RANK:-$PMI_RANK}}" = 1 ] || exec "$@"
        "$@" & until [ -e report.json ]; do sleep 0.1; done; kill -{signal} $!
        trap 'kill -KILL $!; exit' TERM; for i in $(seq 600); do sleep 0.1; done; kill -KILL $!"""
    flags = ("--bytes", "4,8M", "-n", 3000, "-c", 0, "--samples", 1, "--timeout", 3)
    command = ("comm", *flags, *words.split(), "--threads", 1, "--out", "report.json")
    done = program.launch(["/bin/sh", "-c", script, "sh", program.path, *command], ranks=ranks)
    assert done.returncode != 0
    if signal == "STOP":
        assert done.returncode == 4
        assert "waiting for rank 1" in done.stderr


def test_an_mpi_without_shared_windows_falls_back_to_messages(program):
    if "Open MPI" not in program.info()["build"]["mpi"]:
        pytest.skip("only Open MPI can be told to have none")
    words, options = ("comm", "--bytes=64K"), {"ranks": 2, "env": {"OMPI_MCA_osc": "^sm,ucx"}}
    assert program.digests(*words, **options) == program.digests(*words, ranks=2)
    assert "offers none" in program.run(*words, "--transport=shm", code=4, **options).stdout
