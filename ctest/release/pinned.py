"""What the program of release e96bcc1 printed and wrote.

Users' scripts and stored results rely on all of it, so these files are never recorded anew.
A change that has to edit one breaks the release.
"""

import json
import re
import shlex
import shutil
from pathlib import Path

from conftest import BRIEF

HERE = Path(__file__).parent
TRAINS = "train|tune (lr|batch)"


def pinned(name):
    return json.loads((HERE / f"{name}.json").read_text())


def digests_by_id(report):
    return {case["id"]: case.get("digest") for case in report["cases"]}


def upgraded(line):
    """The line after the changelog's upgrade step for a training's default workers."""
    leaves_workers_open = re.match(TRAINS, line) and not re.search("--workers|--groups", line)
    return f"{line} --workers=ranks" if leaves_workers_open else line


def cases_of(program, line, ranks=None):
    """The ids and digests that a command line of cases.json gives today."""
    shutil.copytree(HERE / "inputs", program.folder / "inputs")
    brief = () if re.match(TRAINS, line) else BRIEF
    device = () if "--device" in line else ("--device=cpu",)
    program.run(*shlex.split(upgraded(line)), *brief, *device, "--out=report.json", ranks=ranks)
    return digests_by_id(program.read_report())


def listed_ids(program, line, ranks=None):
    """In an allocation that is large enough for every point of a shipped plan."""
    env = {"SLURM_JOB_CPUS_PER_NODE": "128(x8)"}
    return program.run(*line.split(), "--list", "--device=cpu", env=env, ranks=ranks).stdout.split()
