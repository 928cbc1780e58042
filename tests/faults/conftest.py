import pytest

from hack.testbed.cluster_site import new_site
from hack.testbed.kube import resource
from tests.support.harbor_tasks import REWARD, write_task

SEPARATE = '[verifier]\nenvironment_mode = "separate"'
HAS_ANSWER = f"[ -e /logs/artifacts/answer ]; echo $((!$?)) > {REWARD}"


@pytest.fixture
def site():
    """With a Benchmark `tasks` of two tasks, `separate` and `shared`."""
    with new_site() as site:
        write_task(site.folder / "tasks/separate", SEPARATE, HAS_ANSWER)
        write_task(site.folder / "tasks/shared", "", HAS_ANSWER)
        spec = {"format": "Harbor", "source": site.volume("tasks"), "storage": site.volume("storage")}
        site.tasks = resource("Benchmark", "tasks", spec | {"images": {"default": "python:3.12-slim"}})
        yield site
