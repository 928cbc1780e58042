"""The fixed places in a task Pod. A volume has the same path in every container that mounts it."""

from pathlib import Path

TOOLS = Path("/proctor")  # written by `stage`; read-only in the task's image
TOOLBOX = TOOLS / "toolbox"
LAUNCH = TOOLS / "launch.json"
INSTRUCTION = TOOLS / "instruction.md"
COLLECTING = TOOLS / "collecting"  # `collect` is ready for its signal
AGENT_RUNTIME = Path("/proctor-agent")  # the agent's own program, if an image brings one; read-only
PREFLIGHT = Path("/proctor-preflight")  # written by `preflight`; read-only afterwards
ACCOUNT = PREFLIGHT / "account.json"  # whom the command runs as
IMAGE_ACCOUNT = PREFLIGHT / "image-account.json"

LOGS = Path("/logs")  # writable by the task, and stored
AGENT_OUTPUT = LOGS / "agent/output.txt"
VERIFIER_OUTPUT = LOGS / "verifier/test-stdout.txt"
ENDING = LOGS / "ending.json"

GATEWAY_STATE = Path("/proctor-gateway")  # written by `gateway`; read-only elsewhere
LEDGER = GATEWAY_STATE / "ledger.json"
STOP = GATEWAY_STATE / "stop"  # once this exists the supervisor ends the task
MODEL_CLOSED = GATEWAY_STATE / "closed"  # Shared isolation: the model is out of reach for good
JUDGE_STATE = GATEWAY_STATE / "judge"  # Shared isolation: the judge's ledger and stop file
GATEWAY_PORT = 4717
GATEWAY_URL = f"http://127.0.0.1:{GATEWAY_PORT}"
PLACEHOLDER_KEY = "held-by-the-gateway"  # SDKs refuse to start with no key

# Shared isolation. The supervisor says that the agent has ended, the gateway closes, `collect` hands over.
SIGNALS = Path("/proctor-signals")  # writable by the task's root
AGENT_ENDING = SIGNALS / "ending.json"
HANDOVER = TOOLS / "handover"  # appears whole, with the tests and their launch file

# These are never in the task container. It sees the first two where its Task says.
SUBMISSION = Path("/pod/submission")
FILES = Path("/pod/files")
PRIVATE = Path("/pod/private")
SECRETS = Path("/secrets")  # <Secret name>/<key>
STORAGE = Path("/storage")
SOURCES = Path("/sources")

TERMINATION_LOG = Path("/dev/termination-log")

# The toolbox's Python, which needs nothing from the image that it runs in.
PYTHON = (f"{TOOLBOX}/lib/ld.so", "--library-path", f"{TOOLBOX}/lib", f"{TOOLBOX}/bin/python", "-I")
