"""Keeps an evolution's progress on disk, so that the driver may be killed at any instant."""

import json
import shutil
import tempfile
import zipfile
from pathlib import Path
from typing import Any

from openevolve.database import Program, ProgramDatabase

from .settings import CHECKPOINT, HISTORY, EvolutionSettings

Entry = dict[str, Any]


class Journal:
    def __init__(self, settings: EvolutionSettings, database: ProgramDatabase, history: list[Entry]) -> None:
        self._settings = settings
        self._database = database
        self._output = Path(settings.output)
        self._history = history
        self._resumed = bool(history)

    @property
    def done(self) -> int:
        """Iterations used up; -1 before the initial program is scored."""
        return len(self._history) - 1

    def record(self, program: Program | None, error: str = "", answered: bool = True) -> None:
        best_score = self._best().metrics["combined_score"]
        entry: Entry = {"iteration": self.done + 1, "answered": answered, "bestScore": best_score}
        if program:
            entry |= {"score": program.metrics["combined_score"], "id": program.id}
            entry |= {"parentId": program.parent_id, "metrics": program.metrics}
        entry |= {
            name: value for name, value in (("error", error[:1000]), ("resumed", self._resumed)) if value
        }
        self._resumed = False
        self._history.append(entry)
        # Unanswered iterations at the end are what an outage costs, so the next try gets them back.
        self.save(checkpoint=answered)
        outcome = f"score {entry['score']}" if program else "no program"
        outcome += f" ({' '.join(error[:200].split())})" * bool(error)
        print(f"iteration {self.done}/{self._settings.iterations}: {outcome}, best {best_score}")

    def save(self, checkpoint: bool = True) -> None:
        best, submission = self._best(), Path(self._settings.program)
        if best.parent_id:  # otherwise the shipped file stays, byte for byte
            _replace(submission, best.code)
        _replace(self._output / f"best_program{submission.suffix}", best.code)
        facts: Entry = {"id": best.id, "parentId": best.parent_id, "generation": best.generation}
        facts |= {"iteration": best.iteration_found, "metrics": best.metrics}
        _replace(self._output / "best_program_info.json", json.dumps(facts, indent=2))
        history = "".join(json.dumps(entry) + "\n" for entry in self._history)
        if checkpoint:
            self._checkpoint(history)
        _replace(self._output / HISTORY, history)

    def _checkpoint(self, history: str) -> None:
        """The library's checkpoint is a folder that it fills bit by bit. One file can be swapped whole."""
        with tempfile.TemporaryDirectory() as folder:
            self._database.save(folder, self.done)
            Path(folder, HISTORY).write_text(history)
            archive = shutil.make_archive(str(self._output / "partial"), "zip", folder)
        Path(archive).replace(self._output / CHECKPOINT)

    def _best(self) -> Program:
        best = self._database.get_best_program()
        assert best
        return best


def restore(checkpoints: list[str], scratch: Path) -> tuple[Path | None, list[Entry]]:
    """Unpacks the first checkpoint that is whole, and returns its folder and its history."""
    for checkpoint in checkpoints:
        folder = Path(tempfile.mkdtemp(dir=scratch))
        try:
            with zipfile.ZipFile(checkpoint) as archive:
                archive.extractall(folder)
            history = [json.loads(line) for line in (folder / HISTORY).read_bytes().splitlines()]
            metadata = json.loads((folder / "metadata.json").read_bytes())
            Program.from_dict(
                json.loads((folder / f"programs/{metadata['best_program_id']}.json").read_bytes())
            )
            if metadata["last_iteration"] == len(history) - 1:
                return folder, history
        except Exception as error:  # a candidate may have put anything there
            print(f"A checkpoint is passed over: {error!r}")
    return None, []


def _replace(path: Path, text: str) -> None:
    partial = path.with_name(f".{path.name}.partial")
    partial.write_text(text)
    partial.replace(path)
