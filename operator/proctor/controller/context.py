"""What the services share. It is wired once, at start-up."""

from dataclasses import dataclass

from proctor.controller.cluster.nodes import Nodes
from proctor.kube.catalogs import Catalogs
from proctor.kube.client import Client
from proctor.specs.operator_settings import OperatorSettings


@dataclass(frozen=True)
class Context:
    settings: OperatorSettings
    client: Client
    catalogs: Catalogs
    nodes: Nodes

    @classmethod
    def of(cls, settings: OperatorSettings, client: Client) -> "Context":
        return cls(settings, client, Catalogs(client), Nodes(client))
