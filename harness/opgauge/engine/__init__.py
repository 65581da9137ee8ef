"""Starts workers, keeps them busy, and journals what they finish."""
