"""A sealed benchmark for offline reinforcement learning."""
