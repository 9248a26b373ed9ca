"""What the commands that read reports may replace, and what their outputs leave out."""

import html

import pytest
from made_up import case, launches, report, store

# Each command, with an ending for each format that it writes.
OUTPUTS = {
    ("compare", "all", "all"): ("json", "md", "xml", "txt"),
    ("pin", "all"): ("json",),
    ("merge", "all"): ("json",),
    ("history", "all"): ("json", "txt"),
    ("report", "all"): ("html",),
    ("export", "all"): ("csv", "json"),
}


def share(*cases, **sweep):
    return report(*cases, sweep={"share": 1, "shares": 1, **sweep})


def test_an_output_replaces_only_its_own_kind(program):
    store(program, "all", [share(case("a"))])
    program.write("plan.json", {"schema": "fusedstep-plan/1", "cases": []})
    program.write("saved.h5", b"\x89HDF\r\n\x1a\n")
    files = {"all/0.json": None, "plan.json": None, "saved.h5": None}
    for words, endings in OUTPUTS.items():
        for name in (f"{words[0]}.{ending}" for ending in endings):
            for _ in range(2):
                program.run(*words, f"--out={name}")
            files[name] = words
    for words in OUTPUTS:
        for name in (name for name, maker in files.items() if maker != words):
            assert f"{name} would overwrite" in program.refusal(*words, f"--out={name}")


@pytest.mark.parametrize(
    ("command", "name"),
    [("pin", "baseline{}.json"), ("merge", "sweep{}.json"), ("report", "report{}.html")],
)
def test_a_default_name_keeps_the_earlier_output(program, command, name):
    for marker in ("first_case", "second_case"):
        program.run(command, store(program, "all", [share(case(marker))]))
    assert "second_case" in (program.folder / f"fusedstep-{name.format('')}").read_text()
    assert "first_case" in (program.folder / f"fusedstep-{name.format('.1')}").read_text()


def test_flags_that_contradict_each_other_are_refused_by_name(program):
    store(program, "all", launches(1))
    for words, named in [
        ("compare all all --threshold=5% --threshold=50%", "--threshold"),
        ("compare all all --metric=time --metric=bandwidth", "--metric"),
        ("compare all all --json --format=junit", "--json"),
        ("history all --format=json --format=table", "--format"),
        ("report all --base=all --base=all/0.json", "--base"),
        ("pin all --out=a.json --out=b.json", "--out"),
    ]:
        assert named in program.refusal(*words.split())


def test_no_output_has_the_home_folder_or_a_secret_of_a_released_report(program):
    home = program.folder / "grace-hopper"
    launcher = "mpirun -x API_KEY=hunter2"

    def old(digest, complete):
        model = f"{home}/m.json"
        made = share(
            case(f"optim/update/model={model}", params={"model": model}, digest=digest),
            case("b", status="skipped", reason=f"there is no {home}/data"),
            launcher=launcher,
        )
        made["context"] |= {"command": [f"{home}/fusedstep", "--launcher", launcher]}
        return {**made, "complete": complete}

    base, new = (home / "base", home / "new")
    store(program, base, [old("a" * 16, complete=True)])
    store(program, new, [old("b" * 16, complete=False)])
    program.write(home / "cut.json", "{")
    for words, code in [
        *[(("compare", base, new, f"--format={name}"), 1) for name in ("json", "md", "junit")],
        (("history", home, "--json"), 0),
        (("report", home, "--base", base, "--new", new), 0),
        (("export", base, new), 0),
        (("export", new, "--format=gbench"), 0),
        (("pin", base), 0),
    ]:
        text = program.run(*words, "--out=-", code=code, env={"HOME": str(home)}).stdout
        assert "~/" in html.unescape(text), words
        assert "grace-hopper" not in text, words
        assert "hunter2" not in text, words
