"""Runs scripts/nightly on tiny cases."""

from conftest import BRIEF, ROOT

STORE = "a store"


def night(program, *words, code=0, models=("3x64",), **options):
    program.write("plan.json", {"cases": [{"command": "optim", "model": models}]})
    usual = ["--program", program.path, "--plan=plan.json", "--launches=2", "--launcher="]
    brief = [f"--run-flag={word}" for word in BRIEF]
    done = program.launch([ROOT / "scripts/nightly", STORE, *usual, *brief, *words], **options)
    assert done.returncode == code, done.stdout + done.stderr
    return done


def script(program, name, text):
    (program.folder / program.write(name, f"#!/bin/sh\n{text}\n")).chmod(0o755)
    return f"./{name}"


def launcher(program, name, text):
    return f"--launcher={script(program, name, text)}"
