"""Open a table. Its index is the number by which a user finds each row, and text stays text."""

import csv
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from offbench.data import DataError
from offbench.data.reading import check_size
from offbench.tables.layout import Layout

SEPARATORS = ",;\t|"
HEADER_WITHIN = 30


def _header(path: Path, layout: Layout) -> tuple[int, str, list[str]]:
    """The line and the separator that give the most of the columns that are looked for."""
    with path.open(encoding="utf-8-sig") as file:
        lines = list(islice(file, HEADER_WITHIN))
    choices = [
        (number, separator, next(csv.reader([line], delimiter=separator, skipinitialspace=True), []))
        for number, line in enumerate(lines)
        for separator in SEPARATORS
    ]
    if not any(cells for *_, cells in choices):
        raise DataError("It is empty.")
    return max(choices, key=lambda choice: (layout.names_in(choice[2]), len(choice[2])))


def _read_text(path: Path, layout: Layout) -> pd.DataFrame:
    number, separator, header = _header(path, layout)
    names, odd = [str(n) for n in range(len(header))], list[Any]()

    def set_aside(row: Any) -> str:
        odd.append(row)
        return "skip"

    table = arrow_csv.read_csv(
        path,
        # On one thread, which keeps the numbers of the rows.
        arrow_csv.ReadOptions(use_threads=False, skip_rows=number + 1, column_names=names, block_size=2**24),
        arrow_csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    frame: pd.DataFrame = table.to_pandas()
    frame.index = pd.RangeIndex(number + 2, number + 2 + len(frame) + len(odd)).difference(
        [r.number for r in odd]
    )
    # Spreadsheets leave off, or add, empty cells at the end of a row.
    mended = {}
    for row in odd:
        cells = next(csv.reader([row.text], delimiter=separator), [])
        if "".join(cells[len(header) :]).strip():
            raise DataError(f"Row {row.number:,} has {len(cells)} cells, and the header {len(header)}.")
        mended[row.number] = (cells + [""] * len(header))[: len(header)]
    if mended:
        frame = pd.concat(
            [frame, pd.DataFrame.from_dict(mended, "index", dtype="str", columns=names)]
        ).sort_index()
    frame = frame.apply(lambda column: column.str.strip()) if len(frame) else frame
    is_header = (frame == [name.strip() for name in header]).all(axis=1)
    return frame[(frame != "").any(axis=1) & ~is_header].set_axis([name.strip() for name in header], axis=1)


def read(source: Path | pd.DataFrame, layout: Layout) -> pd.DataFrame:
    try:
        if isinstance(source, Path) and source.suffix.lower() not in (".parquet", ".pq"):
            check_size(source.stat().st_size // 4, 1, 1)
            frame = _read_text(source, layout)
        else:
            frame = pd.read_parquet(source) if isinstance(source, Path) else source
            frame = frame.reset_index(drop=not any(frame.index.names)).rename(columns=str)
            frame = frame.set_axis(pd.RangeIndex(1, len(frame) + 1)).dropna(how="all")
    except DataError:
        raise
    except (OSError, ValueError, csv.Error, pa.ArrowException) as error:
        if isinstance(error, UnicodeError) or "UTF8" in str(error):
            raise DataError("It is not text in UTF-8. In a spreadsheet, save it as CSV UTF-8.") from None
        raise DataError(f"It cannot be read: {error}") from None
    if frame.empty:
        raise DataError("It has no rows.")
    return frame
