"""The report, in a real browser."""

import json
from dataclasses import replace

import pytest

from hack.browser import browser
from hack.testbed import catalogs
from hack.testbed.records import export, record, result, store_files, transcript
from hack.testbed.study import study
from proctor.api.common import Departure
from proctor.api.report import Disturbance, Usage
from proctor.api.run import Waiting
from proctor.cli.report import page
from proctor.cli.report.charts import Axis
from proctor.cli.report.figures import Figures
from proctor.transcripts.lines import Answer, Part
from tests.support.command_line import proctor

HOSTILE = "</pre></template></td></style><script>window.owned=1</script>"
HOSTILE += "<img src=x onerror='window.owned=1'>\"&amp;{{7*7}}"
RELEASE = {"details": {"release": True}}
# Whatever is wider than its box, or reaches past the window.
CLIPPED = """[...document.querySelectorAll(%r)].filter(e => e.checkVisibility() && !e.closest("svg") && (
    e.getBoundingClientRect().right > innerWidth || (e.clientWidth && e.scrollWidth > e.clientWidth + 3)
)).map(e => e.outerHTML.slice(0, 80))"""
UNFOLD = "document.querySelectorAll('details').forEach(each => each.open = true)"


@pytest.fixture(scope="module")
def tab():
    with browser() as opened:
        yield opened


def write(tmp_path, *arguments):
    done = proctor("report", *arguments, "-o", tmp_path / "page.html")
    assert done.returncode == 0, done.stderr
    return tmp_path / "page.html"


def show(tab, tmp_path, *runs, options=(), **window):
    for run in runs:
        export(run, tmp_path / run.name, tmp_path / "storage", diagnostics=True)
    tab.open(write(tmp_path, *(tmp_path / run.name for run in runs), *options), **window)


def texts(tab, selector):
    return tab.evaluate(f"[...document.querySelectorAll({selector!r})].map(e => e.textContent.trim())")


def tasks_in_view(tab):
    return texts(tab, "#grid tbody tr:not([hidden]) th")


def widths(tab, selector):
    return tab.evaluate(
        f"[...document.querySelectorAll({selector!r})].map(e => e.getBoundingClientRect().width)"
    )


def test_text_stays_text_in_every_field_and_the_page_loads_nothing(tab, tmp_path):
    suite = catalogs.catalog(
        [catalogs.task(HOSTILE, category=HOSTILE)], suite=HOSTILE, revisions={HOSTILE: HOSTILE}
    )
    unfair = Disturbance(stage="solve", reason=HOSTILE, message=HOSTILE)
    failed = result(
        HOSTILE,
        outcome="AgentFailed",
        reason=HOSTILE,
        message=HOSTILE + "x" * 500,
        disturbance=unfair,
        details={HOSTILE: HOSTILE},
        inherited_from=HOSTILE,
        usage=Usage(input_tokens=1),
    )
    parts = [Part(kind, HOSTILE, HOSTILE, HOSTILE) for kind in ("reasoning", "text", "call")]
    talk = transcript((HOSTILE, Answer(parts, HOSTILE, HOSTILE)), (HOSTILE, HOSTILE))
    logs = {"instruction.md": HOSTILE, "transcript.jsonl": talk, "agent/output.txt": HOSTILE}
    store_files(tmp_path / "storage", failed.tries[0], logs, {"<img src=x>.html": HOSTILE.encode()})
    store_files(
        tmp_path / "storage",
        failed.tries[1],
        {"verifier/test-stdout.txt": HOSTILE, "judge-transcript.jsonl": talk},
    )
    model = {
        "name": HOSTILE,
        "baseURL": "https://a.example",
        "parameters": {"api_key": "made-up-key", HOSTILE: HOSTILE},
    }
    made = record([failed], suite, departures=[Departure(type=HOSTILE, message=HOSTILE)], model=model)
    show(tab, tmp_path, made, options=["--diagnostics"], width=390)
    tab.evaluate(UNFOLD)
    assert texts(tab, "h1") == texts(tab, "#categories tbody th") == [HOSTILE]
    assert tab.evaluate("document.documentElement.scrollWidth") == 390
    tab.click("#grid tbody button")
    assert texts(tab, "#attempt pre") == [HOSTILE] * 16
    assert tab.evaluate(CLIPPED % "dialog *") == []
    assert tab.evaluate("[window.owned, document.querySelectorAll('script, img').length]") == [None, 1]
    requests = [
        e["params"]["request"]["url"] for e in tab.events if e["method"] == "Network.requestWillBeSent"
    ]
    assert requests == [(tmp_path / "page.html").as_uri()]
    assert not [event for event in tab.events if event["method"] == "Log.entryAdded"]
    assert "made-up-key" not in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize("options", [[], ["--diagnostics"]])
