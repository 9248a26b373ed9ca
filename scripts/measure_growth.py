#!/usr/bin/env python3
"""Prints the CPU time and the peak memory of commands, at a usual size and at ten times that."""

import argparse
import json
import os
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

BRIEF = ["--samples=1", "-n1", "--threads=1"]
TRAIN = [
    "train",
    "--data=synthetic",
    "--widths=70-65-9-5",
    "--batch=37",
    "--workers=1",
    "--threads=1",
]


def measure(program: str, words: list[str]) -> tuple[float, float]:
    """Runs a command, and returns its CPU time in seconds and its peak memory in MiB."""
    with Path("log").open("w+") as log:
        child = subprocess.Popen([program, *words], stdout=subprocess.DEVNULL, stderr=log)
        _, status, usage = os.wait4(child.pid, 0)
        if status != 0:
            raise SystemExit(f"{' '.join(words)} failed:\n{Path('log').read_text()[-2000:]}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def plan(cases: int) -> list[str]:
    entry = {"command": "comm", "bytes": list(range(4, 4 * cases + 1, 4))}
    Path("plan.json").write_text(json.dumps({"cases": [entry]}))
    return ["run", "plan.json", *BRIEF, f"--out={cases}.json"]


def reports(count: int) -> str:
    folder = Path(f"reports{count}")
    if not folder.exists():
        folder.mkdir()
        report = json.loads(Path("1000.json").read_text())
        report["cases"] = report["cases"][:13]
        text = json.dumps(report)
        for number in range(count):
            (folder / f"{number}.json").write_text(text)
    return folder.name


def saving(tensors: int) -> list[str]:
    return ["checkpoint", f"--model={tensors}x256", "--dir=.", *BRIEF]


# Later rows read what the first has written.
ROWS: list[tuple[str, int, Callable[[int], list[str]]]] = [
    ("`run`, cases", 1000, plan),
    ("`compare`, cases", 1000, lambda n: ["compare", f"{n}.json", f"{n}.json"]),
    ("`report`, cases", 1000, lambda n: ["report", f"{n}.json"]),
    ("`export`, cases", 1000, lambda n: ["export", f"{n}.json"]),
    ("`history`, reports", 1000, lambda n: ["history", reports(n)]),
    ("`report`, reports", 1000, lambda n: ["report", reports(n)]),
    ("`optim`, tensors", 10_000, lambda n: ["optim", f"--model={n}x256", *BRIEF]),
    ("`step`, tensors", 10_000, lambda n: ["step", f"--model={n}x256", *BRIEF]),
    ("`checkpoint`, tensors", 1000, saving),
    ("`optim`, values", 25_000_000, lambda n: ["optim", f"--model=100x{n // 100}", *BRIEF]),
    ("`comm`, values", 16 << 20, lambda n: ["comm", f"--bytes={4 * n}", *BRIEF]),
    ("`train`, steps", 10_000, lambda n: [*TRAIN, f"--steps={n}", "--trace=trace"]),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", nargs="?", default="build/bin/fusedstep", type=Path)
    program = str(parser.parse_args().program.resolve())
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        print("| Of | Usual size | CPU time | At 10x | Memory | At 10x |\n" + "|---" * 6 + "|")
        for name, size, words in ROWS:
            time, memory = measure(program, words(size))
            longer, more = measure(program, words(10 * size))
            print(
                f"| {name} | {size:,} | {time:.2f} s | {longer / time:.1f}x "
                f"| {memory:.0f} MiB | {more / memory:.1f}x |",
                flush=True,
            )


if __name__ == "__main__":
    main()
