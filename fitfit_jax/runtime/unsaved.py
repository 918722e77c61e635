"""What a loaded result holds in place of outside code."""

import dataclasses
from typing import Any, NoReturn


@dataclasses.dataclass(frozen=True)
class Unsaved:
    """Stands in for a user's function or model, which only pickle could store."""

    description: str

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise ValueError(self._explanation())

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(name if name.startswith("_") else self._explanation())

    def _explanation(self) -> str:
        return f"{self.description} is outside code, so it was not saved. Fit again to use it."


def lacks_code(*parts: Any) -> bool:
    """Whether any of these is such a stand-in, or has one as a field."""
    fields = (f for part in parts if dataclasses.is_dataclass(part) for f in vars(part).values())
    return any(isinstance(each, Unsaved) for each in (*parts, *fields))
