"""Cross-validation, the linear solver, the network trainer, distribution and checkpoints."""