def test_one_click_explains_a_zero(tab, tmp_path, options):
    zero = result("boil", 0.0)
    talk = transcript(("Boil it.", Answer([Part("text", "It boils at")], "served", "length")))
    logs = {"instruction.md": "Write the boiling point.", "transcript.jsonl": talk}
    store_files(tmp_path / "storage", zero.tries[0], logs, {"answer.txt": b"90", "plot.png": b"\0\1"})
    store_files(tmp_path / "storage", zero.tries[1], {"verifier/test-stdout.txt": "expected 100"})
    show(tab, tmp_path, record([zero]), options=options)
    tab.click("#grid tbody button")
    verdict = ["expected 100"] * bool(options)
    assert texts(tab, "dialog[open] pre") == [
        *verdict,
        "Write the boiling point.",
        "Boil it.",
        "It boils at",
        "90",
        "[not shown as text]",
    ]
    assert "truncated (length)" in texts(tab, "dialog h4.bad")[0]
    assert texts(tab, "dialog dd")[0] == "Scored, Graded"
    assert ("expected 100" in (tmp_path / "page.html").read_text()) == bool(options)


def test_the_grid_is_sorted_filtered_and_opened_with_the_keyboard_alone(tab, tmp_path):
    scores = {"agreed": (1.0, 1.0), "hard": (0.0, 0.0), "split": (0.5, 1.0), "unscored": (None, 1.0)}
    runs = [
        record(
            [
                result(task, pair[n], outcome="VerifierFailed" if pair[n] is None else "Scored")
                for task, pair in scores.items()
            ],
            name=f"run-{n}",
        )
        for n in (0, 1)
    ]
    show(tab, tmp_path, *runs)
    tab.evaluate("document.querySelector('#filter input').focus()")
    tab.press("ArrowRight")
    assert tasks_in_view(tab) == ["hard", "split", "unscored"]
    tab.press("ArrowRight")
    assert tasks_in_view(tab) == ["split", "unscored"]
    tab.press("ArrowRight", "Tab", "D")
    assert tasks_in_view(tab) == ["agreed", "hard", "unscored"]
    tab.press("Tab", "Tab", "Enter")
    assert tasks_in_view(tab) == ["unscored", "hard", "agreed"]
    tab.press("Enter")
    assert tasks_in_view(tab) == ["agreed", "hard", "unscored"]
    tab.press("Tab", "Tab", "ArrowRight", "ArrowDown", "Enter")
    assert texts(tab, "dialog[open] h2")[0].split() == ["0", "hard", "run-1"]
    tab.press("ArrowRight")
    assert texts(tab, "dialog[open] h2")[0].split() == ["no", "score", "unscored", "run-0"]
    tab.press("Escape")
    tab.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
    assert tab.evaluate("[document.querySelector('dialog').open, document.activeElement.textContent]") == [
        False,
        "verifier",
    ]


def test_eight_runs_fit_a_laptop_and_a_phone(tab, tmp_path):
    file = write(tmp_path, *study(tmp_path, runs=8, tasks=4, attempts=2))
    tab.open(file, width=1200)
    assert not tab.evaluate("document.querySelector('.lane').checkVisibility()")
    tab.evaluate(UNFOLD)
    assert tab.evaluate(CLIPPED % "main *") == []
    assert texts(tab, "#cost .x text") == ["0.1", "1", "10", "100"]
    assert texts(tab, "#cost .point text") == list("12345678")
    tab.open(file, width=390)
    tab.evaluate(UNFOLD)
    assert tab.evaluate(CLIPPED % "main *:not(.scroll, .scroll *)") == []
    tab.click("#grid tbody td:last-child button")
    assert (widths(tab, "dialog[open]"), tab.evaluate(CLIPPED % "dialog *")) == ([390], [])


def test_a_page_stays_small_says_what_it_left_out_and_gives_failures_more_room(tab, tmp_path, monkeypatch):
    monkeypatch.setattr(page, "ATTEMPT_BYTES", 100_000)
    talk = transcript(*(("<" * 2000, Answer([Part("text", f"answer {n}")])) for n in range(200)))
    results = [result("good", 1.0), result("bad", 0.0)]
    for ended in results:
        store_files(
            tmp_path / "storage",
            ended.tries[0],
            {"transcript.jsonl": talk},
            {f"{n}.txt": b"x" * 9000 for n in range(50)},
        )
    show(tab, tmp_path, record(results))
    assert (tmp_path / "page.html").stat().st_size < 150_000
    assert texts(tab, "#left-out li")[0].startswith("Parts of 2 attempts")
    shown = []
    for row in (1, 2):
        tab.click(f"#grid tbody tr:nth-child({row}) button")
        shown.append(answers := texts(tab, ".assistant pre"))
        assert (answers[0], answers[-1]) == ("answer 0", "answer 199")
        assert texts(tab, ".gap") == [
            f"{200 - len(answers)} requests left out here.",
            "Any further files are left out.",
        ]
        tab.press("Escape")
    assert len(shown[1]) > 2 * len(shown[0])


