"""What the tree promises its readers."""

import re
from collections import defaultdict
from graphlib import TopologicalSorter

from conftest import ROOT

ONE_FOLDER = {f"kernels/{name}": "kernels/core" for name in ("launch", "runtime", "emulator")}
PAGES = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]


def folder_of(path):
    folder = path.rpartition("/")[0]
    return "comm" if folder.startswith("comm") else ONE_FOLDER.get(folder, folder)


def test_includes_between_folders_form_no_cycle():
    uses = defaultdict(set)
    for top in ("kernels", "comm", "reference", "results", "suite"):
        for path in (ROOT / top).rglob("*.[ch]pp"):
            own = folder_of(str(path.relative_to(ROOT)))
            included = re.findall("#include <fusedstep/(.*)>", path.read_text())
            uses[own] |= {folder_of(header) for header in included} - {own}
    order = list(TopologicalSorter(uses).static_order())
    assert (order[0], order[-1]) == ("kernels/core", "suite/cli")


def test_the_manuals_links_lead_somewhere():
    def anchors(page):
        titles = re.findall("^#+ (.*)", page.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}

    for page in PAGES:
        prose = re.sub("```.*?```", "", page.read_text(), flags=re.DOTALL)
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            assert not anchor or anchor in anchors(target), f"{page.name}: {path}#{anchor}"


def test_each_command_has_an_example_in_its_help(program):
    listed = program.run("--help").stdout.split("Subcommands:")[1].split("\n\n")[0]
    commands = re.findall(r"^  (\w+)", listed, re.MULTILINE)
    assert {"run", "accept", "export"} <= set(commands)
    for command in [*commands, "tune lr", "tune batch", "tune kernel", "tune comm"]:
        example = program.run(*command.split(), "--help").stdout.split("Example")[1]
        assert f"fusedstep {command}" in example
