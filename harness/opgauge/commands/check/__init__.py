"""Judges a user's function: as an op of the catalogue, or against their own reference."""
