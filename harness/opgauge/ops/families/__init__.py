"""Named families of hard inputs, which specs cross with shapes, layouts and parameters."""
