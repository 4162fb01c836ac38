"""Plain SVG charts. Their bytes depend on nothing but their numbers, which a plotting library's do not."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from typing import NamedTuple

from offbench.board.tables import visible

INK, GREY, FAINT, SHADE, PALE = "#24292f", "#a8b1ba", "#d8dee4", "#f3f5f7", "#9ecae1"
COLOURS = "#1f77b4 #ff7f0e #2ca02c #d62728 #9467bd #8c564b #e377c2 #7f7f7f #bcbd22 #17becf".split()  # noqa: SIM905
LETTER_WIDTH, LINE_HEIGHT = 7, 14
MAX_LABEL = 22


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    start: float
    end: float
    """In pixels, like `start`."""
    logarithmic: bool = False
    """The values are powers of ten's exponents."""

    @classmethod
    def over(cls, values: Iterable[float], start: float, end: float, logarithmic: bool = False) -> "Scale":
        known = list(values)
        low, high = min(known), max(known)
        margin = max(0.06 * (high - low), 0.1 if logarithmic else 0.005 * abs(high)) or 1
        return cls(low - margin, high + margin, start, end, logarithmic)

    def __call__(self, value: float) -> float:
        return self.start + (value - self.low) / (self.high - self.low) * (self.end - self.start)

    def ticks(self) -> list[tuple[float, str]]:
        if self.logarithmic:
            decades, digits = range(math.floor(self.low), math.ceil(self.high)), (1, 2, 5)
            values = [d * 10.0**n for n in decades for d in digits[: 3 if len(decades) < 4 else 1]]
            return [(self(math.log10(v)), f"{v:g}") for v in values if self.low <= math.log10(v) <= self.high]
        rough = (self.high - self.low) / (abs(self.end - self.start) / (45 if self.end > self.start else 30))
        unit = 10.0 ** math.floor(math.log10(rough))
        step = next(digit * unit for digit in (1, 2, 5, 10) if digit * unit >= rough)
        counts = range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        return [(self(n * step), f"{n * step:z.6g}") for n in counts]


class Box(NamedTuple):
    """The room that a line of text takes."""

    left: float
    right: float
    level: float

    def overlaps(self, other: "Box") -> bool:
        is_beside = self.left >= other.right + 5 or other.left >= self.right + 5
        return not is_beside and abs(self.level - other.level) < LINE_HEIGHT - 2


def short(name: str) -> str:
    return name if len(name) <= MAX_LABEL else f"{name[: MAX_LABEL - 1]}…"


def text(x: float, y: float, words: str, anchor: str = "start", style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y + 4:.0f}" text-anchor="{anchor}" {style}>{escape(visible(words))}</text>'


def line(
    points: Sequence[tuple[float, float]], colour: str = FAINT, width: float = 1, dashed: bool = False
) -> str:
    path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    dashes = ' stroke-dasharray="5 4"' * dashed
    return f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="{width}"{dashes}/>'


def dot(x: float, y: float, colour: str, radius: float = 4) -> str:
    return f'<circle cx="{x:.0f}" cy="{y:.0f}" r="{radius}" fill="{colour}"/>'


def across(x: Scale, top: float, bottom: float, label: str) -> list[str]:
    """The horizontal axis."""
    parts = [text((x.start + x.end) / 2, bottom + 30, label, "middle")]
    for at, name in x.ticks():
        parts += [line([(at, top), (at, bottom)]), text(at, bottom + 12, name, "middle")]
    return parts


def axes(x: Scale, y: Scale, x_label: str, y_label: str) -> list[str]:
    left, middle = x.start - 46, (y.start + y.end) / 2
    parts = [text(left, middle, y_label, "middle", f'transform="rotate(-90 {left:.0f} {middle:.0f})"')]
    for at, name in y.ticks():
        parts += [line([(x.start, at), (x.end, at)]), text(x.start - 5, at, name, "end")]
    return parts + across(x, y.end, y.start, x_label)


def document(title: str, width: int, height: int, parts: Iterable[str]) -> str:
    """On white, so that it reads in a dark theme too."""
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
            f'viewBox="0 0 {width} {height}" '
            f'font-family="Helvetica, Arial, sans-serif" font-size="12" fill="{INK}">',
            '<rect width="100%" height="100%" rx="6" fill="white"/>',
            text(14, 18, title, style='font-size="14" font-weight="bold"'),
            *dict.fromkeys(parts),
            "</svg>",
        ]
    )
