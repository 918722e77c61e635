"""Numbers, dates and times that were written as text."""

import contextlib
import datetime
import re
import unicodedata
from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
from dateutil import parser

DecimalMark = Literal[".", ","]
TextKind = Literal["number", "boolean", "date", "duration"]

MISSING_TEXT = frozenset(
    {"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "(missing)"}
)
# Among words these may be real levels. Among numbers and dates they can only mean "missing".
_PLACEHOLDERS = frozenset(
    {*map(str.casefold, MISSING_TEXT), "none", "nil", "missing", "nat", "n.a.", "\\n"}
    | {"#na", "-nan", "n.a", ".", "..", "-", "--", "\N{EN DASH}", "\N{EM DASH}", "?"}
)
_PLAIN_MARKS = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014", "''\"\"--")
_CURRENCY = re.compile(r"^([-+]?)[$€£¥]\s?|\s?[$€£¥]$")
_GROUPING = {".": r"[,'\N{RIGHT SINGLE QUOTATION MARK}\s]", ",": r"[.'\s]"}
_NUMBER = {
    mark: re.compile(
        rf"(?i)[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:{grouping}\d{{2}})*(?:{grouping}\d{{3}})+)"
        rf"(?:\{mark}\d*)?|\{mark}\d+)(?:e[-+]?\d+)?|[-+]?inf(?:inity)?"
    )
    for mark, grouping in _GROUPING.items()
}
_YEAR, _MONTH = r"(?P<year>\d{4}|\d\d)", r"(?P<month>[A-Za-z]{3,9})\.?"
_DATES = [
    re.compile(pattern + r"(?P<time>[T ].*\d.*)?")
    for pattern in (
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
        rf"(?P<first>\d\d?)([-/.])(?P<second>\d\d?)\2{_YEAR}",
        rf"(?P<day>\d\d?)[- ]{_MONTH},?[- ]{_YEAR}",
        rf"{_MONTH} (?P<day>\d\d?),? {_YEAR}",
        r"(?P<year>\d{4})[-/](?P<month>\d\d)$",
        rf"{_MONTH}[- ](?P<year>\d{{4}})$",
    )
]
_TIME = re.compile(r"(?i)(\d{1,4}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))? ?([ap]m)?")
_SEASON = re.compile(r"\d{4}[-/](1[3-9]|[2-9]\d|00)")  # such as 2012-13: then 2011-12 is no month
_MONTHS = parser.parserinfo()


class Notation(NamedTuple):
    """How a column is written, as far as that is known. `first_year` settles two-digit years."""

    decimal: DecimalMark | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    first_year: int | None = None
    strays_are_missing: bool = False


class AmbiguousTextError(ValueError):
    """Text with two readings: the cause, and the field of `Notation` that settles it."""


