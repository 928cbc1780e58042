"""The agent's part of a Harbor trial: set it up, run it, and have it write its trajectory."""

import asyncio
import json
import signal
import traceback
from typing import Any

from harbor.agents.factory import AgentFactory
from harbor.models.agent.context import AgentContext
from harbor.models.agent.name import AgentName
from harbor.models.task.config import MCPServerConfig

from proctor.inside import paths
from proctor.inside.launch import TIMED_OUT_STATUS

from .environment import ThisContainer
from .settings import SUMMARY_FILE, HarborSettings


def create_agent(settings: HarborSettings) -> Any:
    options = settings.task_options | settings.kwargs
    options["mcp_servers"] = [MCPServerConfig.model_validate(each) for each in options.get("mcp_servers", ())]
    return AgentFactory.create_agent_from_name(
        AgentName(settings.name), paths.LOGS / "agent", settings.model, extra_env=settings.env, **options
    )


class Trial:
    def __init__(self, settings: HarborSettings, task_env: dict[str, str]) -> None:
        self._settings = settings
        self._agent = create_agent(settings)
        self._container = ThisContainer(task_env)
        self._context = AgentContext()

    async def run(self) -> int:
        with self._container.scoped_exec_env(self._agent.extra_env):
            if error := await self._set_up():
                print(error)
                self._summarize(setup_error=error)
                return 1
            self._summarize()
            status = await self._work()
        if self._context.is_empty():
            try:
                self._agent.populate_context_post_run(self._context)
            except Exception:  # the work stands without its trajectory
                traceback.print_exc()
        self._summarize(**self._context.model_dump(mode="json", include={"cost_usd"}))
        return status

    async def _set_up(self) -> str | None:
        print(f"Setting up {self._settings.name}")
        try:
            await asyncio.wait_for(
                self._agent.setup(environment=self._container), self._settings.setup_seconds
            )
        except TimeoutError:
            return f"it took over {self._settings.setup_seconds} s; see spec.agent.harbor.setupSeconds"
        except Exception as error:
            return f"{type(error).__name__}: {error}"
        return None

    async def _work(self) -> int:
        print(f"Running {self._settings.name} {self._agent.version()}; its logs are in {paths.LOGS}/agent")
        instruction = paths.INSTRUCTION.read_text()
        work = asyncio.create_task(
            self._agent.run(instruction=instruction, environment=self._container, context=self._context)
        )
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, work.cancel)
        try:
            await asyncio.wait_for(work, self._settings.run_seconds)
        except asyncio.CancelledError:
            return 128 + signal.SIGTERM
        except Exception:
            if work.cancelled():
                return TIMED_OUT_STATUS
            traceback.print_exc()
            return 1
        return 0

    def _summarize(self, **facts: object) -> None:
        (paths.LOGS / SUMMARY_FILE).write_text(json.dumps({"version": self._agent.version(), **facts}))
