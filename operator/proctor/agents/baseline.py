"""`agent.baseline`: no work at all, or the task's reference solution."""

from dataclasses import replace

from proctor.api.plan import Plan
from proctor.api.report import Detail
from proctor.benchmarks.interface import PodFolders, Setting
from proctor.inside import paths
from proctor.inside.launch import Placement, script_argv
from proctor.storage.layout import Area
from proctor.storage.store import Store


def stage(plan: Plan, pod: PodFolders, store: Store, setting: Setting) -> Setting:
    assert plan.agent
    if plan.agent.baseline == "Untouched":
        return setting
    assert plan.task.solution, "a run is refused if it lacks one"
    store.get_tree(Area.SOLUTIONS, plan.task.solution, pod.tools / "solution")
    (pod.tools / "solution/solve.sh").chmod(0o755)
    return replace(
        setting,
        command=replace(setting.command, argv=script_argv("/solution/solve.sh")),
        placements=[*setting.placements, Placement(f"{paths.TOOLS}/solution", "/solution")],
    )


def describe(plan: Plan, pod: PodFolders) -> dict[str, Detail]:
    return {}
