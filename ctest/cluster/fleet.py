"""Helpers for the tests of accept on five private hosts."""

import subprocess
from contextlib import contextmanager

from private_cluster import ACCEPT_FLAGS, private_cluster, steady_kernels

HOSTS = [f"new0{number}" for number in range(1, 6)]


@contextmanager
def five_hosts(program):
    with private_cluster(program.folder, HOSTS) as cluster:
        cluster.env.update(steady_kernels())
        yield cluster


def command(program, *words, under_mpirun=False):
    accept = (program.path, "accept", *ACCEPT_FLAGS, "--out=report.json", *words)
    if under_mpirun:
        return ("mpirun", "--host", ",".join(HOSTS), "--bind-to", "none", *accept)
    return (*accept, "--hosts=new[01-05]")


def with_mishap(cluster, words, mishap):
    """Starts accept, and calls `mishap` in its first round. Returns the process and its output."""
    process = cluster.start(*words, stderr=subprocess.STDOUT)
    assert any("round 1 of" in line for line in process.stdout)
    mishap()
    out = ""
    for line in process.stdout:
        out += line
        if line.startswith("silent:"):
            break
    return process, out
