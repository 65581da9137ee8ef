"""Writing calls as stand-alone source."""
