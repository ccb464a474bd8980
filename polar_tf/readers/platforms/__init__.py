"""Platforms and collectors. `schemas.toml` declares those that need no code."""
