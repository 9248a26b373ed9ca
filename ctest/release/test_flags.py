"""Each released command and script still offers each of its flags."""

import re
from pathlib import Path

import pytest
from conftest import ROOT
from pinned import pinned

FLAGS = pinned("flags")


@pytest.mark.parametrize("command", FLAGS)
def test_a_command_keeps_its_flags(program, command):
    name, *words = command.split()
    path = ROOT / name if name.startswith("scripts/") else Path(program.path).with_name(name)
    text = program.must(path, *words, "--help")
    # Only the column of flags counts, since a flag that is gone may still be named in a sentence.
    column = " ".join(re.findall(r"^ +(-\S+(?: +-\S+)*)", text, re.MULTILINE))
    assert set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", column)) >= set(FLAGS[command].split())
