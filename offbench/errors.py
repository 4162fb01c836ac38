"""The errors that offbench raises on purpose."""


class InputError(ValueError):
    """A wrong call or bad input. The message names the cause."""


class AgentError(Exception):
    """An agent or its policy failed. The message has its traceback, where there is one."""


class ContractError(AgentError):
    """An agent or its policy does not keep to the interface."""


class StaleError(Exception):
    """Generated pages do not match the records."""
