"""The runs of one benchmark side by side, and the trend of each series."""

from grafana_foundation_sdk.builders.dashboard import Dashboard
from grafana_foundation_sdk.models.dashboard import DynamicConfigValue, VariableOption

from hack.generate.dashboards import run
from hack.generate.dashboards.marks import LEGEND, MEANING, RUN, WARNINGS, marked
from hack.generate.dashboards.parts import board, lines, rows, variable

_CHOSEN = 'run_namespace=~"$namespace", benchmark="$benchmark"'
# Scores by different rules are never in one table.
_SAME_RULE = f'and on ({RUN}) proctor_run_info{{metric_definition="$definition"}}'
_SCORES = f'max by ({RUN}, series, model) (proctor_run_metric{{{_CHOSEN}, metric="$metric"}}) {_SAME_RULE}'
# At each moment, the run of each series that ended last. One that has only begun would drag the line down.
_LATEST = (
    f"topk by (run_namespace, series) (1,\n"
    f"  max by ({RUN}) (proctor_run_completion_time_seconds {_SAME_RULE})\n"
    f'  * on ({RUN}) group_right () group by ({RUN}, series) (proctor_run_metric{{{_CHOSEN}, series!=""}}))'
)
_TREND = marked(f"{_SCORES}\nand on ({RUN}) {_LATEST}", "$metric")
_RUN_LINK = {
    "title": "Open this run",
    "url": f"/d/{run.UID}?${{datasource:queryparam}}"
    "&var-namespace=${__data.fields.run_namespace}&var-run=${__data.fields.run}",
}


def dashboard() -> Dashboard:
    everywhere = VariableOption(text="All", value="$__all")
    variables = [
        variable("namespace", "proctor_run_info", "run_namespace")
        .multi(True)
        .include_all(True)
        .all_value(".+")
        .current(everywhere),
        variable("benchmark", 'proctor_run_metric{run_namespace=~"$namespace"}', "benchmark"),
        variable("definition", f"proctor_run_info{{{_CHOSEN}}}", "metric_definition"),
        variable("metric", f"proctor_run_metric{{{_CHOSEN}}}", "metric").current(
            VariableOption(text="score", value="score")
        ),
    ]
    panels = [
        rows(
            "Runs by $metric",
            marked(_SCORES, "$metric"),
            ["run", "run_namespace", "model", "series", *WARNINGS, "coverage"],
            "value",
        )
        .description(f"{MEANING} For averageRank, lower is better.")
        .override_by_name("run", [DynamicConfigValue("links", [_RUN_LINK])])
        .height(12),
        lines(
            "Trend of each series",
            f"max without (run) ({_TREND})",
            "{{run_namespace}}/{{series}}: {{model}} (" + LEGEND + ") {{coverage}}",
        )
        .description(f"The $metric of the latest ended run with each spec.series. {MEANING}")
        .unit("none")
        .span(24)
        .height(10),
    ]
    return board("proctor-leaderboard", "Leaderboard", "14d", variables, panels)
