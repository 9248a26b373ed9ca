#!/usr/bin/env python3
"""Runs clang-tidy on each file that a build folder compiles, unless it has passed as it is.

Usage: tidy.py BUILD_FOLDER CLANG_TIDY [FLAG...]
"""

import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from remember import ROOT, output_of, remembered


def main(folder: str, tidy: list[str]) -> int:
    entries = json.loads(Path(folder, "compile_commands.json").read_text(encoding="utf-8"))
    settings = [output_of([tidy[0], "--version"]), (ROOT / ".clang-tidy").read_bytes()]

    def passes(entry: dict[str, str]) -> bool:
        words = shlex.split(entry["command"])
        del words[words.index("-o") : words.index("-o") + 2]
        try:
            remembered(words, [*tidy, "-p", folder, entry["file"]], settings)
        except subprocess.CalledProcessError as failure:
            sys.stdout.buffer.write(failure.output)
            return False
        return True

    # The largest files start first, so that no thread is left with one at the end.
    entries.sort(key=lambda entry: -Path(entry["file"]).stat().st_size)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return 0 if all(list(pool.map(passes, entries))) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2:]))
