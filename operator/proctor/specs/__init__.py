"""Pure builders of the objects that Proctor creates."""
