"""Today's CRDs take the resources of earlier releases, and prune nothing from them."""

import pytest

from proctor.kube.client import BENCHMARKS, RESULTS, RUNS
from tests.support.stored import VERSIONS, stored_objects


def contains(stored, original):
    """Later defaults may add fields."""
    if isinstance(original, dict):
        return all(key in stored and contains(stored[key], value) for key, value in original.items())
    if isinstance(original, list):
        return len(stored) == len(original) and all(map(contains, stored, original))
    return stored == original


@pytest.mark.parametrize("version", VERSIONS, ids=lambda path: path.name)
def test_stored_resources_are_accepted_whole(site, operator, version):
    operator.kill()  # it would start these runs, and write their status
    try:
        for kind in (BENCHMARKS, RUNS, RESULTS):
            for original in stored_objects(version, kind.name):
                name = original["metadata"]["name"]
                stored = site.create(kind, original | {"metadata": {"name": name}})
                if "status" in original:
                    stored = site.patch(kind, name, {"status": original["status"]}, "status")
                assert contains(stored, original | {"metadata": {}})
                site.delete(kind, name)
    finally:
        operator.start()
