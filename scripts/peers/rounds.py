"""Times peers and fusedstep in turns, on the same shapes and threads."""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

try:
    import torch
except ImportError:
    print(f"{Path(sys.argv[0]).name}: this needs PyTorch: pip install torch", file=sys.stderr)
    sys.exit(2)

# Other modules take torch from here, so that a missing one is reported in one way.
__all__ = [
    "PROGRAM",
    "SAMPLES",
    "Params",
    "Peer",
    "Report",
    "Step",
    "compare",
    "parse_arguments",
    "positive",
    "torch",
    "write_report",
]

PROGRAM = Path(__file__).resolve().parents[2] / "build/bin/fusedstep"
SAMPLES = 9
SAMPLE_SECONDS = 0.02
# A slow peer gives fewer samples.
SET_SECONDS = 2.0

Step = Callable[[], object]
Params = list[torch.nn.Parameter]
# Builds a peer's step over fp32 parameters that have gradients.
Peer = Callable[[Params], Step]
Report = dict[str, Any]


def positive(text: str) -> int:
    if not text.isdigit() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number above 0")
    return int(text)


def parse_arguments(parser: argparse.ArgumentParser) -> argparse.Namespace:
    """Adds the flags that all peer scripts have."""
    parser.add_argument("--model", default="gpt2", help="as for fusedstep (default: gpt2)")
    parser.add_argument("--threads", type=positive, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=positive, default=11)
    parser.add_argument("--device", choices=["cpu", "gpu"], default="cpu")
    parser.add_argument("--layout", choices=["arena", "separate"], default="arena", help="of ours")
    parser.add_argument("--no-check", action="store_true", help="do not check ours first")
    parser.add_argument("--program", type=Path, default=PROGRAM)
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


def make_params(shapes: list[list[int]], device: str) -> Params:
    params = [torch.nn.Parameter(torch.randn(shape, device=device) * 0.1) for shape in shapes]
    for param in params:
        param.grad = torch.randn_like(param) * 0.01
    return params


def build_steps(arguments: argparse.Namespace, peers: Mapping[str, Peer]) -> dict[str, Step]:
    """The steps of the peers that run here. It says why any other does not."""
    torch.set_num_threads(arguments.threads)
    torch.manual_seed(0)
    tensors = run_program(arguments.program, "info", f"--model={arguments.model}")
    device = "cuda" if arguments.device == "gpu" else "cpu"
    steps = {}
    for name, peer in peers.items():
        try:
            step = peer(make_params([tensor["shape"] for tensor in tensors], device))
            step()
            steps[name] = step
        except Exception as error:  # Peers fail in ways of their own
            print(f"{name} does not run here: {error!r}", file=sys.stderr)
    return steps


def batch_on_cpu(step: Step, iterations: int) -> float:
    start = time.perf_counter()
    for _ in range(iterations):
        step()
    return (time.perf_counter() - start) / iterations


def batch_on_gpu(step: Step, iterations: int) -> float:
    """Each step by itself, after reading enough to empty the cache."""
    filler = torch.ones(torch.cuda.get_device_properties(0).L2_cache_size, device="cuda")
    seconds = 0.0
    for _ in range(iterations):
        filler.sum()
        torch.cuda.synchronize()
        start = time.perf_counter()
        step()
        torch.cuda.synchronize()
        seconds += time.perf_counter() - start
    return seconds / iterations


def time_peer(step: Step, device: str) -> list[float]:
    """Times of one step, sampled as fusedstep samples its own."""
    batch = batch_on_gpu if device == "gpu" else batch_on_cpu
    warm = batch(step, 1)
    iterations = math.ceil(SAMPLE_SECONDS / warm)
    samples = min(SAMPLES, math.ceil(SET_SECONDS / warm))
    return [batch(step, iterations) for _ in range(samples)]


def show(name: object, row: Sequence[float], widths: Sequence[int]) -> None:
    *theirs, ours, limit_share = row
    cells = [f"{name!s:>6}"]
    for width, seconds in zip(widths, theirs[::2], strict=True):
        cells.append(f"{seconds * 1e3:{width}.3f}")
    cells.append(f"{ours * 1e3:9.3f}")
    cells += [f"{ratio:6.2f}x" for ratio in theirs[1::2]]
    print(*cells, f"{limit_share:9.0%}", flush=True)


def gathered(reports: Sequence[Report], peers: Mapping[str, list[float]]) -> Report:
    """One report of all rounds, with a sample for each, of ours and of each peer."""
    cases = [report["cases"][0] for report in reports]
    case = cases[0]
    for name, metric in case["metrics"].items():
        metric["value"] = statistics.median(each["metrics"][name]["value"] for each in cases)
    case["samples"] = [statistics.median(each["samples"]) for each in cases]
    for role in case.keys() & {"limit", "baseline"}:
        case[role]["samples"] = [statistics.median(each[role]["samples"]) for each in cases]
    case["peers"] = [{"name": name, "samples": samples} for name, samples in peers.items()]
    return reports[0]


def write_report(path: Path, reports: Sequence[Report]) -> None:
    whole = {**reports[0], "cases": [case for report in reports for case in report["cases"]]}
    unfinished = path.with_name(f".{path.name}.tmp")
    unfinished.write_text(json.dumps(whole, indent=1) + "\n", encoding="utf-8")
    unfinished.replace(path)


def compare(
    arguments: argparse.Namespace, title: str, flags: Sequence[str], peers: Mapping[str, Peer]
) -> Report | None:
    """Prints a table for `fusedstep optim` with `flags`, and returns a report if any peer ran.

    Each round runs it, the first time with its check, between two sets of each peer's samples.
    A ratio is the peer's median over ours, so above 1 ours is the faster.
    """
    common = [f"--{k}={getattr(arguments, k)}" for k in ("model", "threads", "device", "layout")]
    print(f"{title}, {' '.join(common)}", flush=True)
    steps = build_steps(arguments, peers)
    if not steps:
        return None
    heads = [f"{name} ms".rjust(11) for name in steps]
    widths = [len(head) for head in heads]
    print(" round", *heads, "  ours ms", *["  ratio"] * len(steps), " of limit")

    # The order of the peers turns round, so that each is as close to our run as the others.
    order = list(steps)
    after = {name: time_peer(steps[name], arguments.device) for name in order}
    rows: list[list[float]] = []
    reports = []
    for turn in range(arguments.rounds):
        timing = (f"--samples={SAMPLES}", f"--check={int(turn == 0 and not arguments.no_check)}")
        report = run_program(arguments.program, "optim", *timing, *common, *flags)
        reports.append(report)
        order.reverse()
        before, after = after, {name: time_peer(steps[name], arguments.device) for name in order}
        metrics = report["cases"][0]["metrics"]
        ours = metrics["time"]["value"]
        medians = [statistics.median(before[name] + after[name]) for name in steps]
        pairs = [figure for theirs in medians for figure in (theirs, theirs / ours)]
        rows.append([*pairs, ours, metrics["limit_share"]["value"]])
        show(turn + 1, rows[-1], widths)
    show("median", [statistics.median(column) for column in zip(*rows, strict=True)], widths)
    return gathered(reports, {name: [row[2 * i] for row in rows] for i, name in enumerate(steps)})
