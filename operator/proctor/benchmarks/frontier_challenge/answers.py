"""The verifiers are a public Hugging Face dataset, with a public password. Tasks may need the internet."""

AGENT_REACH, VERIFIER_REACH = "Filtered", "Internet"
HOSTS = [name for site in ("huggingface.co", "hf.co", "hf-mirror.com") for name in (site, f"*.{site}")]
WORDS = ["FrontierChallenge-reference", "verifier.fcref"]
