"""Harbor's task folder, which several formats share: task.toml, instruction.md and environment/."""
