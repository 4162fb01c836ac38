"""`offbench datasets`: list the tasks, fetch their data, describe it, and import a table."""

from offbench.datasets.importing import import_log
from offbench.datasets.inventory import entries, pull
from offbench.datasets.report import show

__all__ = ["entries", "import_log", "pull", "show"]
