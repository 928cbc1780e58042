"""One run in detail."""

from grafana_foundation_sdk.builders.dashboard import Dashboard

from hack.generate.dashboards.marks import LEGEND, MEANING, RUN, WARNINGS, marked
from hack.generate.dashboards.parts import bars, board, lines, number, rows, variable, word

UID = "proctor-run"
_IDENTITY = ("run_namespace", "run")
_CATEGORY = "{{category}} (" + LEGEND + ")"


def _of_run(name: str, *by: str, only: str = "") -> str:
    matchers = ", ".join(filter(None, ['run_namespace="$namespace", run="$run"', only]))
    return f"max by ({', '.join([RUN, *by])}) (proctor_{name}{{{matchers}}})"


def dashboard() -> Dashboard:
    variables = [
        variable("namespace", "proctor_run_info", "run_namespace"),
        variable("run", 'proctor_run_info{run_namespace="$namespace"}', "run"),
    ]
    states, metrics = _of_run("run_tasks", "state"), marked(_of_run("run_metric", "metric"))
    recorded = _of_run("run_tasks", "state", only='state!~"pending|running"')
    score = marked(_of_run("run_metric", only='metric="score"'))
    elapsed = (
        f"({_of_run('run_completion_time_seconds')} or {_of_run('run_info')} * time())"
        f" - {_of_run('run_start_time_seconds')}"
    )
    tokens = _of_run("run_tokens_total", "upstream", "direction")
    panels = [
        number("Score", score, "none", LEGEND).description(MEANING),
        word("Phase", f"{_of_run('run_phase', 'phase')} == 1", "{{phase}}").span(4),
        word("Reason", _of_run("run_progressing", "reason"), "{{reason}}").span(5),
        number("Progress", f"sum({recorded}) / sum({states})", "percentunit").span(3),
        number("Elapsed", elapsed, "s").span(3),
        number("GPU-hours", f"{_of_run('run_gpu_seconds_total')} / 3600").span(3),
        rows("Metrics", metrics, ["metric", *WARNINGS], "value", hidden=_IDENTITY)
        .description(MEANING)
        .span(12)
        .height(8),
        bars("Score by category", marked(_of_run("run_category_score", "category")), _CATEGORY, "none"),
        rows(
            "Incidents", _of_run("run_incidents", "kind", "reason"), ["kind", "reason"], "attempts", _IDENTITY
        )
        .description(
            "Ended attempts in which something went wrong. `proctor results RUN` has the next steps."
        )
        .height(6),
        lines("Attempts by state", states, "{{state}}"),
        lines(
            "Waiting attempts", _of_run("run_waiting_tasks", "reason", "device"), "{{reason}} ({{device}})"
        ),
        bars("Time by phase", _of_run("run_task_seconds_total", "phase"), "{{phase}}", "s").span(8),
        bars("Retries by cause", _of_run("run_retries_total", "reason"), "{{reason}}").span(8),
        bars("Tokens", tokens, "{{upstream}} {{direction}}").span(8),
        rows(
            "Task scores", _of_run("task_score", "task", "attempt"), ["task", "attempt"], "score", _IDENTITY
        ).description(
            "Attempts without a score are not listed. Empty for a run beyond monitoring.maxTaskSeries."
        ),
    ]
    return board(UID, "Run", "24h", variables, panels)
