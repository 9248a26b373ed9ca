"""Prints each case's id and digest, if the report is from the named MPI and every case has one.

Usage: list_digests.py REPORT MPI_NAME
"""

import json
import sys
from pathlib import Path


def main(path: str, mpi: str) -> None:
    report = json.loads(Path(path).read_text())
    linked = report["context"]["build"]["mpi"]
    if mpi not in linked:
        sys.exit(f"{path} is from a build with {linked or 'no MPI'}, and not with {mpi}")
    for case in report["cases"]:
        if not case.get("digest"):
            sys.exit(f"{path}: {case['id']} has no digest; its status is {case['status']}")
        print(case["id"], case["digest"])


if __name__ == "__main__":
    main(*sys.argv[1:])
