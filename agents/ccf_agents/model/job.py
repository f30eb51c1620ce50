"""A request while it is worked on."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from ccf_agents.model.candidate import AnyCandidate
from ccf_agents.model.encoders.front_end import FrontEnd
from ccf_agents.model.experience import Experience
from ccf_agents.model.journal import Journal
from ccf_agents.model.request import Request
from ccf_agents.model.settings import FitSettings

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Job:
    data: Experience
    request: Request
    journal: Journal = field(default_factory=Journal)
    front_end: FrontEnd | None = None
    """One to use, in place of a search."""
    earlier: AnyCandidate | None = None
    """The choice for the first frames of the same data. A family may go on from its work."""
    _done: dict[Hashable, Any] = field(default_factory=dict, init=False)

    @property
    def settings(self) -> FitSettings:
        return self.request.settings

    def but(self, **settings: Any) -> "Job":
        """A new job on the same data, with these settings changed."""
        request = replace(self.request, settings=replace(self.settings, **settings))
        return replace(self, request=request)

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Families share their early steps, each under a key that says what it depends on."""
        if key not in self._done:
            self._done[key] = compute()
        result: T = self._done[key]
        return result
