"""Checks of a measurement, one per module. Each returns an `Outcome`, which report/ words."""
