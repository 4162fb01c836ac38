"""`offbench datasets`: list the tasks, fetch their data, and describe it."""

from offbench.datasets.inventory import entries, pull
from offbench.datasets.report import show

__all__ = ["entries", "pull", "show"]
