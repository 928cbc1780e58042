"""How each kind of agent is started: a module per `AgentKind` that has a solve Job, loaded on use."""

from importlib import import_module
from typing import Protocol, cast

from proctor.api.agent import AgentKind
from proctor.api.plan import Plan
from proctor.api.report import Detail
from proctor.benchmarks.interface import PodFolders, Setting
from proctor.storage.store import Store


class Starter(Protocol):
    def stage(self, plan: Plan, pod: PodFolders, store: Store, setting: Setting) -> Setting:
        """Adds the agent's command to what the format has prepared."""

    def describe(self, plan: Plan, pod: PodFolders) -> dict[str, Detail]:
        """A few short facts for the TaskResult, from the untrusted logs of the agent that has ended."""


def starter(kind: AgentKind) -> Starter:
    return cast(Starter, import_module(f"{__name__}.{kind.name.lower()}"))
