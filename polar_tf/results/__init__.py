"""Typed results. A struct's fields are the keys of result.json, and hold only aggregates."""
