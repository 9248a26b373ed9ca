#!/usr/bin/env python3
"""Skips a slow check of a source file that has already passed with the same inputs.

Usage: remember.py COMPILE_COMMAND... -- CHECK...

The compile command is run only with -M, to list the files that the source includes. A pass is keyed
by their contents, the words of both commands, and the compiler's version.
What the check printed is printed again. A failure is never remembered.
"""

import hashlib
import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "fusedstep/checks"


def output_of(command: Sequence[str]) -> bytes:
    return subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout


def included_files(compile_command: Sequence[str]) -> list[Path]:
    rule = os.fsdecode(output_of([*compile_command, "-M"])).replace("\\\n", " ")
    lexer = shlex.shlex(rule.split(": ", 1)[1], posix=True)
    lexer.whitespace_split, lexer.quotes, lexer.commenters = True, "", ""
    return [Path(name) for name in lexer]


def remembered(
    compile_command: Sequence[str], check: Sequence[str], also: Sequence[bytes]
) -> bytes:
    """The check's output. Raises CalledProcessError if it fails. `also` joins the key."""
    parts = [*also, os.fsencode(shlex.join([*compile_command, *check]))]
    parts += [path.read_bytes() for path in included_files(compile_command)]
    key = hashlib.sha256()
    for part in parts:
        # Without the checkout's own path, all checkouts share their entries.
        key.update(hashlib.sha256(part.replace(bytes(ROOT), b"")).digest())
    entry = CACHE / key.hexdigest()
    if entry.exists():
        return entry.read_bytes()
    output = output_of(check)
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=CACHE, delete=False) as staged:
        staged.write(output)
    Path(staged.name).replace(entry)
    return output


def main(words: list[str]) -> int:
    end = words.index("--")
    try:
        also = [output_of([words[0], "--version"])]
        sys.stdout.buffer.write(remembered(words[:end], words[end + 1 :], also))
    except subprocess.CalledProcessError as failure:
        return failure.returncode
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
