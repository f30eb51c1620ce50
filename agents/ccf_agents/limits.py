"""The largest problems accepted: well above real use, so that a slip is refused at once."""

import os
from numbers import Integral

MAX_ORDER = 32
MAX_INPUTS = 32
MAX_SIGNALS = 4096
MAX_IMAGE_SIDE = 1024
MAX_CHANNELS = 16
MAX_HORIZON = 1000
MAX_TRANSITIONS = 20_000_000
MAX_FILE_BYTES = 2**40
MAX_LOG_BYTES = 2**30
MAX_SEED = 2**63 - 1


def check_count(name: str, value: object, maximum: int, minimum: int = 1) -> int:
    """Return `value` as an int, refusing all but whole numbers from `minimum` to `maximum`."""
    if type(value) is int and minimum <= value <= maximum:  # Checked for every frame of a loop.
        return value
    allowed = f"{name} must be a whole number from {minimum} to {maximum:,}"
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{allowed}, not {value!r}")
    if not minimum <= int(value) <= maximum:
        raise ValueError(f"{allowed}, not {int(value):,}")
    return int(value)


def check_memory(what: str, size: int, advice: str) -> None:
    """Refuse at once to hold more bytes than this machine has, where it says how many."""
    if hasattr(os, "sysconf"):
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        if size > memory:
            raise ValueError(
                f"{what} would take {size / 1e9:,.1f} GB, and this machine has "
                f"{memory / 1e9:,.1f} GB of memory; {advice}"
            )
