"""Builds the shipped images and installs the chart with them."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import yaml

from hack.cluster import builder, images, mirror, registry, way_out
from hack.cluster.paths import ROOT
from hack.cluster.shell import run, step

NAME = "proctor"
NAMESPACE = "proctor-system"


@dataclass(frozen=True)
class ShippedImage:
    name: str
    dockerfile: str
    chart_value: str
    """The chart's value that holds this image's `repository` and `tag`."""

    def build(self, tree: Path = ROOT) -> str:
        return builder.build(self.name, tree, tree / self.dockerfile)


HARBOR_AGENTS = ShippedImage("proctor-harbor", "images/harbor/Dockerfile", "agentImages.harbor")
SHIPPED_IMAGES = [
    ShippedImage("proctor", "images/proctor/Dockerfile", "image"),
    ShippedImage("proctor-openevolve", "images/openevolve/Dockerfile", "agentImages.openEvolve"),
    HARBOR_AGENTS,
]


@dataclass(frozen=True)
class Build:
    """A source tree whose images are on the node."""

    tree: Path
    tags: dict[ShippedImage, str]
    """They change only with the images' content."""

    @property
    def images(self) -> dict[str, str]:
        """By name, as Pods refer to them."""
        return {image.name: f"{image.name}:{tag}" for image, tag in self.tags.items()}

    @property
    def _chart_options(self) -> list[str]:
        return [
            f"--set-string={image.chart_value}.repository={image.name},{image.chart_value}.tag={tag}"
            for image, tag in self.tags.items()
        ]

    @property
    def _local_values(self) -> dict[str, dict[str, object]]:
        """Only those that this tree's chart has, since an old release refuses the others."""
        out_of_reach = [name for name in mirror.MIRRORED if name not in way_out.hosts()]
        mirrors = {name: f"{registry.MAIN.host}/{name}" for name in out_of_reach}
        wanted: dict[str, dict[str, object]] = {
            "taskImages": {"repository": registry.TASK_REPOSITORY, "mirrors": mirrors},
            "network": way_out.chart_network(registry.authority()),
        }
        known = yaml.safe_load((self.tree / "charts/proctor/values.yaml").read_text())
        return {
            group: {name: value for name, value in values.items() if name in known[group]}
            for group, values in wanted.items()
            if group in known
        }

    def install(self, *options: str) -> None:
        """The CRDs are part of the chart, so they too become this tree's, even if they are older."""
        with step("Installing the chart"):
            _forget_interrupted_revisions()
            run(
                *("helm", "upgrade", "--install", NAME, self.tree / "charts/proctor"),
                *(f"--namespace={NAMESPACE}", "--create-namespace", "--wait", "--timeout=3m"),
                "--force-conflicts",  # Take back what was changed by hand.
                "--values=-",
                *self._chart_options,
                *options,
                stdin=yaml.safe_dump(self._local_values),
            )


def build_and_load(tree: Path = ROOT, shipped: Sequence[ShippedImage] = SHIPPED_IMAGES) -> Build:
    def load(image: ShippedImage) -> str:
        with step(f"Building and loading {image.name}"):
            image_id = image.build(tree)
            images.load(f"{image.name}:{image_id[:12]}", image_id)
        return image_id[:12]

    with ThreadPoolExecutor() as side_by_side:
        return Build(tree, dict(zip(shipped, side_by_side.map(load, shipped), strict=True)))


def _forget_interrupted_revisions() -> None:
    """Helm refuses to upgrade for as long as a revision that was cut short is on record."""
    selector = f"owner=helm,name={NAME},status in (pending-install,pending-upgrade)"
    run("kubectl", "delete", "secrets", f"--namespace={NAMESPACE}", f"--selector={selector}")
