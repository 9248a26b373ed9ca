import html
import json
import re
import shutil

import pytest
from made_up import HOSTILE, VERSION_1, case, report, store, unreadable_files

BROWSER = shutil.which("chromium-headless-shell") or shutil.which("chromium")

# This script is added to a copy of the page, and reports what the browser has drawn.
PROBE = """<script>
const inked = (canvas) => canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height)
    .data.filter((value, i, all) => i % 4 === 0 && Math.abs(value - all[i + 2]) > 60).length;
const seen = {
  title: document.title,
  text: document.body.innerText,
  first: document.querySelector("section").id,
  findings: [...document.querySelectorAll("#findings li")].map((item) => item.textContent),
  foreign: document.querySelectorAll("img, [src], [onerror], link, a:not([href^='#'])").length,
  overflows: document.documentElement.scrollWidth > innerWidth,
  charts: [...document.querySelectorAll("canvas")].map((canvas) => ({
    title: canvas.getAttribute("aria-label"),
    coloured: inked(canvas),
    plots: Object.fromEntries(
      Chart.getChart(canvas).data.datasets.map((set) => [set.label, set.data])),
  })),
};
document.body.innerHTML = "<output></output>";
document.querySelector("output").textContent = JSON.stringify(seen);
</script>"""


def opened(program, *words, width=1280):
    if not BROWSER:
        pytest.skip("Chromium is not installed")
    if "no Chart.js" in program.run("report", *words).stderr:
        pytest.skip("this build has no Chart.js")
    text = (program.folder / "fusedstep-report.html").read_text()
    probed = program.folder / program.write("probed.html", text + PROBE)
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--enable-logging=stderr", "--dump-dom"]
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    own = [f"--user-data-dir={program.folder / 'profile'}", f"--window-size={width},900"]
    done = program.launch([BROWSER, *flags, *offline, *own, probed.as_uri()])
    # A script's error, and a request that the page's policy blocks, both go to the console.
    assert [line for line in done.stderr.splitlines() if "CONSOLE" in line] == []
    seen = json.loads(html.unescape(re.search("<output>(.*)</output>", done.stdout)[1]))
    assert (seen["title"], seen["first"]) == ("fusedstep report", "findings")
    assert (seen["foreign"], seen["overflows"]) == (0, False)
    return seen


def plots_of(seen, title):
    (chart,) = [chart for chart in seen["charts"] if title in chart["title"]]
    assert chart["coloured"] > 100
    return chart["plots"]


@pytest.mark.parametrize("width", [1280, 500])
def test_a_real_report_is_drawn_with_its_figures(program, width):
    old = VERSION_1 / "report.json"
    seen = opened(program, old, width=width)
    cases = json.loads(old.read_text())["cases"]

    def figures(start, codec, name):
        found = [
            c for c in cases if c["id"].startswith(start) and c["params"].get("codec") == codec
        ]
        return pytest.approx([each["metrics"][name]["value"] for each in found])

    kernels = plots_of(seen, "optim update")
    assert [share / 100 for share in kernels["fusedstep"]] == figures("optim", None, "limit_share")
    assert "plain Kokkos" in kernels
    rates = plots_of(seen, "allreduce")
    assert list(rates) == ["exact", "sign", "native (baseline)"]
    assert [point["y"] * 1e9 for point in rates["sign"]] == figures("comm", "sign", "bandwidth")
    (dot,) = plots_of(seen, "Accuracy against bytes")["sign"]
    assert [dot["x"]] == figures("train", "sign", "encoded_bytes")
    assert [dot["y"] / 100] == figures("train", "sign", "accuracy")
    losses = [point["y"] for point in plots_of(seen, "Loss")["sign"]]
    assert losses == cases[-1]["details"]["curves"]["loss"]
    said = " ".join(seen["findings"])
    for words in ("bits of the reference", "of the limit", "the fastest at", "accuracy with"):
        assert words in said


