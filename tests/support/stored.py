"""What released versions have stored. See tests/data/stored/README.md."""

from pathlib import Path

import yaml

VERSIONS = sorted(path for path in (Path(__file__).parents[1] / "data/stored").iterdir() if path.is_dir())


def stored_objects(version, kind):
    return [
        item
        for item in yaml.safe_load((version / "objects.yaml").read_text())["items"]
        if item["kind"] == kind
    ]
