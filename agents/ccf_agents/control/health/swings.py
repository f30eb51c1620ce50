"""Oscillation that the controller does not damp."""

from typing import NamedTuple

_IN_A_ROW = 4  # Swings, each from one turning point to the next.
_KEPT_UP = 0.95  # A swing this large against the last one in its direction has not decayed.
_DIED_DOWN = 0.5  # Of the size at which it was noticed.
_OVERDUE = 3  # Times the last swing's length without a turning point: it has stopped.


class Swings(NamedTuple):
    """Of one signal."""

    turned: float  # the last turning point
    reached: float  # the furthest that it has gone since
    sizes: tuple[float, ...] = ()  # of the last few, each of which took the model by surprise
    undamped: float = 0.0  # their size when they were found not to decay
    surprised: bool = False  # in this one
    steps: int = 0  # of this one
    length: int = 0  # steps of the last one

    def after(self, value: float, least: float, surprised: bool) -> "Swings":
        """A return by less than `least` is no turn."""
        turned, reached, sizes, undamped, earlier, steps, length = self
        surprised, steps = surprised or earlier, steps + 1
        if (value - reached) * (reached - turned) >= 0:
            reached = value
        elif abs(value - reached) > least:
            size = abs(reached - turned)
            sizes = (*sizes[1 - _IN_A_ROW :], size) if surprised and size > least else ()
            if not sizes or size < _DIED_DOWN * undamped:
                undamped = 0.0
            elif len(sizes) == _IN_A_ROW and min(size / sizes[1], sizes[2] / sizes[0]) > _KEPT_UP:
                undamped = undamped or size
            return Swings(reached, value, sizes, undamped, False, 0, steps)
        if steps > _OVERDUE * length:
            sizes, undamped = (), 0.0
        return Swings(turned, reached, sizes, undamped, surprised, steps, length)
