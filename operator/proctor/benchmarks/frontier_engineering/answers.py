"""The repository has the programs that set the podium. Tasks need no network, and the verifier runs the
agent's program, so neither gets one."""

AGENT_REACH = VERIFIER_REACH = "Restricted"
HOSTS = ["github.com", "*.github.com", "*.githubusercontent.com"]
WORDS = ["EinsiaLab/Frontier-Engineering", "baseline_archive"]
