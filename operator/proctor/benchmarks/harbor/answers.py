"""Each task declares its own network. The answers are wherever the Benchmark's source is."""

AGENT_REACH = VERIFIER_REACH = "Internet"
HOSTS: list[str] = []
WORDS: list[str] = []
