"""Reports with chosen contents, and what the gate makes of them."""

import json
import statistics
from datetime import datetime, timedelta

from conftest import ROOT, strict_json

VERSION_1 = ROOT / "ctest/results/version_1"
HOSTILE = "=1+1</script><img src=x onerror=\"document.title='run'\">|*[a](b)`&amp;]]>\x1b\n\uffff"


def case(name, time=1.0, limit=None, baseline=None, params=None, **more):
    made = {"id": name if "/" in name else f"optim/{name}", "params": params or {}}
    if more.get("status", "ok") != "ok":
        return {**made, "reason": "it went so", "samples": [], "metrics": {}, **more}
    samples = [time * 0.999, time, time * 1.001]
    metrics = {"time": {"value": statistics.median(samples), "unit": "s", "better": "lower"}}
    for role, theirs in (("limit", limit), ("baseline", baseline)):
        if theirs:
            made[role] = {"name": "native", "samples": [theirs] * 3}
    return {
        **made,
        "status": "ok",
        "digest": "a" * 16,
        "samples": samples,
        "metrics": metrics,
        **more,
    }


def report(*cases, day=0, host="node1", cpu="Tortoise", kernel="6.1", complete=True, **context):
    started = datetime(2026, 1, 1) + timedelta(days=day)
    rank = {"rank": 0, "host": host, "cpus": "0-3", "threads": 4}
    return {
        "schema": "fusedstep-report/1",
        "complete": complete,
        "context": {
            "commit": "c0",
            "started": f"{started.isoformat()}Z",
            "seed": "0",
            "machine": {"host": host, "cpu": cpu, "kernel": kernel},
            "ranks": [rank],
            **context,
        },
        "cases": list(cases),
    }


def store(program, name, reports):
    """Writes the reports to the folder `name`, in place of any that it holds."""
    folder = program.folder / name
    folder.mkdir(parents=True, exist_ok=True)
    for old in folder.glob("*.json"):
        old.unlink()
    for index, one in enumerate(reports):
        (folder / f"{index}.json").write_text(json.dumps(one))
    return name


def launches(*times, **options):
    return [report(case("a", time), **options) for time in times]


def judged(program, base, new, *flags, code=0):
    sides = store(program, "base", base), store(program, "new", new)
    found = strict_json(program.run("compare", *sides, "--json", *flags, code=code).stdout)
    assert (found["exit_code"], found["passes"]) == (code, code == 0)
    return found


def verdicts(*words, **options):
    return [each["verdict"] for each in judged(*words, **options)["cases"]]


def unreadable_files(program, folder):
    """Writes a bad file of each kind. Returns the words that its error must have, by path."""
    whole = json.dumps(report(case("a")))
    files = {
        "cut.json": (whole[:200], "not valid JSON"),
        "empty.json": ("", "not valid JSON"),
        "foreign.json": ('{"benchmarks": []}', "no schema"),
        "list.json": ("[1]", "no schema"),
        "newer.json": (whole.replace("report/1", "report/2"), "newer release"),
        "typed.json": (whole.replace("[0.999,", '["x",'), "samples[0]"),
    }
    (program.folder / folder).mkdir(exist_ok=True)
    return {program.write(f"{folder}/{name}", text): words for name, (text, words) in files.items()}
