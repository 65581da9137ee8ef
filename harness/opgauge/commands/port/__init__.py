"""Says how the same op differs between two frameworks, and finds the call that matches."""
