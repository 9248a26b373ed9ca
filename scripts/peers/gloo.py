#!/usr/bin/env python3
"""Times PyTorch's Gloo all-reduce in turns with `fusedstep comm`, on two ranks and one link.

Needs PyTorch and a built program. A ratio is the peer's time over ours, so above 1 ours is the
faster. Gloo sums in place, which costs it less memory traffic than ours and MPI's have here.
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

from launch import join_gloo, launch
from rounds import PROGRAM, SAMPLES, positive, torch


def be_a_rank(folder: Path, size: int) -> None:
    rank = join_gloo(folder)
    group = torch.distributed
    values = torch.zeros(size // 4)
    samples = []
    for _ in range(1 + SAMPLES):
        values.normal_()
        group.barrier()
        start = time.perf_counter()
        group.all_reduce(values)
        slowest = torch.tensor(time.perf_counter() - start, dtype=torch.float64)
        group.all_reduce(slowest, group.ReduceOp.MAX)
        samples.append(slowest.item())
    if rank == 0:
        (folder / "gloo").write_text(repr(statistics.median(samples[1:])), encoding="utf-8")
    group.destroy_process_group()


def one_round(given: argparse.Namespace, checks: bool) -> dict[str, tuple[float, float, float]]:
    """For each codec: our time, and its ratios against MPI and against Gloo."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        flags = (f"--codec={given.codec}", f"--bytes={given.bytes}", f"--check={int(checks)}")
        launch(given.rate, given.program.resolve(), "comm", *flags, f"--out={folder / 'ours'}")
        cases = json.loads((folder / "ours").read_text(encoding="utf-8"))["cases"]
        size = cases[0]["params"]["bytes"]
        launch(given.rate, sys.executable, __file__, f"--rank-in={folder}", f"--bytes={size}")
        gloo = float((folder / "gloo").read_text(encoding="utf-8"))
    figures = {}
    for case in cases:
        ours = case["metrics"]["time"]["value"]
        mpi = case["metrics"].get("baseline_time", {"value": ours})["value"]
        figures[case["params"]["codec"]] = (ours, mpi / ours, gloo / ours)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rate", help="of a shaped link, such as 1gbit (default: one machine)")
    parser.add_argument("--codec", default="exact,sign,int4,int8,bf16")
    parser.add_argument("--bytes", default="64M", help="one size (default: 64M)")
    parser.add_argument("--rounds", type=positive, default=5)
    parser.add_argument("--program", type=Path, default=PROGRAM)
    parser.add_argument("--rank-in", type=Path, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.rank_in:
        be_a_rank(given.rank_in, int(given.bytes))
        return
    if not given.program.is_file():
        parser.error(f"there is no program at {given.program}; run scripts/quickstart")
    if "," in given.bytes:
        parser.error("--bytes takes one size")

    rounds = [one_round(given, turn == 0) for turn in range(given.rounds)]
    print(f"medians of {given.rounds} rounds, {given.bytes} on {given.rate or 'one machine'}")
    print("codec    ours ms  against MPI  (least, most)  against Gloo")
    for codec in rounds[0]:
        ours, mpi, gloo = zip(*(figures[codec] for figures in rounds), strict=True)
        print(
            f"{codec:6} {statistics.median(ours) * 1e3:9.3f} {statistics.median(mpi):11.2f}x "
            f"{min(mpi):7.2f} {max(mpi):6.2f} {statistics.median(gloo):12.2f}x"
        )


if __name__ == "__main__":
    main()
