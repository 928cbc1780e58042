"""The objects under a prefix."""

from pathlib import Path

from proctor.api.locations import S3
from proctor.errors import ProctorError
from proctor.reasons import Reason
from proctor.sources import Fetched
from proctor.storage.store import Store


def download(source: S3, into: Path, secrets: Path) -> Fetched:
    folder = into / Path(source.bucket, source.prefix).name
    try:
        Store.in_bucket(source, secrets).download("", folder)
    except ProctorError as error:
        raise ProctorError(Reason.SOURCE_UNAVAILABLE, error.message) from error
    if not folder.exists():
        place = f"s3://{Path(source.bucket, source.prefix)}/"
        raise ProctorError(
            Reason.SOURCE_NOT_FOUND, f"{place} holds no files; check the bucket and the prefix"
        )
    return Fetched(folder)
