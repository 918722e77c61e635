"""What a user may say of a file's layout."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class FileFormat:
    """None leaves a matter to the file's contents."""

    separator: str | None
    decimal: Literal[".", ","] | None
    header_row: int | None
    sheet: str | None
    encoding: str
    quotes: Literal["trust", "ignore"] | None
