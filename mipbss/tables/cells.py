"""Telling what a column of text really holds: levels, row labels, dates or spoilt numbers."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_CLOCK = r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?\s*(?:[ap]m)?\s*(?:z|utc|gmt|[+-]\d\d:?\d\d)?"
_DAY = "|".join(
    [
        r"\d{4}([-/.])\d\d?\1\d\d?",
        r"\d\d?([-/.])\d\d?\2(?:\d\d){1,2}",
        r"(?:19|20)\d\d[-/](?:0[1-9]|1[0-2])|(?:0?[1-9]|1[0-2])[-/](?:19|20)\d\d",
        rf"(?:\d\d?(?:st|nd|rd|th|\.)?[- /]?)?{_MONTH}[- /,]*(?:\d\d){{1,2}}",
        rf"{_MONTH} \d\d?(?:st|nd|rd|th)?,? \d{{4}}",
    ]
)
_DATE = re.compile(rf"(?:[a-z]{{3,9}},? )?(?:{_DAY})(?:[T ,]+{_CLOCK})?|{_CLOCK}", re.IGNORECASE)

# Digits as people write amounts: with signs, separators, a currency or a per cent sign.
_DECORATION = r"[-+\u2212\u2013(<>$€£¥%)\s]*"
_AMOUNT = re.compile(rf"{_DECORATION}[.,]?\d[\d.,'\u2019\s]*(?:[eE][-+]?\d+)?{_DECORATION}")
_PLAIN_NUMBER = re.compile(r"\s*[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?\s*", re.ASCII)

_LEVELS_SAMPLED = 200


def holds_dates(levels: Sequence[Any]) -> bool:
    """Whether most of these distinct entries are dates or times of day."""
    sample = levels[:: max(1, len(levels) // _LEVELS_SAMPLED)]
    return 2 * sum(bool(_DATE.fullmatch(str(level).strip())) for level in sample) > len(sample)


def first_stray(codes: np.ndarray, levels: Sequence[Any]) -> int | None:
    """In a column that is mostly numbers, the first row that is not one. Code -1 is missing."""
    text = [str(level) for level in levels]
    amounts = np.array([bool(_AMOUNT.fullmatch(entry)) for entry in text], dtype=bool)
    by_rows = amounts[codes[codes >= 0]]
    # Counting distinct entries as well finds numbers among a majority of "n.d." or "-".
    if 2 * by_rows.sum() <= len(by_rows) and 2 * amounts.sum() <= len(amounts):
        return None
    strays = [not _PLAIN_NUMBER.fullmatch(entry) for entry in text]
    rows = np.array([*strays, False])[codes]
    return int(rows.argmax()) if rows.any() else None


def is_row_label(values: pd.Series, n_levels: int) -> bool:
    """Whether this is text that differs in every row, which as a factor would fit any y."""
    return n_levels == len(values) > 2 and not isinstance(values.dtype, pd.CategoricalDtype)


def listing(names: Iterable[Any], limit: int = 12) -> str:
    """Names for a message, cut short if there are many."""
    names = list(names)
    shown = ", ".join(repr(name) for name in names[:limit])
    return f"{shown} and {len(names) - limit} more" if len(names) > limit else shown or "none"
