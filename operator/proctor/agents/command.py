"""`agent.command`: the user's own program."""

from dataclasses import replace

from proctor.api.plan import Plan
from proctor.api.report import Detail
from proctor.benchmarks.interface import PodFolders, Setting
from proctor.inside import paths
from proctor.storage.store import Store

_MAX_VARIABLE_BYTES = 120_000  # Linux refuses to start a program with a variable over 128 KiB


def stage(plan: Plan, pod: PodFolders, store: Store, setting: Setting) -> Setting:
    assert plan.agent and plan.agent.command
    env = setting.command.env | {
        "PROCTOR_TASK_ID": plan.task.id,
        "PROCTOR_ATTEMPT": str(plan.attempt),
        "PROCTOR_INSTRUCTION_FILE": str(paths.INSTRUCTION),
        "PROCTOR_OUTPUT_DIR": plan.task.submission_path,
    }
    instruction = (pod.tools / paths.INSTRUCTION.name).read_bytes()
    if len(instruction) <= _MAX_VARIABLE_BYTES and b"\0" not in instruction:
        env["PROCTOR_INSTRUCTION"] = instruction.decode(errors="replace")
    env |= {variable.name: variable.value for variable in plan.agent.command.env}
    return replace(setting, command=replace(setting.command, argv=plan.agent.command.argv, env=env))


def describe(plan: Plan, pod: PodFolders) -> dict[str, Detail]:
    return {}