def tidy(text: str) -> str:
    """The text without differences that no reader can see: spacing, and how accents are stored."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def gist(text: str) -> str:
    """What stays of a level when case, a full stop and typographic marks are set aside."""
    return unicodedata.normalize("NFKC", text).translate(_PLAIN_MARKS).casefold().rstrip(".")


def is_placeholder(text: str) -> bool:
    """Whether the text is a usual way to leave out a number."""
    return text.casefold() in _PLACEHOLDERS


def best_reading(
    texts: list[str], originals: list[Any], notation: Notation
) -> tuple[TextKind, np.ndarray, Notation]:
    """The kind that fits the most texts, their values or NaN, and the notation that they have."""
    if texts and {word.casefold() for word in texts} <= {"true", "false"}:
        return "boolean", np.array([float(word.casefold() == "true") for word in texts]), notation
    # A cell that is a number already has no notation: 1.234 stays that beside the text "2,5".
    cells = [c if type(c) in (int, float) else t for t, c in zip(texts, originals, strict=True)]
    numbers, decimal = _settled(number, cells, ".,", notation.decimal, "decimal")
    readings: list[tuple[TextKind, np.ndarray, Notation]] = [
        ("number", numbers, notation._replace(decimal=decimal))
    ]
    if np.isnan(numbers).sum() > len(texts) / 2 and not any(map(_SEASON.fullmatch, texts)):
        parts = [next((m.groupdict() for d in _DATES if (m := d.fullmatch(t))), {}) for t in texts]
        cells = [
            _with_century(each, t, notation.first_year)
            for each, t in zip(parts, texts, strict=True)
        ]
        dates, order = _settled(_seconds, cells, ("dmy", "mdy"), notation.date_order, "date_order")
        readings.append(("date", dates, notation._replace(date_order=order)))
        readings.append(("duration", np.array(list(map(_time, texts))), notation))
    return min(readings, key=lambda reading: np.isnan(reading[1]).sum())


def number(cell: Any, decimal: str) -> float:
    """NaN if the text is no number under this decimal mark."""
    if not isinstance(cell, str):
        return cell
    text = _CURRENCY.sub(r"\1", cell.replace("\N{MINUS SIGN}", "-"))
    if text.endswith("%"):
        return number(text.rstrip("% "), decimal) / 100
    if text.startswith("(") and text.endswith(")"):
        return -number(text.strip("()"), decimal)
    if not _NUMBER[decimal].fullmatch(text):
        return np.nan
    return float(re.sub(_GROUPING[decimal], "", text).replace(",", "."))


def _settled(
    read: Callable, cells: list, ways: Any, known: Any, field: str
) -> tuple[np.ndarray, Any]:
    """The cells in the `known` one of two ways, or else in the one that reads more of them."""
    if known is not None:
        values = np.array([read(cell, known) for cell in cells], float)
        if field == "date_order" or not np.isnan(values).any():
            return values, known
    one, other = (np.array([read(cell, way) for cell in cells], float) for way in ways)
    if lead := np.isnan(other).sum() - np.isnan(one).sum():
        known = ways[0] if lead > 0 else ways[1]
    if known is None and len(disputed := np.flatnonzero((one < other) | (one > other))):
        at = disputed[0]
        if field == "decimal":
            raise AmbiguousTextError(
                f"{cells[at]!r} could be {one[at]:.15g} or {other[at]:.15g}", field
            )
        raise AmbiguousTextError(
            f"{cells[at]['text']!r} could have the day or the month first", field
        )
    return other if known == ways[1] else one, known


def _with_century(parts: dict[str, Any], text: str, first_year: int | None) -> dict[str, Any]:
    """Unless settled, 69 to 99 are in the 1900s and 00 to 39 in the 2000s, whatever today is."""
    if len(parts.get("year", "")) == 2:
        if first_year is None and 40 <= int(parts["year"]) < 69:
            raise AmbiguousTextError(
                f"the year of {text!r} could be in two centuries", "first_year"
            )
        first_year = first_year or 1969
        parts["year"] = first_year + (int(parts["year"]) - first_year) % 100
    return parts and parts | {"text": text}


def _seconds(parts: Mapping[str, Any], order: str) -> float:
    """Since 1970. A time without a zone is in UTC."""
    if not parts:
        return np.nan
    day, month = parts.get("day", 1), parts.get("month")
    if month is None:
        day, month = (parts["first"], parts["second"])[:: 1 if order == "dmy" else -1]
    with contextlib.suppress(ValueError, OverflowError):
        date = f"{int(parts['year']):04}-{_MONTHS.month(month) or int(month):02}-{int(day):02}"
        try:
            moment = datetime.datetime.fromisoformat(text := date + (parts["time"] or ""))
        except ValueError:
            datetime.date.fromisoformat(date)  # dateutil would swap a month of 13 with the day
            moment = parser.parse(text)
        return moment.replace(tzinfo=moment.tzinfo or datetime.UTC).timestamp()
    return np.nan


def _time(text: str) -> float:
    """Seconds since midnight, or of a duration."""
    if not (parts := _TIME.fullmatch(text)):
        return np.nan
    hours = int(parts[1]) % 12 + 12 * (parts[4].lower() == "pm") if parts[4] else int(parts[1])
    return 3600 * hours + 60 * int(parts[2]) + float(parts[3] or 0)
