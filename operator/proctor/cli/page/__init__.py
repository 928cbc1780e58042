"""The report: one page with no script, that loads nothing."""

from pathlib import Path
from xml.etree.ElementTree import Element, tostring

from proctor.cli.page import charts, details, scores
from proctor.cli.page.markup import section, tag
from proctor.cli.record.comparison import labels
from proctor.cli.record.curves import Curves
from proctor.cli.record.record import Record

_POLICY = {
    "http-equiv": "Content-Security-Policy",
    "content": "default-src 'none'; style-src 'unsafe-inline'",
}


def render(records: list[Record], curves: list[Curves]) -> str:
    runs = dict(zip(labels(records), records, strict=True))
    suites = ", ".join(dict.fromkeys(record.catalog.suite for record in records))
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        Element("meta", _POLICY),
        Element("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", f"{', '.join(runs)} on {suites}"),
        tag("style", Path(__file__).with_name("style.css").read_text()),
    )
    body = tag(
        "main",
        tag("header", tag("p", "Proctor report", class_="eyebrow"), tag("h1", suites)),
        scores.cards(runs),
        section("Comparison", scores.comparisons(records)),
        section("Published results", scores.leaderboards(runs)),
        section("Categories", scores.categories(runs)),
        section("Tasks", scores.tasks(runs)),
        section("Timeline", charts.timelines(runs)),
        section("Evolution", charts.evolutions(dict(zip(runs, curves, strict=True)))),
        section("Failures", details.failures(runs)),
        section("Provenance", details.provenance(runs)),
    )
    return "<!doctype html>\n" + tostring(
        tag("html", head, tag("body", body), lang="en"), "unicode", method="html"
    )
