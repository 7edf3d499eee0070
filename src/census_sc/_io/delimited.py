"""Lines and rows of a text table, whatever its separator."""

import csv
import gzip
import re
import unicodedata
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice, zip_longest
from pathlib import Path
from statistics import mode

import pandas as pd

HEAD_LINES = 50  # the layout of a table is judged from these
MISSING = frozenset({"", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "<NA>"})
TOTALS = frozenset({"Total", "total", "TOTAL", "Totals", "Grand Total", "Sum", "sum"})
NUMBER = re.compile(r"\s*[+-]?[\d.,]*\d\.?(e[+-]?\d+)?\s*", re.IGNORECASE)
TEXT_TABLE = re.compile(r"(.*)\.(?:csv|tsv|txt|tab|dge|st)(?:\.gz)?", re.IGNORECASE)

_EMPTY = re.compile(r'sep=|```|[\s,;"]*$')  # also Excel's line "sep=;" and the fences of a pasted block


def clean(text: str) -> str:
    """`text` without the differences that cannot be seen: outer spaces, no-break spaces, split accents."""
    return unicodedata.normalize("NFC", text).replace("\xa0", " ").replace("\0", "").strip()


def lines(path: Path) -> Iterator[tuple[int, str]]:
    """The number and text of each line that is not empty."""
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rt", encoding="utf-8-sig") as file:
            yield from ((number, line) for number, line in enumerate(file, 1) if not _EMPTY.match(line))
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text. Save it as CSV with the encoding UTF-8.") from error
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise OSError(f"{path} is cut short or is not gzipped ({error}). Copy or download it again.") from error


def first_line(path: Path) -> str:
    """The first line of a text file; "" for a binary file, a folder or a file that cannot be read."""
    with suppress(OSError, ValueError):
        return next(("" if "\0" in line else line for _, line in lines(path)), "")
    return ""


def separator_of(path: Path, *, spaces: bool = False) -> str:
    """The separator that most of the first lines have. It may be a space with `spaces`, or between quoted values."""
    head = [re.sub(r'"[^"]*"', '""', line) for _, line in islice(lines(path), HEAD_LINES)]
    found = {choice: sum(choice in line for line in head) for choice in "\t;,"}
    best = max(found, key=found.__getitem__)
    spaces = spaces or any('" "' in line for line in head)  # as R's write.table has it by default
    return " " if spaces and 4 * found[best] < len(head) else best


def rows(path: Path, separator: str) -> Iterator[tuple[int, list[str]]]:
    """The fields of each row, after the number of the line on which it ends. Rows may differ in length."""
    number = 0

    def numbered() -> Iterator[str]:
        nonlocal number
        for number, line in lines(path):  # noqa: B007
            yield line

    try:
        for fields in csv.reader(numbered(), delimiter=separator, skipinitialspace=True, strict=True):
            yield number, fields
    except csv.Error as error:
        raise ValueError(f"Line {number} of {path} is broken ({error}). Check its quotes.") from error
    if not number:
        raise ValueError(f"{path} is empty. Save it again.")


def usual_width(rows: dict[int, list[str]]) -> int:
    """The commonest number of fields; in a tie that of the later rows, since titles come first."""
    return mode(map(len, reversed(rows.values())))


def padded(rows: Iterable[list[str]], gap: str | None = None) -> pd.DataFrame:
    """Rows of any lengths as a table."""
    return pd.DataFrame(dict(enumerate(zip_longest(*rows, fillvalue=gap))), dtype=object)
