"""The values that fill a task's templates: the Benchmark's own, and the way to the judge."""

from collections.abc import Mapping

from proctor.api.plan import Plan
from proctor.benchmarks.task_folder.variables import fill, names_wanted
from proctor.errors import ProctorError
from proctor.inside import paths
from proctor.reasons import Reason
from proctor.storage.secrets import read_secret

_URL, _KEY = f"{paths.GATEWAY_URL}/v1", paths.PLACEHOLDER_KEY
# A verifier that asks for one of these needs a judge, unless the Benchmark gives the value itself.
JUDGE_VALUES = {
    "OPENAI_API_KEY": _KEY,
    "OPENAI_API_BASE": _URL,
    "OPENAI_BASE_URL": _URL,
    "JUDGE_API_KEY": _KEY,
    "JUDGE_API_ENDPOINT": _URL,
}


def filled(table: Mapping[str, str], plan: Plan, defaults: Mapping[str, str] | None = None) -> dict[str, str]:
    wanted = names_wanted(table, with_defaults=True)
    values = dict(defaults or {}) | {
        each.name: read_secret(each.value_from) if each.value_from else each.value or ""
        for each in plan.template_values
        if each.name in wanted
    }
    if missing := names_wanted(table) - values.keys():
        raise ProctorError(Reason.VALUE_MISSING, f"the task {lacks(missing)}")
    return fill(table, values)


def lacks(names: set[str]) -> str:
    return f"needs a value for {', '.join(sorted(names))}; add it to the Benchmark's templateValues"
