"""`proctor unseal`."""

from pathlib import Path
from typing import Annotated

import typer

from proctor.errors import ProctorError


def unseal(
    archive: Annotated[Path, typer.Argument(metavar="ARCHIVE", help="A verifier.fcref file.")],
    into: Annotated[Path, typer.Option(metavar="DIR", help="Where tests/ and CANARY.txt are made.")],
    force: Annotated[bool, typer.Option("--force", help="Replace them if they are there.")] = False,
) -> None:
    """Open a sealed verifier.

    The password is FRONTIER_REFERENCE_PASSWORD, or else the published one.
    """
    from proctor.reasons import Reason
    from proctor.sealing import fcref
    from proctor.storage.atomic import adding_to

    with archive.open("rb") as sealed, adding_to(into, force) as folder:
        try:
            fcref.unseal(sealed, folder, fcref.configured_password())
        except ProctorError as error:
            cure = f"; check {fcref.PASSWORD_VARIABLE}" if error.reason == Reason.WRONG_PASSWORD else ""
            raise ProctorError(error.reason, f"{archive}: {error}{cure}") from error
    print(f"Unsealed {archive} into {into}")
