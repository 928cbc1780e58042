"""The variables by which a verifier finds its judge."""

from collections.abc import Mapping

from proctor.api.plan import Upstream
from proctor.benchmarks.frontier_challenge import official
from proctor.inside import paths


def asks_for_judge(verifier_env: Mapping[str, str]) -> bool:
    return any(name.startswith("JUDGE_") for name in verifier_env)


def judge_variables(judge: Upstream | None) -> dict[str, str]:
    if judge is None:
        return {}
    return {
        "JUDGE_API_ENDPOINT": f"{paths.GATEWAY_URL}/v1",
        "JUDGE_API_KEY": paths.PLACEHOLDER_KEY,
        "JUDGE_MODEL": judge.model,
        "JUDGE_REPEATS": str(judge.repeats or official.JUDGE_REPEATS),
    }
