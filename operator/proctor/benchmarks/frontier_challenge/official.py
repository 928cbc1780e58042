"""Facts of the FrontierChallenge release.

From benchmarks/frontierchallenge in github.com/ApodexAI/FrontierAgent (Apodex AI and GADE Union, CC BY 4.0).
"""

NAME = "FrontierChallenge"
TASKS = 97
# Of registry.json at commit 3efb310a308806daf5bf48a7498f80b7487bd469, written as JSON with sorted keys.
REGISTRY_SHA256 = "da0c0d59a75fb9dfefcb52e91e316c128a6b3c5726eaff088651a03d81fd5dd7"

JUDGE_MODEL = "gpt-5.6-sol"
JUDGE_REPEATS = 3
VERIFIER_TIME_MULTIPLIER = 40

WORKDIR = "/app"
OUTPUT = "/app/output"
TESTS = "/tests"
ORCA_IMAGE = "frontierchallenge/orca-user-local:6.0.1"
