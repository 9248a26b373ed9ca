#!/usr/bin/env python3
"""Times PyTorch's fused AdamW and fusedstep's in turns, on the same shapes and threads.

Needs PyTorch and a built program. Each round runs `fusedstep optim`, the first with its check,
between two sets of PyTorch's samples. The ratio is PyTorch's median over ours, so above 1 ours
is the faster.
"""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

try:
    import torch
except ImportError:
    print("torch_adamw.py: this needs PyTorch: pip install torch", file=sys.stderr)
    sys.exit(2)

SAMPLES = 9
SAMPLE_SECONDS = 0.02


def positive(text: str) -> int:
    if not text.isdigit() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number above 0")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="gpt2", help="as for fusedstep (default: gpt2)")
    parser.add_argument("--threads", type=positive, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=positive, default=11)
    parser.add_argument("--device", choices=["cpu", "gpu"], default="cpu")
    parser.add_argument("--layout", choices=["arena", "separate"], default="arena", help="of ours")
    parser.add_argument(
        "--program", type=Path, default=Path(__file__).resolve().parents[2] / "build/bin/fusedstep"
    )
    arguments = parser.parse_args()
    if not arguments.program.is_file():
        parser.error(f"there is no program at {arguments.program}; run scripts/quickstart")
    if arguments.device == "gpu" and not torch.cuda.is_available():
        parser.error("this PyTorch sees no GPU")
    return arguments


def run_program(program: Path, *words: str) -> Any:
    """Returns what the command wrote as JSON. If it fails, this script ends the same way."""
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder) / "out.json"
        command = [str(program.resolve()), *words, f"--out={out}"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            print(done.stdout + done.stderr, end="", file=sys.stderr)
            sys.exit(done.returncode)
        return json.loads(out.read_text(encoding="utf-8"))


def make_torch_step(shapes: list[list[int]], device: str) -> Callable[[], object]:
    params = [torch.nn.Parameter(torch.randn(shape, device=device) * 0.1) for shape in shapes]
    for param in params:
        param.grad = torch.randn_like(param) * 0.01
    step: Callable[[], object] = torch.optim.AdamW(params, fused=True).step
    return step


def time_torch(step: Callable[[], object], wait: Callable[[], None]) -> list[float]:
    """Times of one step, sampled as fusedstep samples its own."""

    def batch(iterations: int) -> float:
        wait()
        start = time.perf_counter()
        for _ in range(iterations):
            step()
        wait()
        return (time.perf_counter() - start) / iterations

    batch(3)
    iterations = math.ceil(SAMPLE_SECONDS / batch(1))
    return [batch(iterations) for _ in range(SAMPLES)]


def main() -> None:
    arguments = parse_arguments()
    on_gpu = arguments.device == "gpu"
    torch.set_num_threads(arguments.threads)
    torch.manual_seed(0)
    tensors = run_program(arguments.program, "info", f"--model={arguments.model}")
    step = make_torch_step([tensor["shape"] for tensor in tensors], "cuda" if on_gpu else "cpu")
    flags = [
        f"--{key}={getattr(arguments, key)}" for key in ("model", "threads", "device", "layout")
    ]

    print(f"AdamW, PyTorch {torch.__version__} with fused=True, {' '.join(flags)}")
    print(f"{'round':>6} {'PyTorch ms':>11} {'ours ms':>9} {'ratio':>7} {'of limit':>9}")
    rows: list[tuple[float, float, float, float]] = []

    def show(name: object, theirs: float, ours: float, ratio: float, share: float) -> None:
        line = f"{name!s:>6} {theirs * 1e3:11.3f} {ours * 1e3:9.3f} {ratio:6.2f}x {share:9.0%}"
        print(line, flush=True)

    wait = torch.cuda.synchronize if on_gpu else lambda: None
    after = time_torch(step, wait)
    for turn in range(arguments.rounds):
        timing = (f"--samples={SAMPLES}", f"--check={int(turn == 0)}")
        report = run_program(arguments.program, "optim", *timing, *flags)
        before, after = after, time_torch(step, wait)
        metrics = report["cases"][0]["metrics"]
        ours = metrics["time"]["value"]
        theirs = statistics.median(before + after)
        rows.append((theirs, ours, theirs / ours, metrics["limit_share"]["value"]))
        show(turn + 1, *rows[-1])
    show("median", *(statistics.median(column) for column in zip(*rows, strict=True)))


if __name__ == "__main__":
    main()
