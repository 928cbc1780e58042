"""`proctor validate`."""

from pathlib import Path
from typing import Annotated

import typer

from proctor.cli.output.text import counted, one_line
from proctor.errors import UserError


def validate(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="Manifests, or - for standard input.")
    ],
) -> None:
    """Check Benchmarks and EvaluationRuns, with no cluster. Exits with 1 if any would be refused."""
    valid = [_validate(file) for file in files]  # every file is reported
    raise typer.Exit(0 if all(valid) else 1)


def _validate(file: Path) -> bool:
    from proctor.cli.manifests import resources
    from proctor.cli.manifests.reading import read_objects

    try:
        documents = read_objects(file)
    except UserError as error:
        print(one_line(error.message))
        return False
    ours, valid = [document for document in documents if resources.is_ours(document)], bool(documents)
    for document in ours:
        found = resources.check(document)
        valid = valid and not found
        for verdict in [*map(str, found)] or ["valid"]:
            print(one_line(f"{file}: {resources.label(document)}: {verdict}"))
    if others := len(documents) - len(ours):
        print(one_line(f"{file}: {counted(others, 'other object')} not checked"))
    if not documents:
        print(one_line(f"{file} is empty"))
    return valid
