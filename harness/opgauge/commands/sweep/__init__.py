"""Runs an elementwise op on every value of a dtype."""
