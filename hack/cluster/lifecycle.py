"""Brings the whole local cluster up, or up to date, and takes it down."""

from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor

import yaml

from hack.cluster import (
    builder,
    data,
    images,
    layout,
    mirror,
    node,
    packages,
    registry,
    release,
    requirements,
    stand_ins,
    tools,
    volumes,
    way_out,
    worker,
)
from hack.cluster.cache import locked
from hack.cluster.paths import LOCAL
from hack.cluster.release import ShippedImage
from hack.cluster.shell import run, step

_LOCK = LOCAL / "cluster.lock"


def up(
    optional: Collection[ShippedImage] = (), hosts: Collection[str] = (), newest: bool | None = None
) -> None:
    """An optional image is built only if it has been built before, so that no cluster loses it.

    The cluster then reaches `hosts`, and no others. It keeps its containerd unless `newest` is given,
    and a change of that starts it afresh.
    """
    requirements.check()
    if newest is None:
        newest = node.has_newest()
    with locked(_LOCK), ThreadPoolExecutor() as background:
        tools.install_missing_apt_packages(packages.APT_INSTALLED)
        debian = background.submit(stand_ins.fetch_debian)
        tools.install()
        node_started = background.submit(_start_node, newest)
        debian.result()
        python = stand_ins.build_python()
        node_started.result()
        way_out.lead_to(hosts)
        python_loaded = background.submit(_provide, stand_ins.PYTHON, python)
        wanted = [
            image for image in release.SHIPPED_IMAGES if image not in optional or builder.has(image.name)
        ]
        build = release.build_and_load(shipped=wanted)
        python_loaded.result()
        build.install()


def prebuild() -> None:
    """The slow part of a first `up`, which needs no node. An `up` or `down` meanwhile waits for it."""
    requirements.check()
    with locked(_LOCK):
        tools.install()
        layout.export(stand_ins.build_python())
        layout.export(stand_ins.build_busybox())
        for image in release.SHIPPED_IMAGES:
            with step(f"Building {image.name}"):
                layout.export(image.build())


def down() -> None:
    with locked(_LOCK):
        node.stop()


def _provide(name: str, image_id: str) -> None:
    images.load(name, image_id)
    mirror.put(name, image_id)


def _start_node(newest: bool) -> None:
    with step("Starting the node"):
        node.ensure_running(newest)
        busybox = stand_ins.build_busybox()
        images.load(worker.SANDBOX_IMAGE, busybox)
        registry.MAIN.start()
        _provide(stand_ins.BUSYBOX, busybox)
        data.prepare()
        manifests = [*data.claim_manifests("default"), registry.MAIN.secret_manifest()]
        run("kubectl", "apply", "--filename=-", stdin=yaml.safe_dump_all(manifests))
        volumes.restock()
        conditions = ["--for=create", "--for=condition=Ready", "--timeout=2m"]
        run("kubectl", "wait", f"node/{worker.NODE_NAME}", *conditions)
