"""The errors that offbench raises on purpose."""


class InputError(ValueError):
    """A wrong call or bad input. The message names the cause."""


class AgentError(Exception):
    """An agent or its policy failed. The message has its traceback, where there is one."""


class ContractError(AgentError):
    """An agent or its policy does not keep to the interface."""


class KilledError(AgentError):
    """An agent's process was ended by a signal that may have come from outside. Its run may go on."""


class Interrupted(Exception):
    """The machine stopped a run. That is no fault of the agent's, and the same command goes on with it."""


class StaleError(Exception):
    """Generated pages do not match the records."""