def test_history_and_gate_lead_with_the_bad_news(program):
    peers = [{"name": "PyTorch", "samples": [3]}]
    nights = [
        report(
            case("a", 1 + (day >= 6) + day / 1000, limit=1, peers=peers),
            day=day,
            kernel=str(day // 6),
        )
        for day in range(12)
    ]
    bad = unreadable_files(program, store(program, "all", nights))
    seen = opened(program, "all", "--base=all/0.json", "--new=all/11.json")
    assert seen["findings"][0].startswith("The gate fails: 1 slower")
    assert re.match(
        r"At all/6.json .* optim/a slower.* machine.kernel: 0 -> 1", seen["findings"][1]
    )
    assert seen["findings"][2].startswith(f"{len(bad)} files could not be read")
    history = plots_of(seen, "optim/a")
    assert len(history["runs"]) == 12
    assert [point["x"] for point in history["level"]] == [0, 6, 6, 11]
    assert plots_of(seen, "optim a")["PyTorch"] == [pytest.approx(100 / 3)]
    assert plots_of(seen, "change")["slower"][0][0] > 5


def test_text_stays_text_and_odd_values_do_no_harm(program):
    def odd(day):
        nothing = {"value": None, "unit": HOSTILE, "better": "lower"}
        rival = {"name": HOSTILE, "samples": [1, 1, 1]}
        return report(
            {**case(f"optim/{HOSTILE}", limit=1), "baseline": rival},
            case("comm/a", params={"bytes": 64, "codec": HOSTILE}),
            case("comm/b", params={"bytes": HOSTILE}),
            case("train/a", samples=[None], metrics={"accuracy": nothing}, details={"curves": 1}),
            case("train/b", details={"curves": {"step": [1, 2, 3], "loss": [None, HOSTILE]}}),
            case("step/a", status="wrong", reason=HOSTILE),
            host=HOSTILE,
            cpu=HOSTILE,
            label=HOSTILE + "x" * 500,
            started=f"{HOSTILE}{day}",
            commit=f"{HOSTILE}{day}",
        )

    seen = opened(program, store(program, "all", [odd(0), odd(1)]), "--base=all/0.json")
    assert seen["text"].count(HOSTILE[:-3]) > 8
    assert HOSTILE in plots_of(seen, "optim =1+1")
    assert "1 of 6 cases wrong: step/a." in seen["findings"]


def test_a_report_without_cases_gives_a_page_that_says_so(program):
    page = program.run("report", program.write("none.json", report()), "--out=-").stdout
    assert "The reports hold no cases." in page


def test_each_warning_of_a_report_is_shown_once(program):
    warnings = {"shared_cpus": "two threads on a CPU", "debug_build": "built with -O0"}
    reports = [report(case("a"), case("b"), day=day, warnings=warnings) for day in range(2)]
    page = program.run("report", store(program, "all", reports), "--out=-").stdout
    assert sorted(re.findall(r"Warning: ([^<]*)\.</li>", page)) == sorted(warnings.values())


def test_scaling_is_drawn_against_the_ideal_and_projected(program):
    def point(series, ranks, time, workers, **more):
        params = {"ranks": ranks, "threads": 1, "workers": workers}
        details = {"sweep": {"series": series}}
        return case(f"step/{series}/ranks={ranks}", time, params=params, details=details, **more)

    amdahl = [point("amdahl", n, 0.1 + 0.9 / n, 8) for n in (1, 2, 4, 8)]
    weak = [point("grows", n, 2 - 1 / n, n) for n in (1, 2, 4)]
    broken = [point(HOSTILE, 1, 1, 2), point(HOSTILE, 2, 1, 2, digest="b" * 16)]
    seen = opened(program, program.write("sweep.json", report(*amdahl, *weak, *broken)))
    strong = plots_of(seen, "Strong scaling: amdahl")
    assert [dot["y"] for dot in strong["1 thread"]] == pytest.approx(
        [1 / (0.1 + 0.9 / n) for n in (1, 2, 4, 8)]
    )
    assert strong["ideal"] == [{"x": 1, "y": 1}, {"x": 8, "y": 8}]
    for series, efficiency in [("amdahl", 100 / (102.4 + 0.9)), ("grows", 100 / (2 - 1 / 1024))]:
        end = plots_of(seen, f"1,024 ranks: {series}")["projected"][-1]
        assert end == {"x": 1024, "y": pytest.approx(efficiency)}
    assert seen["findings"][0].startswith("The digest did not hold across ranks and threads in =1")


def test_each_search_has_its_curve(program):
    small = {"data": "synthetic", "widths": "9-5"}
    cases = [
        {"command": "tune lr", **small},
        {"command": "tune batch", **small, "max_batch": 20},
        {"command": "tune kernel", "model": "1x99", "rounds": 1, "pairs": 10},
    ]
    rate, batch, kernel = program.report("run", program.write("plan", {"cases": cases}))["cases"]
    seen = opened(program, "report.json")
    (suggested,) = plots_of(seen, "Search for the rate")["suggested"]
    assert suggested["x"] == rate["metrics"]["lr"]["value"]
    assert [dot["x"] for dot in plots_of(seen, "Search for the batch")["ran"]] == [2, 4, 8, 16, 20]
    bars = plots_of(seen, "Search for settings")["default"]
    assert len(bars) == len(kernel["details"]["settings_search"]["trials"])
    assert any(batch["id"] in finding and "--batch 20" in finding for finding in seen["findings"])


def test_a_fleet_is_drawn_with_its_verdicts(program):
    def unit(host, verdict, share):
        details = {
            "host_verdict": verdict,
            "host_cause": HOSTILE,
            "of_median": {"memory_bandwidth": share},
        }
        return case(f"accept/unit/host={host}", params={"host": host}, details=details)

    details = {"verdict": "slow", "explained": False, "of_median": {"bandwidth": 0.25}}
    link = case("accept/link/a=n1/b=n4", params={"a": "n1", "b": "n4"}, details=details)
    units = [
        unit("n1", "fine", 1),
        unit("n2", "slow", 0.5),
        unit("n3", "slow", 0.5),
        unit("n4", "fine", 1),
    ]
    seen = opened(
        program, program.write("fleet.json", report(*units, link, unit(HOSTILE, "wrong", 1)))
    )
    assert "2 of 5 hosts slow: n[2-3]" in seen["findings"]
    assert any("n1 to n4" in finding for finding in seen["findings"])
    assert [point["y"] for point in plots_of(seen, "Sockets")["memory"]] == [100, 50, 50, 100, 100]
