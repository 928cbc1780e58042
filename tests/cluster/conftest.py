"""The cluster tier: the real kubelet, the shipped images and the installed chart. See `make test-cluster`."""

import pytest

from hack.testbed.cluster_site import new_site


def _site():
    with new_site() as new:
        yield new


site = pytest.fixture(_site, name="site")
module_site = pytest.fixture(_site, name="module_site", scope="module")
