"""Decides which rows fail a run, given the known findings and a team's baseline."""
