#!/usr/bin/env python3
"""Measures how often the regression gate raises a false alarm here, and catches a slowdown.

Each trial launches a plain set and a slowed one, in turns. In the slowed set one case, another in
each trial, takes longer. The sets are then compared with bases that are nearer or further in time.
With --nightly, a trial is a plain night and a slowed one of scripts/nightly instead, each against a
baseline of one night. What FOLDER already holds is kept, so a second call goes on.
"""

import argparse
import json
import re
import shlex
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parents[1]
MODES = ("none", "limit", "baseline", "auto")

Side = list[Path]


class Trial(NamedTuple):
    target: str
    plain: Side
    slowed: Side


class Test(NamedTuple):
    """A comparison that must pass, and one that must find the target slower."""

    same: tuple[Side, Side]
    slowed: tuple[Side, Side]
    target: str


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="where the reports go")
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--nightly", action="store_true", help="measure scripts/nightly")
    parser.add_argument("--baselines", type=int, default=4, help="with --nightly (default: 4)")
    parser.add_argument("--cases", type=int, default=2, help="of each baseline (default: 2)")
    parser.add_argument("--launches", type=int, help="in a set (default: 24) or a night (8)")
    parser.add_argument("--samples", type=int, default=3, help="in each launch (default: 3)")
    parser.add_argument("--slowdown", default="15%")
    parser.add_argument("--plan", type=Path, default=ROOT / "suite/plans/gate.json")
    parser.add_argument("--launcher", type=shlex.split, default="mpirun -n 2")
    parser.add_argument("--program", type=Path, default=ROOT / "build/bin/fusedstep")
    given = parser.parse_args()
    if given.launches is None:
        given.launches = 8 if given.nightly else 24
    for name in ("trials", "launches", "samples", "baselines", "cases"):
        if getattr(given, name) < 1:
            parser.error(f"--{name} must be at least 1")
    if not given.program.is_file():
        parser.error(f"there is no program at {given.program}; run scripts/quickstart")
    given.program = given.program.resolve()
    return given


def output_of(command: list[Any], allowed: tuple[int, ...] = (0,)) -> str:
    """If the command fails, this script ends the same way."""
    try:
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    except OSError as error:
        print(f"cannot start {command[0]}: {error.strerror}", file=sys.stderr)
        sys.exit(2)
    if done.returncode not in allowed:
        print(done.stderr, end="", file=sys.stderr)
        sys.exit(done.returncode)
    return done.stdout


def launch(given: argparse.Namespace, run_id: str, index: int, *flags: str) -> Path:
    """Returns the report, which an earlier call may have made."""
    report: Path = given.folder / run_id / f"{index:03}.json"
    if not report.exists():
        report.parent.mkdir(parents=True, exist_ok=True)
        unfinished = report.with_suffix(".part")
        run = [*given.launcher, given.program, "run", given.plan, f"--samples={given.samples}"]
        output_of([*run, "-c0", *flags, f"--run-id={run_id}", f"--out={unfinished}"])
        unfinished.rename(report)
    return report


def case_ids(given: argparse.Namespace) -> list[str]:
    return output_of([*given.launcher, given.program, "run", given.plan, "--list"]).splitlines()


def launch_trials(given: argparse.Namespace) -> Iterator[Trial]:
    """Launches each trial. The first serves only as a base, and has no slowed set."""
    ids = case_ids(given)
    for number in range(given.trials + 1):
        print(f"trial {number} of {given.trials}", file=sys.stderr)
        trial = Trial(ids[(number - 1) % len(ids)], [], [])
        plant = f"--plant-slowdown={given.slowdown}", f"--plant-in={trial.target}"
        for index in range(given.launches):
            trial.plain.append(launch(given, f"plain_{number:02}", index))
            if number > 0:
                trial.slowed.append(launch(given, f"slowed_{number:02}", index, *plant))
        yield trial


