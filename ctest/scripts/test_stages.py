"""The table of stage times, and the memory of checks that have passed."""

import re
import shutil
import sys

import pytest
from conftest import ROOT

HEAD = f"""set -euo pipefail
source '{ROOT}/scripts/lib/common.sh'
source '{ROOT}/scripts/lib/stages.sh'
"""


def table_of(program, script, code):
    done = program.launch(["bash", program.write("outer", HEAD + script)])
    assert done.returncode == code, done.stderr
    assert done.stderr.count("Time of each stage") == 1
    return re.findall(r"^  (\S.*?) +(\d+) min (\d\d) s$", done.stderr, re.MULTILINE)


def test_inner_stages_join_the_one_table(program):
    program.write("inner", HEAD + "stage build true")
    script = "later() { SECONDS=$((SECONDS + 600)); }\nstage wait later\nstages release bash inner"
    rows = [row[:2] for row in table_of(program, script, 0)]
    assert rows == [("wait", "10"), ("release: build", "0"), ("total", "10")]


def test_a_failed_stage_is_listed_and_ends_the_script_with_its_code(program):
    program.write("inner", HEAD + "fail() { (exit 7); true; }\nstage tests fail\nstage more true")
    rows = table_of(program, "stages release bash inner\nstage lint true", 7)
    assert [row[0] for row in rows] == ["release: tests (failed)", "total"]


def test_a_pass_is_remembered_until_an_included_file_changes(program):
    if not shutil.which("c++"):
        pytest.skip("this needs a compiler named c++")
    program.write("a.cpp", '#include "it\'s a.hpp"\n')
    check = "echo >>runs; cat *.hpp; ! grep -q bad *.hpp"
    remember = [sys.executable, ROOT / "scripts/lib/remember.py", "c++", "a.cpp", "--"]

    def checked(header):
        program.write("it's a.hpp", header)
        env = {"XDG_CACHE_HOME": str(program.folder)}
        done = program.launch([*remember, "sh", "-c", check], env=env)
        return done.returncode, done.stdout, (program.folder / "runs").read_text().count("\n")

    assert checked("// good") == (0, "// good", 1)
    assert checked("// good") == (0, "// good", 1)
    assert checked("// bad") == (1, "", 2)
    assert checked("// bad") == (1, "", 3)
    assert checked("// good") == (0, "// good", 3)
