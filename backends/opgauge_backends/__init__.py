"""A plugin a framework: `__init__` lists it, `ops` holds its calls, `adapter` runs them."""
