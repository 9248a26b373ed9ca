#!/usr/bin/env python3
"""Trains with PyTorch's DistributedDataParallel over Gloo, in turns with `fusedstep train`.

Both train 784-512-256-10 on Fashion-MNIST with AdamW and a cosine schedule, on two ranks of one
thread and batches of 256. PyTorch has its fused optimizer, a static graph, gradients that are views
of its buckets, and the images ready as floats. Neither time includes loading or testing.
"""

import argparse
import gzip
import json
import math
import statistics
import sys
import tempfile
import time
from pathlib import Path

from launch import join_gloo, launch
from rounds import PROGRAM, positive, torch

BATCH = 256
# PyTorch lays its buckets out anew in its first steps.
UNTIMED_STEPS = 10


def read_part(data: Path, part: str) -> tuple[torch.Tensor, torch.Tensor]:
    def values(name: str, header: int) -> torch.Tensor:
        content = bytearray(gzip.decompress((data / f"{part}-{name}-ubyte.gz").read_bytes()))
        return torch.frombuffer(content, dtype=torch.uint8, offset=header)

    return values("images-idx3", 16).reshape(-1, 784).float(), values("labels-idx1", 8).long()


def be_a_rank(given: argparse.Namespace) -> None:
    rank = join_gloo(given.rank_in)
    torch.set_num_threads(1)
    torch.manual_seed(0)
    images, labels = read_part(given.data, "train")
    deviation, mean = torch.std_mean(images)
    images = (images - mean) / deviation
    nn = torch.nn
    network = nn.Sequential(
        nn.Linear(784, 512), nn.ReLU(True), nn.Linear(512, 256), nn.ReLU(True), nn.Linear(256, 10)
    )
    model = nn.parallel.DistributedDataParallel(
        network, gradient_as_bucket_view=True, static_graph=True
    )
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3, fused=True)
    batches = [
        batch for _ in range(given.epochs) for batch in torch.randperm(len(labels)).split(BATCH)
    ]
    start = 0.0
    for step, batch in enumerate(batches):
        if step == UNTIMED_STEPS:
            start = time.perf_counter()
        mine = batch.chunk(2)[rank]
        optimizer.param_groups[0]["lr"] = 1e-3 * math.cos(math.pi / 2 * step / len(batches)) ** 2
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(images.index_select(0, mine)), labels[mine]).backward()
        optimizer.step()
    rate = sum(map(len, batches[UNTIMED_STEPS:])) / (time.perf_counter() - start)
    if rank == 0:
        images, labels = read_part(given.data, "t10k")
        right = network((images - mean) / deviation).argmax(1) == labels
        figures = json.dumps([rate, right.float().mean().item()])
        (given.rank_in / "ddp").write_text(figures, encoding="utf-8")
    torch.distributed.destroy_process_group()


def one_round(given: argparse.Namespace) -> dict[str, tuple[float, float]]:
    """The samples a second and the accuracy of DDP, and of ours with each codec."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        both = (f"--epochs={given.epochs}", f"--data={given.data}")
        launch(given.rate, sys.executable, __file__, f"--rank-in={folder}", *both)
        figures = {"DDP": tuple(json.loads((folder / "ddp").read_text(encoding="utf-8")))}
        ours = [f"--codec={given.codec}", f"--batch={BATCH}", "--threads=1", "--device=cpu"]
        ours.append("--workers=ranks")  # As DDP has it.
        launch(given.rate, given.program.resolve(), "train", *both, *ours, f"--out={folder}/ours")
        for case in json.loads((folder / "ours").read_text(encoding="utf-8"))["cases"]:
            rate, accuracy = (case["metrics"][key] for key in ("samples_per_second", "accuracy"))
            figures[case["params"]["codec"]] = (rate["value"], accuracy["value"])
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rate", help="of a shaped link, such as 1gbit (default: one machine)")
    parser.add_argument("--codec", default="exact,int8,sign")
    parser.add_argument("--epochs", type=positive, default=1)
    parser.add_argument("--rounds", type=positive, default=5)
    parser.add_argument("--data", type=Path, default="/usr/share/datasets/fashion-mnist")
    parser.add_argument("--program", type=Path, default=PROGRAM)
    parser.add_argument("--rank-in", type=Path, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.rank_in:
        be_a_rank(given)
        return
    if not given.program.is_file():
        parser.error(f"there is no program at {given.program}; run scripts/quickstart")
    if not (given.data / "train-images-idx3-ubyte.gz").is_file():
        parser.error(f"{given.data} does not hold Fashion-MNIST, gzipped; run scripts/setup")

    rounds = [one_round(given) for _ in range(given.rounds)]
    print(f"medians of {given.rounds} rounds on {given.rate or 'one machine'}")
    print("        samples/s  against DDP  (least, most)  accuracy")
    for name, (_, accuracy) in rounds[0].items():
        ratios = [figures[name][0] / figures["DDP"][0] for figures in rounds]
        print(
            f"{name:6} {statistics.median(figures[name][0] for figures in rounds):10.0f} "
            f"{statistics.median(ratios):11.2f}x {min(ratios):7.2f} {max(ratios):6.2f} "
            f"{accuracy:9.2%}"
        )


if __name__ == "__main__":
    main()
