"""Throughput: how fast an agent trains inside the seal. `offbench.benchmark` runs it."""
