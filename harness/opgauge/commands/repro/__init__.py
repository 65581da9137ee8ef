"""Shrinks a failing case, and writes a script that shows it with the framework alone."""
