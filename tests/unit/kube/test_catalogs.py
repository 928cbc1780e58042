import base64
import random

from hack.testbed.catalogs import catalog
from proctor.api.packed_catalog import PackedCatalog
from proctor.kube.catalogs import shards


def test_a_large_catalog_survives_a_noisy_log_and_its_shards_and_a_cut_one_is_noticed():
    original = catalog(3, details={"ballast": random.Random(1).randbytes(700_000).hex()})
    packed = PackedCatalog.of(original)
    lines = ["a warning", *packed.log_lines(), "Indexed: 3 tasks"]
    assert PackedCatalog.from_log("\n".join(lines)).unpack() == original
    assert not PackedCatalog.from_log("\n".join(lines[2:])).matches(packed.digest)
    assert not PackedCatalog.from_log("\n".join(lines[:-2])).matches(packed.digest)

    parts = [base64.b64decode(*shard["binaryData"].values()) for shard in shards("evals", packed)]
    assert (len(parts), PackedCatalog(b"".join(parts)).matches(packed.digest)) == (2, True)
