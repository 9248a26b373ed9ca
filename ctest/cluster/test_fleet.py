"""accept on five hosts made of namespaces, launching by itself and under mpirun."""

import subprocess

import pytest
from private_cluster import private_cluster

HOSTS = [f"new0{number}" for number in range(1, 6)]
# The hosts share this machine's CPUs, so only a link that is throttled to a crawl may count.
SMALL = ("--model=8x4096", "--bytes=512K", "--threads=1", "--simd=portable", "--tolerance=99%")
CRAWL = "2mbit"


@pytest.fixture
def cluster(program):
    with private_cluster(program.folder, HOSTS) as made:
        yield made


def command(program, *words, under_mpirun=False):
    accept = (program.path, "accept", *SMALL, "--out=report.json", *words)
    if under_mpirun:
        return ("mpirun", "--host", ",".join(HOSTS), "--bind-to", "none", *accept)
    return (*accept, "--hosts=new[01-05]")


def verdict(program, out):
    fleet = program.read_report()["fleet"]
    lists = {kind: fleet[kind] for kind in ("wrong", "slow", "silent")}
    assert out.splitlines()[-3:] == [f"{kind}: {hosts}".strip() for kind, hosts in lists.items()]
    links = [(link["a"], link["b"], link["verdict"]) for link in fleet["links"]]
    return {kind: found for kind, found in {**lists, "links": links}.items() if found}


def with_mishap(cluster, words, mishap):
    """Lets it happen when the exchanges begin. Returns the process and its verdict."""
    process = cluster.start(*words, stderr=subprocess.STDOUT)
    assert any("round 1 of" in line for line in process.stdout)
    mishap()
    out = ""
    for line in process.stdout:
        out += line
        if line.startswith("silent:"):
            break
    return process, out


@pytest.mark.parametrize("under_mpirun", [False, True])
def test_nobody_is_named_in_a_healthy_fleet(program, cluster, under_mpirun):
    assert verdict(program, cluster.run(*command(program, under_mpirun=under_mpirun))) == {}
    report = program.read_report()
    assert [rank["host"] for rank in report["context"]["ranks"]] == HOSTS
    assert [case["status"] for case in report["cases"]] == ["ok"] * (5 + 10)
    assert len({case["digest"] for case in report["cases"][:5]}) == 1


def test_a_throttled_a_corrupting_and_a_killed_host_are_named(program, cluster):
    cluster.throttle("new02", CRAWL)
    words = command(program, "--plant-fault=2", "--timeout=40")
    process, out = with_mishap(cluster, words, lambda: cluster.kill("new05"))
    assert verdict(program, out) == {"wrong": "new03", "slow": "new02", "silent": "new05"}
    assert process.wait() == 1


def test_a_slow_link_blames_neither_of_its_hosts(program, cluster):
    cluster.throttle("new04", CRAWL, towards="new01")
    out = cluster.run(*command(program, under_mpirun=True), code=3)
    assert verdict(program, out) == {"links": [("new01", "new04", "slow")]}


@pytest.mark.parametrize("mishap", ["unplug", "kill"])
def test_a_lost_rank_does_not_cost_the_others_results(program, cluster, mishap):
    words = command(program, "--timeout=30", under_mpirun=True)
    with_mishap(cluster, words, lambda: getattr(cluster, mishap)("new04"))  # mpirun may never end.
    report = program.read_report()
    assert report["fleet"]["silent"] == "new04"
    assert [case["status"] for case in report["cases"][:5]] == ["ok"] * 5
