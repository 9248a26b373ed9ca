import os
import shutil

import pytest
from conftest import BRIEF, ROOT

LINK = ROOT / "scripts/shaped-link"


@pytest.fixture(autouse=True)
def _needs_namespaces(program):
    if os.geteuid() != 0 or not all(shutil.which(tool) for tool in ("tc", "ompi_info")):
        pytest.skip("this needs root, iproute2 and Open MPI")
    shaping = "tc qdisc add dev lo root tbf rate 1gbit burst 128kb latency 100ms"
    if program.launch(["unshare", "--net", "--mount", *shaping.split()]).returncode != 0:
        pytest.skip("this system does not allow shaped network namespaces")


def test_ranks_are_on_two_hosts_and_nothing_is_left(program):
    words = ("comm", "--bytes", "64K", *BRIEF, "--out", "my report.json")
    done = program.launch([LINK, "--rate", "500mbit", program.path, *words])
    assert done.returncode == 0, done.stderr
    context = program.read_report("my report.json")["context"]
    hosts = {rank["host"] for rank in context["ranks"]}
    assert len(hosts) == 2
    assert context["environment"]["FUSEDSTEP_LINK_RATE"] == "500mbit"
    assert not hosts & set(program.launch(["ip", "netns", "list"]).stdout.split())


def test_both_ends_are_shaped(program):
    done = program.launch([LINK, "--rate", "300mbit", "tc", "qdisc", "show", "dev", "wire"])
    assert done.stdout.count("rate 300Mbit") == 2


def test_the_commands_exit_code_is_passed_on(program):
    assert program.launch([LINK, "sh", "-c", "exit 7"]).returncode == 7
