"""Turn a table's columns into numbers, words, flags and times, and note the cells that are none."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas.api import types
from pandas.tseries.api import guess_datetime_format

from offbench.data import Array, DataError
from offbench.tables.layout import Layout

MISSING = ["", "na", "n/a", "#n/a", "nan", "null", "<na>", "nat"]
FLAGS = dict.fromkeys(["1", "1.0", "true", "t", "yes", "y"], 1.0) | dict.fromkeys(
    ["0", "0.0", "false", "f", "no", "n"], 0.0
)
NUMBER = r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?"
SAMPLE = 2000


@dataclass(frozen=True)
class Fault:
    column: str
    rows: Array
    """A mask."""
    problem: str


def _written_with(mark: str, other: str) -> str:
    """Numbers with this decimal mark, in which the other may only group thousands."""
    return rf"[+-]?([1-9]\d{{0,2}}(\{other}\d{{3}})+|\d*)(\{mark}\d+)?([eE][+-]?\d+)?"


class Cells:
    def __init__(self, frame: pd.DataFrame, layout: Layout, numeric: list[str]) -> None:
        """The columns that may be `numeric` decide what a comma in a number means."""
        self.frame, self.layout, self.faults = frame, layout, list[Fault]()
        self._decimal = layout.decimal or self._decimal_mark(numeric)

    def _text(self, name: str) -> "pd.Series[str]":
        return self.frame[name].astype("string[pyarrow]").fillna("").str.strip()

    def _decimal_mark(self, names: list[str]) -> str:
        texts = [self._text(name) for name in names if not types.is_numeric_dtype(self.frame[name])]
        commas = pd.concat(
            [text[text.str.contains(",", regex=False)] for text in texts] or [pd.Series([], dtype="str")]
        )
        as_comma, as_point = (commas.str.fullmatch(_written_with(*marks)) for marks in (",.", ".,"))
        if not as_comma.any() or (as_point & ~as_comma).any():
            return "."
        if (as_comma & ~as_point).any():
            return ","
        if any((t.head(SAMPLE).str.fullmatch(r"[+-]?\d*\.(\d{1,2}|\d{4,})")).any() for t in texts):
            return "."
        example = commas[as_comma]
        raise DataError(
            f"In row {example.index[0]:,}, {example.iloc[0]!r} could have a decimal comma or a thousands "
            "separator. `offbench datasets import` takes --decimal , or --decimal ."
        )

    def flag_rows(self, name: str, rows: Array, problem: str) -> None:
        if rows.any():
            self.faults.append(Fault(name, rows, problem))

    def blank(self, name: str) -> Array:
        if types.is_numeric_dtype(self.frame[name]):
            return self.frame[name].isna().to_numpy()
        return self._text(name).str.lower().isin(MISSING).to_numpy()

    def _parsed(self, text: "pd.Series[str]") -> Array:
        values = np.full(len(text), np.nan)
        plain = text.str.fullmatch(NUMBER).to_numpy(bool) & (self._decimal == ".")
        values[plain] = text[plain].astype("float64[pyarrow]")
        grouping = "," if self._decimal == "." else "."
        rest = (
            text[~plain]
            .str.normalize("NFKC")
            .str.replace("[ \u00a0\u202f'\u2019]", "", regex=True)
            .str.replace("−", "-")
        )
        rest = rest.where(rest.str.fullmatch(_written_with(self._decimal, grouping)), "")
        rest = rest.str.replace(grouping, "", regex=False).str.replace(",", ".", regex=False)
        values[~plain] = (
            rest.where(rest.str.fullmatch(NUMBER), "nan")
            .astype("float64[pyarrow]")
            .to_numpy(float, na_value=np.nan)
        )
        return values

    def is_numeric(self, name: str) -> bool:
        """Whether most of it looks like numbers. A few words among them are faults, not categories."""
        if types.is_numeric_dtype(self.frame[name]):
            return not types.is_bool_dtype(self.frame[name])
        text = self._text(name)[~self.blank(name)][:SAMPLE]
        if text.empty:
            return True
        has_units = text.str.fullmatch(r"\W{0,2}\d[\d.,]*\s?\W?\w{0,4}").mean() > 0.5 and text.nunique() > 30
        return bool(has_units or 2 * np.isfinite(self._parsed(text)).sum() >= len(text))

    def _account(self, name: str, wrong: Array, problem: str) -> None:
        if wrong.any():
            blank = self.blank(name)
            self.flag_rows(name, wrong & blank, "is missing")
            self.flag_rows(name, wrong & ~blank, problem)

    def numbers(self, name: str) -> Array:
        column = self.frame[name]
        is_typed = types.is_numeric_dtype(column)
        values = column.to_numpy(float, na_value=np.nan) if is_typed else self._parsed(self._text(name))
        usable = np.abs(values) <= np.finfo(np.float32).max
        self._account(name, ~usable, "is not a finite number")
        return np.where(usable, values, np.nan)

    def words(self, name: str) -> "pd.Series[str]":
        self.flag_rows(name, self.blank(name), "is missing")
        return self._text(name).str.replace(r"\s+", " ", regex=True).mask(self.blank(name))

    def labels(self, name: str) -> Array:
        """Numbered in their own order, which does not change when the rows are shuffled."""
        codes, labels = pd.factorize(self.words(name))
        # 7, 07 and 7.0 are one label saved three ways, and 10 comes after 9.
        whole = pd.Series(labels).str.replace(r"[.,]0+$", "", regex=True)
        is_whole = whole.str.fullmatch(r"\d{1,18}").all()
        order = pd.factorize(whole.astype("int64") if is_whole else whole, sort=True)[0]
        return np.asarray(np.append(order, -1)[codes])

    def flags(self, name: str) -> Array:
        codes, spellings = pd.factorize(self._text(name))
        values = np.array([FLAGS.get(word.lower().replace(",", "."), np.nan) for word in spellings])[codes]
        self._account(name, np.isnan(values), "is not true or false")
        return np.asarray(values == 1)

    def times(self, name: str) -> tuple[Array, bool]:
        """As numbers, and whether they are the seconds of dates."""
        column = self.frame[name]
        if not types.is_datetime64_any_dtype(column):
            if self.is_numeric(name) and not self.layout.time_format:
                return self.numbers(name), False
            column = self._dates(name)
        seconds = (column - column.min()).dt.total_seconds().to_numpy(float, na_value=np.nan)
        self._account(
            name, np.isnan(seconds), "is not a time like the others; --time-format says how to read it"
        )
        return seconds, True

    def _dates(self, name: str) -> "pd.Series[pd.Timestamp]":
        text = self._text(name).mask(self.blank(name))
        formats = [self.layout.time_format] if self.layout.time_format else ["ISO8601"]
        if not self.layout.time_format and not text.str.match(r"\d{4}-\d\d-\d\d($|[T ]\d)").all():
            examples = text.dropna().iloc[:: len(text) // 20 + 1]
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                guessed = {guess_datetime_format(each, first) for each in examples for first in (False, True)}
            formats += sorted(
                form for form in guessed if form and not form.startswith(("%Y-%d", "%Y/%d", "%Y.%d"))
            )
            formats += [f"%H:%M{seconds}" for seconds in ("", ":%S")]
        readings = {form: pd.to_datetime(text, format=form, errors="coerce", utc=True) for form in formats}
        most = max(reading.count() for reading in readings.values())
        (form, best), *others = ((f, reading) for f, reading in readings.items() if reading.count() == most)
        for other_form, other in others:
            if (differ := (best - best.min()).ne(other - other.min()) & best.notna()).any():
                raise DataError(
                    f"The times in {name} could be {form} or {other_form}, as in row {differ.idxmax():,}: "
                    f"{text[differ].iloc[0]!r}. `offbench datasets import` takes --time-format."
                )
        return best

    def describe(self, fault: Fault) -> str:
        numbers, values = self.frame.index[fault.rows], self._text(fault.column)[fault.rows]
        shown = f"{values.iloc[0]!r:.40} " if values.iloc[0] else "the value "
        more = ", ".join(f"{number:,}" for number in numbers[1:4]) + ", …" * (len(numbers) > 4)
        also = f" (also in rows {more}: {len(numbers):,} in all)" if more else ""
        return f"Row {numbers[0]:,}, column {fault.column}: {shown}{fault.problem}{also}."
