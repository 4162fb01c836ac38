"""The errors that offbench raises on purpose."""


class InputError(ValueError):
    """A wrong call or bad input. The message names the cause."""


class ContractError(Exception):
    """An agent or its policy does not keep to the interface."""
