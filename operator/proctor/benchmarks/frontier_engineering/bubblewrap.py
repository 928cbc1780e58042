"""Finds evaluators that run the program under bubblewrap, as upstream's do since 2026-09-16."""

import re
from collections.abc import Collection, Iterable
from pathlib import PurePosixPath

from proctor.storage.untrusted import Entry

CURE = (
    "its evaluator needs bubblewrap, and an ordinary Pod may not create the user namespace for that; use"
    " revision ca18766, or set the Benchmark's pod.runtimeClassName to a sandbox that allows it, such as"
    " gVisor or Kata, and add bubblewrap to the image"
)
# Its name as a program: alone in quotes, or followed by an option.
_CALL = re.compile(rb"""["'](?:[/\w]*/)?bwrap["']|^[^#\n]*\bbwrap[\s\\]+--""", re.MULTILINE)
_SCRIPTS = (".py", ".sh")
_MAX_BYTES = 1 << 20


def helpers_using_it(shared: Iterable[Entry], task_folders: Collection[str]) -> set[str]:
    """The names of such scripts that lie beside the tasks, for several of them to use."""
    within_tasks = tuple(f"benchmarks/{folder}/" for folder in task_folders)
    beside = (e for e in shared if e.name.startswith("benchmarks/") and not e.name.startswith(within_tasks))
    scripts, found = {PurePosixPath(e.name).stem: _script(e) for e in beside}, set[str]()
    while more := {name for name, text in scripts.items() if name not in found and _uses_it(text, found)}:
        found |= more
    return found


def is_needed(files: Iterable[Entry], helpers: Collection[str]) -> bool:
    return any(_uses_it(_script(entry), helpers) for entry in files)


def _uses_it(script: bytes, helpers: Collection[str]) -> bool:
    names = (re.escape(name.encode(errors="replace")) for name in helpers)
    uses = (rb"^\s*(from|import)\s.*\b%s\b|\b%s\.(py|sh)\b" % (name, name) for name in names)
    return bool(_CALL.search(script)) or any(re.search(each, script, re.MULTILINE) for each in uses)


def _script(entry: Entry) -> bytes:
    is_script = entry.name.endswith((*_SCRIPTS, "/eval_command.txt")) and entry.size < _MAX_BYTES
    return entry.path.read_bytes() if entry.is_file and is_script else b""
