"""All that runs beside a framework. That may be in another environment, with NumPy alone."""
