"""`agent.harbor`: one of Harbor's own agent classes, driven from inside the task's container."""

import shutil
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from proctor import inside
from proctor.agents.harbor.driver.settings import SUMMARY_FILE, Settings
from proctor.api.agent import Protocol
from proctor.api.plan import Plan, Upstream
from proctor.api.report import Detail
from proctor.benchmarks.interface import PodFolders, Setting
from proctor.errors import ProctorError
from proctor.inside import paths
from proctor.inside.launch import Command
from proctor.reasons import Reason
from proctor.storage.store import Store
from proctor.storage.untrusted import LimitError, read_file

_MAIN = """\
import sys
from pathlib import Path

from driver.main import main

sys.exit(main(sys.argv[1], Path(__file__).with_name("settings.json")))
"""
# A provider searches the web on its own side, where no network policy can stop it.
_DEFAULTS: dict[str, dict[str, object]] = {
    "claude-code": {"disallowed_tools": "WebSearch WebFetch"},
    "codex": {"web_search": "disabled"},
    "terminus-2": {"record_terminal_session": False},  # a recording would need asciinema installed
}


class _Summary(BaseModel):
    version: str | None = Field(default=None, pattern=r"^[ -~]{1,64}$")
    setup_error: str | None = None


def stage(plan: Plan, pod: PodFolders, store: Store, setting: Setting) -> Setting:
    assert plan.agent and plan.agent.harbor and plan.upstream, "a run is refused if it has no model"
    agent, home = plan.agent.harbor, pod.tools / "harbor"
    for source, target in (
        (Path(__file__).with_name("driver"), "driver"),
        (inside.__path__[0], "proctor/inside"),
    ):
        shutil.copytree(source, home / target, ignore=shutil.ignore_patterns("__pycache__"))
    (home / "__main__.py").write_text(_MAIN)
    Settings(
        name=agent.name,
        model=_model_name(agent.name, plan.upstream),
        kwargs=_DEFAULTS.get(agent.name, {})
        | agent.options
        | ({"version": agent.version} if agent.version else {}),
        task_options=setting.agent_options,
        env={variable.name: variable.value for variable in agent.env},
        setup_seconds=agent.setup_seconds,
        run_seconds=plan.timeout_seconds,
        offline=plan.task.solve.offline,
    ).write(home / "settings.json")
    driver = [str(paths.AGENT_RUNTIME / "bin/python"), "-I", "-B", "-u", "-X", "utf8", str(home)]
    overhead = plan.agent.overhead_seconds
    return replace(
        setting,
        command=replace(
            setting.command, argv=[*driver, "run"], switches_user=True, overhead_seconds=overhead
        ),
        check=Command([*driver, "check", *setting.check.argv], setting.command.env | setting.check.env),
    )


def describe(plan: Plan, pod: PodFolders) -> dict[str, Detail]:
    try:
        summary = _Summary.model_validate_json(read_file(pod.logs, SUMMARY_FILE, 1 << 16) or b"{}")
    except (LimitError, ValidationError):
        summary = _Summary()
    if summary.setup_error:
        raise ProctorError(
            Reason.AGENT_SETUP_FAILED, f"the agent was not set up: {summary.setup_error[-600:]}"
        )
    return {"agentVersion": summary.version} if summary.version else {}


def _model_name(agent: str, model: Upstream) -> str:
    if agent == "claude-code":  # with a base URL it would pass a prefix on
        return model.model
    return f"{'anthropic' if model.protocol is Protocol.ANTHROPIC else 'openai'}/{model.model}"
