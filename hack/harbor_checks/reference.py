"""A Harbor environment on buildah, so that Harbor's own trials run where there is no Docker engine.

It runs on Harbor's Python, and shares no code with Proctor's steps.
"""

import shutil
import tempfile
from pathlib import Path

from harbor.environments.base import BaseEnvironment, ExecResult
from harbor.environments.capabilities import EnvironmentCapabilities

from hack.cluster import builder

_EXCHANGE = "/harbor-exchange"


class Buildah(BaseEnvironment):  # type: ignore[misc]
    @staticmethod
    def type() -> str:
        return "buildah"

    @property
    def capabilities(self) -> EnvironmentCapabilities:
        return EnvironmentCapabilities(mounted=True, disable_internet=True)  # the caller unshares the network

    def _validate_definition(self) -> None:
        """The build does it."""

    async def start(self, force_build: bool) -> None:
        image = builder.build("harbor-reference", self.environment_dir)
        self._container = builder.buildah(
            "from", "--pull=never", builder.signature_policy(), *builder._current_limits(), image
        ).strip()
        self._exchange = Path(tempfile.mkdtemp())

    async def stop(self, delete: bool) -> None:
        if self._exchange.exists():
            builder.buildah("rm", self._container)
            shutil.rmtree(self._exchange)

    async def exec(
        self,
        command: str,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        timeout_sec: int | None = None,
        user: str | int | None = None,
    ) -> ExecResult:
        options = [f"--volume={mount['source']}:{mount['target']}" for mount in self._mounts]
        options += [f"--env={name}={value}" for name, value in (self._merge_env(env) or {}).items()]
        choices = {"workingdir": cwd or self.task_env_config.workdir, "user": self._resolve_user(user)}
        options += [f"--{name}={value}" for name, value in choices.items() if value is not None]
        printed = builder.buildah(
            *(
                "run",
                "--isolation=chroot",
                f"--volume={self._exchange}:{_EXCHANGE}",
                *options,
                self._container,
            ),
            *("--", "bash", "-c", 'bash -c "$0" 2>&1; printf "\\n%d" $?', command),
        )
        output, _, status = printed.rpartition("\n")
        return ExecResult(stdout=output, return_code=int(status))

    async def upload_file(self, source_path: Path | str, target_path: str) -> None:
        builder.buildah("copy", self._container, str(source_path), target_path)

    async def upload_dir(self, source_dir: Path | str, target_dir: str) -> None:
        await self.upload_file(source_dir, target_dir)

    async def download_file(self, source_path: str, target_path: Path | str) -> None:
        shutil.copy(await self._take_out(source_path), target_path)

    async def download_dir(self, source_dir: str, target_dir: Path | str) -> None:
        shutil.copytree(await self._take_out(source_dir), target_dir, dirs_exist_ok=True)

    async def _take_out(self, path: str) -> Path:
        command = f'rm -rf {_EXCHANGE}/item && cp -r "$SOURCE" {_EXCHANGE}/item'
        if (await self.exec(command, env={"SOURCE": path}, user="root")).return_code:
            raise FileNotFoundError(path)
        return self._exchange / "item"
