"""Builds the shipped images and installs the chart with them."""

from dataclasses import dataclass

from hack.cluster import builder, images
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

    def build(self) -> str:
        return builder.build(self.name, ROOT, ROOT / self.dockerfile)


SHIPPED_IMAGES = [
    ShippedImage("proctor", "images/proctor/Dockerfile", "image"),
    ShippedImage("proctor-openevolve", "images/openevolve/Dockerfile", "agentImages.openEvolve"),
    ShippedImage("proctor-harbor", "images/harbor/Dockerfile", "agentImages.harbor"),
]


def build_and_load_images() -> dict[str, str]:
    """Returns the chart values that select the images. Their tags change only with their content."""
    values: dict[str, str] = {}
    for image in SHIPPED_IMAGES:
        with step(f"Building and loading {image.name}"):
            image_id = image.build()
            tag = image_id[:12]
            images.load(f"{image.name}:{tag}", image_id)
        values |= {f"{image.chart_value}.repository": image.name, f"{image.chart_value}.tag": tag}
    return values


def install_chart(values: dict[str, str]) -> None:
    with step("Installing the chart"):
        _forget_interrupted_revisions()
        run(
            *("helm", "upgrade", "--install", NAME, ROOT / "charts/proctor"),
            *(f"--namespace={NAMESPACE}", "--create-namespace", "--wait", "--timeout=3m"),
            "--force-conflicts",  # Take back what was changed by hand.
            *(f"--set-string={name}={value}" for name, value in values.items()),
        )


def _forget_interrupted_revisions() -> None:
    """Helm refuses to upgrade for as long as a revision that was cut short is on record."""
    selector = f"owner=helm,name={NAME},status in (pending-install,pending-upgrade)"
    run("kubectl", "delete", "secrets", f"--namespace={NAMESPACE}", f"--selector={selector}")
