"""`agent.openEvolve`: evolves the task's program with the OpenEvolve library."""

import shutil
from dataclasses import replace
from pathlib import Path

from proctor.agents.open_evolve.driver.settings import CHECKPOINT, Settings
from proctor.agents.open_evolve.parameters import model_settings
from proctor.agents.open_evolve.summary import FOLDER, summarize
from proctor.api.agent import OpenEvolveAgent
from proctor.api.plan import Plan
from proctor.api.report import Detail
from proctor.benchmarks.interface import PodFolders, Setting
from proctor.errors import ProctorError
from proctor.inside import paths
from proctor.reasons import Reason
from proctor.storage.layout import LOGS_FOLDER
from proctor.storage.store import Store

_MAIN = """\
from pathlib import Path

from driver.evolution import main

main(Path(__file__).with_name("settings.json"))
"""
_CHECKPOINTS_OFFERED = 3


def stage(plan: Plan, pod: PodFolders, store: Store, setting: Setting) -> Setting:
    agent = _agent(plan)
    if not agent.iterations:  # the library would read 0 as "no limit given"
        return setting
    if not (setting.program and plan.upstream):
        raise ProctorError(Reason.AGENT_UNFIT, "agent.openEvolve needs spec.model, and a task with a program")
    home = pod.tools / "openevolve"
    driver = Path(__file__).with_name("driver")
    shutil.copytree(driver, home / "driver", ignore=shutil.ignore_patterns("__pycache__"))
    (home / "__main__.py").write_text(_MAIN)
    Settings(
        iterations=agent.iterations,
        max_code_length=agent.max_code_length,
        program=setting.program.path,
        evaluate=setting.program.evaluate,
        evaluation_seconds=setting.program.timeout_seconds,
        model=model_settings(plan.upstream),
        checkpoints=_fetch_checkpoints(plan, store, home),
        output=str(paths.LOGS / FOLDER),
    ).write(home / "settings.json")
    argv = [str(paths.AGENT_RUNTIME / "bin/python"), "-I", "-u", "-X", "utf8", str(home)]
    return replace(setting, command=replace(setting.command, argv=argv))


def describe(plan: Plan, pod: PodFolders) -> dict[str, Detail]:
    return summarize(pod.logs) if _agent(plan).iterations else {"iterations": 0}


def _agent(plan: Plan) -> OpenEvolveAgent:
    assert plan.agent
    assert plan.agent.open_evolve
    return plan.agent.open_evolve


def _fetch_checkpoints(plan: Plan, store: Store, into: Path) -> list[str]:
    """The newest first. They are untrusted, so only the driver opens them."""
    stored = [f"{folder}/{LOGS_FOLDER}/{FOLDER}/{CHECKPOINT}" for folder in plan.interrupted]
    files = []
    for number, path in enumerate([path for path in stored if store.exists(path)][:_CHECKPOINTS_OFFERED]):
        files.append(into / f"checkpoint-{number}.zip")
        with store.open(path, "rb") as source, files[-1].open("wb") as target:
            shutil.copyfileobj(source, target)
    return [str(file) for file in files]
