"""One module or package for each command, as Python calls it."""
