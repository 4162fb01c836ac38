"""What agents get: the arrays of a log, and a run."""

from offbench.data.dataset import Array, Data, Episode
from offbench.data.run import BudgetError, Run
from offbench.data.spaces import DataError, FlatSpace

__all__ = ["Array", "BudgetError", "Data", "DataError", "Episode", "FlatSpace", "Run"]
