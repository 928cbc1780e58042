"""What the services share. It is wired once, at start-up."""

from dataclasses import dataclass

from proctor.controller.cluster.catalogs import Catalogs
from proctor.controller.cluster.client import Client
from proctor.controller.cluster.nodes import Nodes
from proctor.controller.settings import Settings


@dataclass(frozen=True)
class Context:
    settings: Settings
    client: Client
    catalogs: Catalogs
    nodes: Nodes

    @classmethod
    def of(cls, settings: Settings, client: Client) -> "Context":
        return cls(settings, client, Catalogs(client), Nodes(client))
