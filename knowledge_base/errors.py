"""What can go wrong with a card. The messages are written for the person who has to put it right."""


class CardError(Exception):
    """A card cannot be used."""


class NoSuchCardError(CardError):
    """Nothing in the bundle has this id."""


class BrokenCardError(CardError):
    """The file is there, but cannot be read as a card."""


class QueryError(Exception):
    """A search asks for something outside the stated limits."""
