"""How each task's program evolved."""

from pathlib import Path

from proctor.agents.open_evolve import summary
from proctor.agents.open_evolve.driver import settings
from proctor.api.report import Stage
from proctor.api.result import ResultSpec
from proctor.cli.record.record import Record
from proctor.cli.record.trials import last_try
from proctor.storage.layout import LOGS_FOLDER

HISTORY = f"{summary.FOLDER}/{settings.HISTORY}"

Curves = dict[tuple[str, int], list[summary.Iteration]]  # by task and attempt


def evolved(record: Record) -> list[ResultSpec]:
    return [result for result in record.results if "iterations" in result.details]


def stored_histories(places: list[tuple[ResultSpec, Path]]) -> dict[str, Path]:
    solves = ((last_try(result, Stage.SOLVE), place) for result, place in places)
    return {
        f"{past.files}/{LOGS_FOLDER}/{HISTORY}": place / HISTORY
        for past, place in solves
        if past and past.files
    }


def read_curves(places: list[tuple[ResultSpec, Path]]) -> Curves:
    """Each place is a trial, or another folder that has an agent's logs in agent/."""
    curves = {(result.task, result.attempt): summary.history(place) for result, place in places}
    return {key: curves[key] for key in sorted(curves) if curves[key]}
