"""The sections of the report that say what failed, and what was run."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from xml.etree.ElementTree import Element

from proctor.api.report import Outcome, Stage
from proctor.cli.page.markup import row, table, tag
from proctor.cli.record.record import Record


def failures(runs: Mapping[str, Record]) -> Iterator[Element]:
    rows = [
        row(
            name,
            f"{result.task} #{result.attempt}",
            tag("span", result.outcome, class_="bad"),
            result.reason,
            result.message,
        )
        for name, record in runs.items()
        for result in record.results
        if result.outcome is not Outcome.SCORED
    ]
    yield table(["Run", "Attempt", "Outcome", "Reason", "Message"], rows) if rows else tag("p", "None.")


def provenance(runs: Mapping[str, Record]) -> Iterator[Element]:
    facts = [_facts(record) for record in runs.values()]
    names = [name for name in facts[0] if any(known[name] for known in facts)]
    yield table(["", *runs], (row(name, *(known[name] for known in facts)) for name in names))


def _moment(time: datetime | None) -> str | None:
    return f"{time:%Y-%m-%d %H:%M:%S} UTC" if time else None


def _facts(record: Record) -> dict[str, str | None]:
    run, status, binding = record.run, record.run.status, record.run.binding
    tries = [past for result in record.results for past in result.tries]
    judge, official = run.spec.judge or binding.benchmark.verifiers.judge, record.catalog.judge
    judged = any(past.usage for past in tries if past.stage is Stage.VERIFY)
    machines = {past.hardware.gpu_product or past.hardware.cpu_model for past in tries}
    usage = status.usage
    return {
        "Run": f"{run.owner.namespace}/{run.owner.name}, {run.owner.uid}",
        "Benchmark": f"{run.spec.benchmark_ref.name}, {record.catalog.format}",
        "Revisions": "\n".join(f"{source} {commit}" for source, commit in record.catalog.revisions.items()),
        "Catalog": binding.catalog_digest,
        "Scoring policy": binding.metric_definition,
        "Agent": record.agent,
        "Model": record.model,
        "Parameters": "\n".join(f"{k} {v}" for k, v in run.spec.model.parameters.items())
        if run.spec.model
        else None,
        "Judge": judge.model or (official.model if official else None) if judge and judged else None,
        "Tokens": f"{usage.input_tokens:,} in, {usage.output_tokens:,} out" if usage else None,
        "Departures": "\n".join(f"{item.type}: {item.message}" for item in status.departures) or "none",
        "Builds on": ", ".join(ancestor.name for ancestor in binding.lineage),
        "Step image": binding.step_image,
        "Agent image": binding.agent_image,
        "Task images": "\n".join(sorted({past.image_id for past in tries if past.image_id})),
        "Hardware": "\n".join(sorted(filter(None, machines))),
        "Started": _moment(status.start_time),
        "Ended": _moment(status.completion_time),
    }
