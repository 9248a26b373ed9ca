"""Starts two ranks, on one machine or over a shaped link."""

import os
import subprocess
import sys
from pathlib import Path

from rounds import torch


def launch(rate: str | None, *command: object) -> None:
    shaped = [Path(__file__).resolve().parents[1] / "shaped-link", "--rate", rate]
    launcher = shaped if rate else ["mpirun", "-n", "2"]
    words = [str(word) for word in (*launcher, *command)]
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        print(done.stdout + done.stderr, end="", file=sys.stderr)
        sys.exit(done.returncode)


def join_gloo(folder: Path) -> int:
    """Joins this launched process to the Gloo process group, and returns its rank."""
    # The two ranks talk only over the shaped link, or else over loopback.
    os.environ["GLOO_SOCKET_IFNAME"] = "wire" if "FUSEDSTEP_LINK_RATE" in os.environ else "lo"
    rank = int(os.environ["OMPI_COMM_WORLD_RANK"])
    meeting = (folder / "meeting").as_uri()
    torch.distributed.init_process_group("gloo", meeting, world_size=2, rank=rank)
    return rank
