"""npm through a run's proxy. It is here since its image takes minutes to build."""

import json
import tarfile

from hack.cluster import images
from hack.testbed.cluster_site import new_site
from hack.testbed.kube import resource
from hack.testbed.suites import write_files
from tests.support import tls
from tests.support.harbor_tasks import REWARD, write_task
from tests.support.internet import Website

DOCKERFILE = "FROM python:3.12-slim\nRUN apt-get update && apt-get install -y --no-install-recommends npm\n"


def test_npm_uses_the_proxy_with_no_setting(tmp_path):
    (tmp_path / "Dockerfile").write_text(DOCKERFILE)
    images.build_and_load("proctor-test-npm", tmp_path)
    registry = Website(tmp_path)
    url, authority = f"https://npm.public.test:{registry.port}", tls.secure(registry, "npm.public.test")
    package = {"name": "hello", "version": "1.0.0", "dist": {"tarball": f"{url}/hello.tgz"}}
    listing = {"name": "hello", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": package}}
    files = {"package.json": json.dumps(package), "index.js": "console.log(1)"}
    write_files(tmp_path / "package", files)
    write_files(tmp_path, {"hello": json.dumps(listing)})
    with tarfile.open(tmp_path / "hello.tgz", "w:gz") as archive:
        archive.add(tmp_path / "package", "package")

    with registry, new_site() as site:
        allowlist = 'network_mode = "allowlist"\nallowed_hosts = ["npm.public.test"]'
        write_task(site.folder / "tasks/t", "", f"node /tmp/node_modules/hello > {REWARD}", allowlist)
        spec = {"format": "Harbor", "source": site.volume("tasks"), "storage": site.volume("storage")}
        site.apply(resource("Benchmark", "tasks", spec | {"images": {"default": "proctor-test-npm"}}))
        script = f"cd /tmp; echo '{authority}' > ca.pem; npm install --cafile ca.pem --registry {url} hello"
        site.start_run("run", "tasks", agent={"command": {"argv": ["sh", "-c", script]}})
        status = site.await_end("run")
        assert (status["metrics"]["score"], status["networkEnforced"]) == (1, True), site.results("run")
