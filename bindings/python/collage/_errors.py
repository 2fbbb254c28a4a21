"""An exception for each status of collage.h."""


class Error(Exception):
    """The base of all that the library raises."""


class InvalidError(Error, ValueError):
    """A bad argument, path or setting."""


class BusyError(Error):
    """Another thread uses the object or the barrier."""


class TimedOutError(Error, TimeoutError):
    """The timeout has passed. The call can be repeated."""


class ClosedError(Error):
    """This, or its node, is closed."""


class NotFoundError(Error, LookupError):
    """There is no such field or id."""


class ExistsError(Error):
    """The name is in use on this node."""


class MismatchError(Error, TypeError):
    """A value is of another kind, or does not fit."""


class GoneError(Error):
    """The version is no longer kept. Sync to NEWEST."""


class MasterGoneError(Error):
    """The master was closed or lost. Map again, or map with follow."""


class SupersededError(Error):
    """The name has a master with a higher epoch."""


class StaleError(Error):
    """The barrier has a newer version. Sync it."""


class BrokenError(Error):
    """A member of the barrier is gone."""


class PeerLostError(Error):
    """The link has ended. A command may have run."""


class NoHandlerError(Error):
    """The peer has no handler of that name."""


class RemoteError(Error):
    """A command's handler has failed."""


class TooLargeError(Error):
    """A message is beyond either node's max_message."""


class OverloadedError(Error):
    """The peer runs too many of this node's calls."""


class UnsupportedError(Error):
    """The other node's release lacks the feature."""


BY_STATUS: dict[int, type[Error]] = {
    2: InvalidError,
    3: ClosedError,  # this package makes no bad handles but closed ones
    4: BusyError,
    5: TimedOutError,
    7: ClosedError,
    8: NotFoundError,
    9: ExistsError,
    10: MismatchError,
    11: GoneError,
    12: MasterGoneError,
    13: SupersededError,
    14: StaleError,
    15: BrokenError,
    16: PeerLostError,
    17: NoHandlerError,
    18: RemoteError,
    19: TooLargeError,
    20: OverloadedError,
    21: UnsupportedError,
}
