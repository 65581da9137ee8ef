"""Judging a user's own function."""
