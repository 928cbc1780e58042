"""What the index notes in the catalog for this format's other modules."""

from proctor.api.base import Model


class TaskDetails(Model):
    agent_user: str | None = None
    verifier_user: str | None = None
    workdir: str | None = None
    env: dict[str, str] = {}
    verifier_env: dict[str, str] = {}  # with its templates unfilled
    needs_orca: bool = False


class SuiteDetails(Model):
    release: bool = False  # its registry is that of the 97-task release
