import json
from dataclasses import replace

import pytest

from hack.browser import browser
from hack.testbed import catalogs
from proctor.api.run import Waiting
from tests.support.command_line import proctor
from tests.support.records import export, record, result, store_files

HOSTILE = "</td></style><script>window.owned=1</script><img src=x onerror='window.owned=1'>\"&amp;"
RELEASE = {"details": {"release": True}}


@pytest.fixture(scope="module")
def tab():
    with browser() as opened:
        yield opened


def show(tab, tmp_path, *runs, **window):
    for run in runs:
        export(run, tmp_path / run.name, tmp_path / "storage")
    done = proctor("report", *(tmp_path / run.name for run in runs), "-o", tmp_path / "page.html")
    assert done.returncode == 0, done.stderr
    tab.open(tmp_path / "page.html", **window)


def texts(tab, selector):
    return tab.evaluate(f"[...document.querySelectorAll({selector!r})].map(element => element.textContent)")


def widths(tab, selector):
    return tab.evaluate(
        f"[...document.querySelectorAll({selector!r})].map(e => e.getBoundingClientRect().width)"
    )


def test_text_stays_text_and_the_page_loads_nothing(tab, tmp_path):
    suite = catalogs.catalog([catalogs.task(HOSTILE, category=HOSTILE)], suite=HOSTILE)
    failed = result(HOSTILE, outcome="AgentFailed", reason=HOSTILE, message=HOSTILE + "x" * 500)
    model = {"name": HOSTILE, "baseURL": "https://a.example", "parameters": {"api_key": "made-up-key"}}
    show(tab, tmp_path, record([failed], suite, model=model), width=390)
    assert texts(tab, "#incidents td")[-2:] == [HOSTILE, HOSTILE + "x" * 500]
    assert texts(tab, "h1") == texts(tab, "#categories td:first-child") == [HOSTILE]
    assert tab.evaluate("[window.owned, document.querySelector('script, img')]") == [None, None]
    requests = [
        e["params"]["request"]["url"] for e in tab.events if e["method"] == "Network.requestWillBeSent"
    ]
    assert requests == [(tmp_path / "page.html").as_uri()]
    assert not [event for event in tab.events if event["method"] == "Log.entryAdded"]
    assert tab.evaluate("document.documentElement.scrollWidth") == 390
    assert "made-up-key" not in (tmp_path / "page.html").read_text()


def test_only_a_whole_final_run_is_ranked_among_the_published_ones(tab, tmp_path):
    suite = catalogs.catalog(5, **RELEASE)
    whole = record([result(f"t{n}", 0.75 if n else 1.0) for n in range(5)], suite, name="whole")
    part = record([result("t0", 1.0)], suite, name="part", tasks={"ids": ["t0"]})
    show(tab, tmp_path, whole, part)
    models = texts(tab, "#published td:first-child")
    assert models[:5] == ["partsubset: 1 of 5", "GPT-5.6 Sol", "Grok 4.6", "whole", "Kimi K3"]
    assert "older pass rule" in texts(tab, "#published li")[0]
    assert texts(tab, "article:first-child dd") == ["80", "20"]
    assert "the selections differ" in texts(tab, "#comparison")[0]
    full, _, three_quarters = widths(tab, "#tasks .track span")[:3]
    assert three_quarters / full == pytest.approx(0.75, abs=0.01)
    solving, lane = widths(tab, ".lane .solve")[0], widths(tab, ".lane")[0]
    assert solving / lane == pytest.approx(8 / 19, abs=0.01)


def test_an_evolution_is_drawn_beside_its_podiums_leaderboard(tab, tmp_path):
    suite = catalogs.catalog(["JobShop/abz"], format="FrontierEngineering", details={"podium": "2026-09"})
    evolved = result("JobShop/abz", 90.0, details={"iterations": 3})
    steps = [
        {"iteration": n, "answered": True, "bestScore": best} for n, best in enumerate([-1e18, 70, 70, 90])
    ]
    history = "".join(json.dumps(step) + "\n" for step in steps)
    store_files(tmp_path / "storage", evolved.tries[0], {"agent/evolution/history.jsonl": history})
    show(tab, tmp_path, record([evolved], suite))
    assert texts(tab, "#evolution circle") == ["1: 70", "3: 90"]
    assert tab.evaluate("document.querySelector('#evolution path').getBBox().height") > 50
    assert texts(tab, "#published tr.published td")[:3] == ["claude-opus-4.6", "OpenEvolve", "0.533"]


def test_an_output_format_is_not_taken_for_a_file_name(tmp_path):
    assert "ends in .html" in proctor("report", "run", "-o", "json").stderr


def test_a_stuck_run_says_why_beside_its_score(tab, tmp_path):
    made = record([result("one", 1.0)])
    waiting = [Waiting(reason="NoMatchingNode", count=1, task="two", message="no node has a GPU")]
    status = made.run.status.model_copy(update={"waiting": waiting})
    show(tab, tmp_path, replace(made, run=replace(made.run, status=status)))
    assert texts(tab, "article li")[0] == "NoMatchingNode: two waits: no node has a GPU"
