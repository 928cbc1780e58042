"""What this package does when it is run in the task's image."""

import json
import os
import sys
from dataclasses import asdict
from pathlib import Path

from . import verdict
from .evaluation import evaluate
from .workspace import Workspace


def main(task_file: Path, arguments: list[str]) -> None:
    workspace = Workspace.read(task_file)
    match arguments:
        case ["evaluate", program]:
            print(json.dumps(asdict(evaluate(workspace, Path(program).read_bytes()))))
        case ["check-baseline", record]:
            _check_tools(workspace)
            _check_baseline(workspace, Path(record))
        case ["check-tools"]:
            _check_tools(workspace)
        case ["verify", copy]:
            _verify(workspace, Path(copy))
        case _:
            sys.exit("To score a program, give: evaluate FILE")


def _check_tools(workspace: Workspace) -> None:
    if tool := workspace.missing_tool():
        sys.exit(f"The image has no {tool}. Give the Benchmark an image for {workspace.environment}.")


def _check_baseline(workspace: Workspace, record: Path) -> None:
    """A missing package looks like a bad program to a verifier, so the shipped one has to pass first."""
    evaluation = evaluate(workspace, (workspace.source / workspace.metadata.initial_program).read_bytes())
    metrics, artifacts = evaluation.metrics, evaluation.artifacts
    score = metrics["combined_score"]
    if score <= verdict.INVALID or metrics["valid"] <= 0:
        output = artifacts["benchmark_stderr"].strip() or artifacts["benchmark_stdout"].strip()
        print(output, flush=True)
        cause = artifacts.get("error_message", f"it scores {score} with valid = 0")[-300:]
        sys.exit(
            f"The shipped program is invalid here: {cause}. Does the image have {workspace.environment}?"
        )
    record.write_text(json.dumps({"score": score, "command": artifacts["benchmark_cmd"], "metrics": metrics}))
    print(f"The shipped program scores {score}.")


def _verify(workspace: Workspace, copy: Path) -> None:
    invocation = workspace.invocation(copy)
    print(f"$ {invocation.argv[-1]}", flush=True)
    os.chdir(invocation.cwd)
    os.execvpe(invocation.argv[0], invocation.argv, invocation.env)
