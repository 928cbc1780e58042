"""Output formats. Whatever an agent, a task or a provider wrote stays text in each of them."""
