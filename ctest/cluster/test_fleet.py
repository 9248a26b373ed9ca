"""accept on five hosts made of namespaces, launching by itself and under mpirun.

All verdicts are at the default tolerance.
"""

import pytest
from fleet import HOSTS, command, five_hosts, with_mishap


@pytest.fixture
def cluster(program):
    with five_hosts(program) as made:
        yield made


def verdict(program, out):
    fleet = program.read_report()["fleet"]
    lists = {kind: fleet[kind] for kind in ("wrong", "slow", "silent")}
    assert out.splitlines()[-3:] == [f"{kind}: {hosts}".strip() for kind, hosts in lists.items()]
    links = [(link["a"], link["b"], link["verdict"]) for link in fleet["links"]]
    return {kind: found for kind, found in {**lists, "links": links}.items() if found}


@pytest.mark.parametrize("under_mpirun", [False, True])
def test_nobody_is_named_in_a_healthy_fleet(program, cluster, under_mpirun):
    a_little_slow = ("--plant-slowdown=10%", "--plant-in=new02")
    words = command(program, *a_little_slow, under_mpirun=under_mpirun)
    assert verdict(program, cluster.run(*words)) == {}
    report = program.read_report()
    assert [rank["host"] for rank in report["context"]["ranks"]] == HOSTS
    assert [case["status"] for case in report["cases"]] == ["ok"] * (5 + 10)
    assert len({case["digest"] for case in report["cases"][:5]}) == 1


def test_a_throttled_a_corrupting_and_a_killed_host_are_named(program, cluster):
    cluster.throttle("new02", 0.5)
    words = command(program, "--plant-fault=2", "--timeout=40")
    process, out = with_mishap(cluster, words, lambda: cluster.kill("new05"))
    assert verdict(program, out) == {"wrong": "new03", "slow": "new02", "silent": "new05"}
    assert process.wait() == 1


def test_slow_kernels_blame_their_host_and_a_slow_link_neither_of_its_own(program, cluster):
    cluster.throttle("new04", 0.5, towards="new01")
    words = command(program, "--plant-slowdown=50%", "--plant-in=new03", under_mpirun=True)
    out = cluster.run(*words, code=3)
    assert verdict(program, out) == {"slow": "new03", "links": [("new01", "new04", "slow")]}