def test_only_a_whole_final_run_is_ranked_among_the_published_ones(tab, tmp_path):
    suite = catalogs.catalog(5, **RELEASE)
    whole = record([result(f"t{n}", 0.75 if n else 1.0) for n in range(5)], suite, name="whole")
    part = record([result("t0", 1.0)], suite, name="part", tasks={"ids": ["t0"]})
    show(tab, tmp_path, whole, part)
    models = texts(tab, "#published tbody th")
    assert models[:5] == ["part subset: 1 of 5", "GPT-5.6 Sol", "Grok 4.6", "whole", "Kimi K3"]
    assert "older pass rule" in texts(tab, "#published li")[0]
    assert texts(tab, "article:first-of-type dd") == ["80", "20"]
    assert "the selections differ" in texts(tab, "#comparison")[0]
    tab.click("#timelines summary")
    solving, lane = widths(tab, ".lane .solve")[0], widths(tab, ".lane")[0]
    assert solving / lane == pytest.approx(8 / 19, abs=0.01)


def test_an_evolution_is_drawn_with_its_failures_and_thresholds(tab, tmp_path):
    malloc = "ComputerSystems/MallocLab"
    suite = catalogs.catalog([malloc], format="FrontierEngineering", details={"podium": "2026-04"})
    evolved = result(malloc, 90.0, details={"iterations": 3})
    steps = [
        {"iteration": n, "answered": True, "bestScore": best} for n, best in enumerate([-1e18, 70, 70, 90])
    ]
    steps[2]["error"] = "<b>it crashed</b>"
    history = "".join(json.dumps(step) + "\n" for step in steps)
    store_files(tmp_path / "storage", evolved.tries[0], {"agent/evolution/history.jsonl": history})
    show(tab, tmp_path, record([evolved], suite))
    assert texts(tab, "#published tr.published > *")[:3] == ["gpt-5.4", "OpenEvolve", "0.596"]
    assert texts(tab, "#medals td")[2:] == ["90", "silver", "57", "86", "96", "6 to gold"]
    assert "medalScore, 1 of 47 tasks" in texts(tab, ".figures dt")
    tab.click("#grid tbody button")
    assert texts(tab, "dialog .point") == ["1: 70", "3: 90"]
    assert texts(tab, "dialog .level") == ["gold 96", "silver 86", "bronze 57"]
    assert texts(tab, "dialog .failure title") == ["2: <b>it crashed</b>"]
    assert texts(tab, "dialog .y text") == ["50", "60", "70", "80", "90", "100"]
    assert tab.evaluate("document.querySelector('dialog path').getBBox().height") == 80


def test_an_output_format_is_not_taken_for_a_file_name(tmp_path):
    assert "ends in .html" in proctor("report", "run", "-o", "json").stderr


def test_a_stuck_run_says_why_beside_its_score(tab, tmp_path):
    made = record([result("one", 1.0)])
    waiting = [Waiting(reason="NoMatchingNode", count=1, task="two", message="no node has a GPU")]
    status = made.run.status.model_copy(update={"waiting": waiting})
    show(tab, tmp_path, replace(made, run=replace(made.run, status=status)))
    assert texts(tab, "article .caveats li")[0] == "NoMatchingNode: two waits: no node has a GPU"


@pytest.mark.parametrize(
    ("values", "shown"),
    [
        ([0.952706879482, 0.0], ["0.953", "0"]),
        ([0.9996, 0.5], ["0.9996", "0.5"]),
        ([66.1623, 66.1681], ["66.16", "66.17"]),
        ([-5401.589, -1e18, None], ["-5,402", "invalid", "-"]),
        ([3.14159e-9, 1.7e308], ["3.14e-09", "1.7e+308"]),
    ],
)
def test_numbers_have_the_digits_that_tell_them_apart(values, shown):
    assert list(map(Figures(values), values)) == shown


@pytest.mark.parametrize("values", [[0], [5, 5], [0, 1e-300], [-1.7e308, 1.7e308], [5401.58, 5401.59]])
def test_an_axis_holds_any_scores(values):
    axis = Axis("score", values, 0, 100)
    assert all(0 <= axis.place(value) <= 100 for value in values)
    assert 2 <= len({label for _, label in axis.ticks}) == len(axis.ticks) <= 8
