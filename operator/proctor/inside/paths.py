"""The files through which the containers of a task Pod work together, and the order in which they do.

A Pod runs a list of phases, each an agent's or a verifier's turn. A volume has one path in every container.

1. `stage` prepares every phase. It releases the first, and keeps the others in PRIVATE.
2. `preflight` tries the image, and writes ACCOUNT and IMAGE_ACCOUNT.
3. The supervisor waits for COLLECTING and, if the phase has an upstream, for its LEDGER. Then it runs the
   phase's LAUNCH until the command exits, its time is up, or the gateway writes STOP.
4. If another phase follows:
   a. The supervisor writes `phase_ending`. A task's root can do so early.
   b. The gateway, if there is one, settles the ledger, writes CLOSED, and serves only the next upstream.
   c. `collect` sees the last of these two. It sets the submission aside or grades the verifier's turn, and
      only then makes the next `phase_folder`. That is empty if this phase failed or met an outage.
   d. The supervisor goes back to 3.
5. The supervisor ends every process, writes ENDING and exits.
6. The kubelet sends SIGTERM to the gateway and then to `collect`, which stores the files and reports.

So tests are out of an agent's reach until it has lost the model. See docs/task-pod.md.
"""

from pathlib import Path

TOOLS = Path("/proctor")  # written by `stage` and `collect`; read-only in the task's image
TOOLBOX = TOOLS / "toolbox"
INSTRUCTION = TOOLS / "instruction.md"
COLLECTING = TOOLS / "collecting"  # `collect` is ready for its signal
AGENT_RUNTIME = Path("/proctor-agent")  # the agent's own program, if an image brings one; read-only
PREFLIGHT = Path("/proctor-preflight")  # written by `preflight`; read-only afterwards
ACCOUNT = PREFLIGHT / "account.json"  # whom the first phase runs as
IMAGE_ACCOUNT = PREFLIGHT / "image-account.json"
GATEWAY_STATE = Path("/proctor-gateway")  # written by `gateway`; read-only elsewhere
SIGNALS = Path("/proctor-signals")  # writable by the task's root; only in a Pod with several phases

LOGS = Path("/logs")  # writable by the task, and stored
AGENT_OUTPUT = LOGS / "agent/output.txt"
VERIFIER_OUTPUT = LOGS / "verifier/test-stdout.txt"
ENDING = LOGS / "ending.json"

# These are never in the task container. It sees the first two where its Task says.
SUBMISSION = Path("/pod/submission")
FILES = Path("/pod/files")
PRIVATE = Path("/pod/private")
SECRETS = Path("/secrets")  # <Secret name>/<key>
STORAGE = Path("/storage")
SOURCES = Path("/sources")

TERMINATION_LOG = Path("/dev/termination-log")

LAUNCH, PHASE_FILES = "launch.json", "files"  # in a `phase_folder`
LEDGER, STOP, CLOSED = "ledger.json", "stop", "closed"  # in a `gateway_folder`


def phase_folder(number: int) -> Path:
    return TOOLS / f"phase-{number}"


def gateway_folder(number: int) -> Path:
    return GATEWAY_STATE / f"phase-{number}"


def phase_ending(number: int) -> Path:
    return SIGNALS / f"phase-{number}.json"


GATEWAY_PORT = 4717
GATEWAY_URL = f"http://127.0.0.1:{GATEWAY_PORT}"
PLACEHOLDER_KEY = "held-by-the-gateway"  # SDKs refuse to start with no key

# The toolbox's Python, which needs nothing from the image that it runs in.
PYTHON = (f"{TOOLBOX}/lib/ld.so", "--library-path", f"{TOOLBOX}/lib", f"{TOOLBOX}/bin/python", "-I")
