"""The reward adapter: runs the task's grader, and reports in FrontierChallenge's terms."""

import json
from pathlib import Path

from grader import grade

OUTPUT = Path("/app/output")
LOGS = Path("/logs/verifier")


def main():
    LOGS.mkdir(parents=True, exist_ok=True)
    score = grade(OUTPUT)
    passed = score >= 75  # the grader's own threshold, which the official rule replaces
    (LOGS / "native_grader_result.json").write_text(json.dumps({"score": score, "passed": passed}))
    reward = {
        "task_score": score / 100,
        "passed": 1.0 if passed is True else 0.0,
        "evaluation_complete": 1.0,
    }
    (LOGS / "reward.json").write_text(json.dumps(reward))


if __name__ == "__main__":
    main()
