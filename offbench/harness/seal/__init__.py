"""Run a worker where it can reach nothing but its own code and data."""
