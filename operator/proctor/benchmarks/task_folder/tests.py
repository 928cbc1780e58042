"""A task's tests: how they are started and spoken of."""

from proctor.inside.launch import Ending, script_argv

FOLDER = "/tests"
ARGV = script_argv(f"{FOLDER}/test.sh")


def tell(ending: Ending, limit_seconds: int) -> str:
    return {
        "Exited": f"test.sh exited with status {ending.exit_code}",
        "TimedOut": f"test.sh reached its limit of {limit_seconds} s",
        "Killed": "test.sh was killed, as a rule for lack of memory",
    }.get(ending.cause, "test.sh was stopped")
