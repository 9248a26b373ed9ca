"""accept on this host alone. Fleets are in ../cluster/."""

import os
import signal
import subprocess

import pytest

SMALL = ("accept", "--model=8x4096", "--threads=1", "--simd=portable", "--out=report.json")
HOST = os.uname().nodename


@pytest.fixture(autouse=True)
def _outside_any_job(monkeypatch):
    monkeypatch.delenv("SLURM_JOB_NODELIST", raising=False)


def test_a_healthy_host_passes_with_its_figures(program):
    assert program.run(*SMALL).stdout.endswith("wrong:\nslow:\nsilent:\n")
    report = program.read_report()
    assert report["complete"]
    for case in report["cases"]:
        assert (case["status"], case["params"]["host"]) == ("ok", HOST)
        assert {"memory_bandwidth", "adamw_bandwidth", "limit_share"} <= set(case["metrics"])


def test_a_gpu_is_a_unit_of_its_own(program):
    program.run(*SMALL, "--device=emulated", "--samples=1")
    cases = program.read_report()["cases"]
    assert {"gpu0", "socket0"} <= {case["params"]["unit"] for case in cases}
    assert len({case["digest"] for case in cases}) == 1


def test_a_wrong_host_is_named_and_not_timed(program):
    assert f"wrong: {HOST}\n" in program.run(*SMALL, "--plant-fault=0", code=1).stdout
    assert "time" not in program.read_report()["cases"][0]["metrics"]


def test_a_floor_as_typed_makes_a_host_slow(program):
    program.write(
        "f.json", b'\xef\xbb\xbf{ // ours\r\n"Socket": {"memory-bandwidth": "900 TB/s",},}'
    )
    out = program.run(*SMALL, "--floors=f.json", code=3).stdout
    assert f"slow: {HOST}\n" in out
    assert "below the floor" in out


@pytest.mark.parametrize(
    ("floors", "cause"),
    [
        ({"gpu": {"adamw_bandwidth": "1 MB/s"}}, "no GPU was measured"),
        ({"link": {"latency": "1 s"}}, "no link was measured"),
    ],
)
def test_a_floor_that_went_unmeasured_is_not_passed(program, floors, cause):
    floors = program.write("f.json", floors)
    out = program.run(*SMALL, "--device=cpu", "--samples=1", "--floors", floors, code=4).stdout
    assert cause in out
    assert out.endswith(f"unchecked: {HOST}\nwrong:\nslow:\nsilent:\n")
    assert program.read_report()["fleet"]["unchecked"] == HOST


def test_a_launch_that_crashes_after_its_answer_is_silent(program):
    program.write("crashes", 'shift; "$@"; exit 139')
    words = ("--samples=1", "--hosts=a", "--launcher=sh crashes {hosts}")
    out = program.run(*SMALL, *words, code=4).stdout
    assert "a is silent: the launch ended with exit code 139" in out


def test_a_host_that_cannot_be_reached_is_silent(program):
    out = program.run(*SMALL, "--hosts=a[1-2]", "--launcher=false {hosts}", code=4).stdout
    assert out.endswith("silent: a[1-2]\n")


def test_a_soak_goes_on_checking_and_a_signal_keeps_what_it_has(program):
    program.run(*SMALL, "--duration=1ms")
    assert program.read_report()["cases"][0]["details"]["checks"] > 0
    command = [program.path, *SMALL, "--duration=1h"]
    with subprocess.Popen(command, cwd=program.folder, stderr=subprocess.PIPE, text=True) as soak:
        assert any("checking 1 host for" in line for line in soak.stderr)
        soak.send_signal(signal.SIGUSR1)
        assert soak.wait() == 75
    assert not program.read_report()["complete"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--hosts=a[3-1]"], "--hosts"),
        (["--hosts=-oProxy"], "--hosts"),
        (["--hosts=a,b", "--launcher=none"], "--launcher"),
        (["--duration=soon"], "soon"),
        (["--tolerance=0"], "--tolerance"),
        (["--simd=mmx"], "mmx"),
        (["--bytes=2G"], "--bytes"),
        (["--model=absent"], "absent"),
        (["--plant-fault=1"], "--plant-fault"),
        (["--floors=absent.json"], "absent.json"),
        (["--floors=a.json", "--floors=b.json"], "--floors takes one value"),
        (["--hosts=a", "--hosts=b"], "--hosts takes one value"),
    ],
)
def test_bad_flags_are_refused(program, words, cause):
    assert cause in program.refusal("accept", *words)


@pytest.mark.parametrize(
    ("floors", "cause"),
    [
        ({}, "no floor"),
        ({"socket": {"memory_bandwith": "1 GB/s"}}, "memory_bandwidth"),
        ({"socket": {"memory_bandwidth": 150}}, "give a unit"),
        ({"link": {"latency": 5}}, "give a unit"),
        ({"link": {"latency": "5"}}, "give a unit"),
        ({"link": {"latency": 0.9}}, "give a unit"),
        ({"link": {"latency": "5m"}}, "minutes"),
        ({"link": {"bandwidth": "12 gb/s"}}, "bits or bytes"),
        ({"socket": {"memory_bandwidth": 150_000}}, "give a unit"),
        ({"socket": {"memory_bandwidth": "150 Gb/s"}}, "in bytes"),
        ({"socket": {"limit_share": 1.05}}, "105%"),
        ({"socket": {"limit_share": "0%"}}, "above 0"),
        ({"links": {}}, "link"),
    ],
)
def test_bad_floors_are_refused(program, floors, cause):
    assert cause in program.refusal("accept", "--floors", program.write("f.json", floors))


@pytest.mark.parametrize(
    ("part", "figure", "typed", "meant"),
    [
        ("socket", "memory_bandwidth", "150 GB/S", 150e9),
        ("socket", "memory_bandwidth", "2 GiB/s", 2**31),
        ("socket", "memory_bandwidth", 1.5e11, 150e9),
        ("link", "bandwidth", "80 Gbit/s", 10e9),
        ("link", "latency", "5 us", 5e-6),
        ("link", "latency", 5e-6, 5e-6),
        ("gpu", "limit_share", "105%", 1.05),
        ("gpu", "limit_share", "1.00", 1),
        ("gpu", "limit_share", 0.85, 0.85),
        ("gpu", "limit_share", 85, 0.85),
    ],
)
def test_floors_are_read_as_they_were_meant(program, part, figure, typed, meant):
    floors = program.write("f.json", {part: {figure: typed}})
    program.run(*SMALL, "--floors", floors, "--hosts=a", "--launcher=false", code=4)
    read = program.read_report()["context"]["accept"]["floors"]
    assert read == {part: {figure: pytest.approx(meant)}}
