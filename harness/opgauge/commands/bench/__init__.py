"""Timing, and the live speed gate."""
