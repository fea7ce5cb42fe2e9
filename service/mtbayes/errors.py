"""What can go wrong, named after the condition. The message is shown to the caller."""

import re


class MtbayesError(Exception):
    """A condition that the caller can act on."""

    @property
    def code(self) -> str:
        """The class's name in snake case. Callers depend on it."""
        return re.sub(r"(?<=.)(?=[A-Z])", "_", type(self).__name__).lower()


class InvalidInput(MtbayesError, ValueError):
    """A field of the request is wrong."""


class MalformedJson(InvalidInput):
    """The body is not JSON."""


class UnreadableFile(InvalidInput):
    """The bytes hold no table, or one with a bad cell."""


class UnsuitableData(InvalidInput):
    """The rows are well formed, but the method cannot work on them."""


class TooLarge(MtbayesError):
    """The input is past a stated limit."""


class StalledUpload(MtbayesError):
    """The body stopped arriving."""


class UnsupportedEncoding(MtbayesError):
    """The body is compressed in a way that the server does not undo."""


class NotFound(MtbayesError):
    """The owner has no such model, alias, data set or job."""


class Unopenable(MtbayesError):
    """A stored file is damaged, or from a later release."""


class InUse(MtbayesError):
    """The model has an alias, so it cannot be deleted."""


class Unauthorized(MtbayesError):
    """The key is missing or unknown."""


class ForeignOrigin(MtbayesError):
    """A web page from elsewhere is calling a server that has no keys."""


class QuotaExceeded(MtbayesError):
    """The owner's share of the store is full."""


class TooManyJobs(MtbayesError):
    """The owner has as many unfinished jobs as allowed."""


class Overloaded(MtbayesError):
    """There is no room for this request now."""


class Crashed(Overloaded):
    """The process that ran the computation died."""


class Unavailable(MtbayesError):
    """The disk, the bucket or Redis does not answer."""


class TimedOut(MtbayesError):
    """The computation ran past its time limit."""


class Cancelled(MtbayesError):
    """Nobody wants the result any more."""


def quoted(*names: object) -> str:
    """A few of the caller's names for a message, short however long or many they are."""
    shown = [repr(name if len(str(name)) <= 40 else f"{str(name)[:40]}...") for name in names[:8]]
    return ", ".join(shown) + (f" and {len(names) - 8} more" if len(names) > 8 else "")