def arrange(trials: list[Trial]) -> dict[str, list[Test]]:
    """The tests, by where their bases come from."""
    tests: dict[str, list[Test]] = {}
    for number, (target, plain, slowed) in enumerate(trials[1:], 1):
        before = trials[number - 1].plain
        both = before + plain
        others = [trial.plain for trial in trials[number + 1 :] + trials[:number]]
        far = others[len(others) // 2]
        several = [report for side in others[len(others) // 10 :: 3] for report in side]
        for name, test in {
            "in turns": Test((both[::2], both[1::2]), (plain, slowed), target),
            "trial before": Test((before, plain), (before, slowed), target),
            "far trial": Test((far, plain), (far, slowed), target),
            "every third": Test((several, plain), (several, slowed), target),
        }.items():
            tests.setdefault(name, []).append(test)
    return tests


def slower_cases(given: argparse.Namespace, sides: tuple[Side, Side], mode: str) -> set[str]:
    with tempfile.TemporaryDirectory() as folder:
        pinned = [Path(folder, name) for name in ("base.json", "new.json")]
        for side, path in zip(sides, pinned, strict=True):
            output_of([given.program, "pin", *side, f"--out={path}"])
        command = [given.program, "compare", *pinned, f"--relative-to={mode}", "--json"]
        cases = json.loads(output_of(command, allowed=(0, 3)))["cases"]
    return {case["id"] for case in cases if case["verdict"] == "slower"}


def run_night(
    given: argparse.Namespace, store: Path, name: str, program: Path, flags: list[str]
) -> dict[str, Any]:
    """Returns the comparison of a night, which an earlier call may have run."""
    saved: Path = given.folder / f"{store.name}_{name}.json"
    if not saved.exists():
        options = [f"--program={program}", f"--plan={given.plan}", f"--launches={given.launches}"]
        options += [f"--run-flag={flag}" for flag in (f"--samples={given.samples}", *flags)]
        start = time.monotonic()
        launcher = f"--launcher={shlex.join(given.launcher)}"
        output_of([ROOT / "scripts/nightly", store, launcher, *options], allowed=(0, 3, 5))
        found = json.loads((store / "comparison.json").read_text())
        saved.write_text(json.dumps({**found, "seconds": time.monotonic() - start}))
    night: dict[str, Any] = json.loads(saved.read_text())
    retests = [case["retest"] for case in night["cases"] if "retest" in case]
    causes = ", ".join(f"{one['cause']} in {one['rounds']} rounds" for one in retests)
    summary = f"exit {night['exit_code']}, {night['seconds']:.0f} s, {causes or 'no suspect'}"
    print(f"{saved.stem}: {summary}", file=sys.stderr)
    return night


def measure_nightly(given: argparse.Namespace) -> None:
    """Each baseline has other cases of the plan, and serves an equal share of the trials."""
    given.folder.mkdir(parents=True, exist_ok=True)
    # The job never blames a program that is identical to the baseline's. One more byte makes it
    # treat the same code as a new build.
    rebuilt = given.folder.resolve() / "rebuilt"
    rebuilt.write_bytes(given.program.read_bytes() + b"\0")
    rebuilt.chmod(0o755)
    ids = case_ids(given)
    counts: Counter[str] = Counter()
    for number in range(given.baselines):
        store = given.folder / f"store{number}"
        own = [ids[(number + i * given.baselines) % len(ids)] for i in range(given.cases)]
        flags = ["-c0", "--filter=" + "|".join(f"^{re.escape(case)}$" for case in own)]
        run_night(given, store, "baseline", given.program, flags)
        for turn, trial in enumerate(range(number, given.trials, given.baselines)):
            target = own[turn % len(own)]
            plant = [f"--plant-slowdown={given.slowdown}", f"--plant-in={target}"]
            plain = run_night(given, store, f"plain{trial:02}", rebuilt, flags)
            slowed = run_night(given, store, f"slowed{trial:02}", rebuilt, flags + plant)
            slower = {case["id"] for case in slowed["cases"] if case["verdict"] == "slower"}
            counts["false alarms"] += plain["exit_code"] != 0
            counts["caught"] += target in slower
            counts["slowed nights that blamed another case"] += bool(slower - {target})
            for case in plain["cases"]:
                cause = case.get("retest", {}).get("cause", "no suspect")
                counts[f"cases of plain nights: {cause}"] += 1
    print(f"of {given.trials} plain nights, and {given.trials} with a slowdown of {given.slowdown}")
    for name, count in counts.items():
        print(f"{count:4}  {name}")


def main() -> None:
    given = parse_arguments()
    if given.nightly:
        measure_nightly(given)
        return
    arranged = arrange(list(launch_trials(given)))
    print(f"base          relative to  false alarms  caught  of {given.trials}")
    for name, tests in arranged.items():
        for mode in MODES:
            alarms = sum(bool(slower_cases(given, test.same, mode)) for test in tests)
            caught = sum(test.target in slower_cases(given, test.slowed, mode) for test in tests)
            print(f"{name:12}  {mode:11}  {alarms:12}  {caught:6}")


if __name__ == "__main__":
    main()
