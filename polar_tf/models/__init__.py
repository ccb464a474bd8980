"""One module per model or branch, their stacking, and the registry."""
