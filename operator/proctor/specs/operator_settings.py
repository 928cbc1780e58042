"""The operator's settings, as the chart renders them. Their defaults are the chart's values."""

from proctor.api.agent import AgentKind
from proctor.api.base import Json, Model
from proctor.api.controls import NamedObject

SETTINGS_VARIABLE = "PROCTOR_SETTINGS"


class GpuConventions(Model):
    """How this cluster names, marks and hands out its GPUs."""

    resource_name: str
    tolerations: list[Json]
    runtime_class_name: str
    product_label: str
    memory_label: str  # empty where nodes have none
    whole_device: list[Json]  # node requirements that shared devices fail


class OperatorSettings(Model):
    step_image: str
    agent_images: dict[AgentKind, str]
    image_pull_secrets: list[Json]
    namespace: str  # empty: all of them
    port: int
    max_task_series: int
    gpu: GpuConventions

    @property
    def pull_secrets(self) -> list[NamedObject]:
        return [NamedObject(**secret) for secret in self.image_pull_secrets]
