"""Opening an archive that the index has put in the storage."""

import tempfile
from pathlib import Path

from proctor.sealing import fcref
from proctor.storage.layout import Area, blob_path
from proctor.storage.store import Store


def unseal_stored(part: fcref.Part, digest: str, into: Path, store: Store, password: str | None) -> None:
    """Puts the files of the sealed folder directly in `into`."""
    area = Area.VERIFIERS if part is fcref.TESTS else Area.SOLUTIONS
    into.mkdir(exist_ok=True)
    with (
        store.open_checked(blob_path(area, digest), digest) as archive,
        tempfile.TemporaryDirectory(dir=into) as unsealed,
    ):
        fcref.unseal(archive, Path(unsealed), password or fcref.PUBLISHED_PASSWORD)
        Path(unsealed, part.script).chmod(0o755)
        for path in Path(unsealed, part.folder).iterdir():
            path.rename(into / path.name)
