"""The gateway's account of one phase, kept where the task cannot write."""

from typing import Literal

from proctor.api.base import Model
from proctor.api.report import Usage


class Outage(Model):
    """The endpoint is unusable, and the gateway's own probe says so."""

    cause: Literal["KeyRejected", "Unavailable"]
    message: str  # the provider's own words, with secrets masked


class Ledger(Model):
    usage: Usage = Usage()
    budget_spent: bool = False
    outage: Outage | None = None
