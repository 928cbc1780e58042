"""The variables that a command gets: the image's, without what Kubernetes adds, and then its own."""

import os
import re
from collections.abc import Mapping

from proctor.inside import paths
from proctor.inside.hardware import GKE_DRIVER

_ADDED = re.compile(rf"KUBERNETES_(SERVICE_|PORT).*|{paths.IMAGE_CONFIG_VARIABLE}")
_REFERENCE = re.compile("\0\\{(\\w+)(:[-+])?([^\0]*)\0\\}")


def reference(name: str, operator: str = "", other: str = "") -> str:
    """Stands for ${name}, ${name:-other} or ${name:+other} until the image is at hand. No value has a NUL."""
    return f"\0{{{name}{operator}{other}\0}}"


def resolved(value: str, image: Mapping[str, str]) -> str:
    def choose(match: re.Match[str]) -> str:
        name, operator, other = match.groups()
        own = image.get(name, "")
        return other if own and operator == ":+" else own or (other if operator == ":-" else "")

    count = 1
    while count:  # the innermost first
        value, count = _REFERENCE.subn(choose, value)
    return value


def environment(own: Mapping[str, str], home: str) -> dict[str, str]:
    image = {name: value for name, value in os.environ.items() if not _ADDED.fullmatch(name)} | {"HOME": home}
    if os.path.isdir(f"{GKE_DRIVER}/lib64"):  # noqa: PTH112
        for name, folder in (("PATH", "bin"), ("LD_LIBRARY_PATH", "lib64")):
            image[name] = ":".join(filter(None, [image.get(name), f"{GKE_DRIVER}/{folder}"]))
    return image | {name: resolved(value, image) for name, value in own.items()}


def image_home() -> str | None:
    """HOME, if the image sets it. A runtime that has to supply one adds it after the kubelet's variables."""
    first = next((name for name in os.environ if name == "HOME" or name.startswith("KUBERNETES_")), None)
    return os.environ["HOME"] if first == "HOME" else None
