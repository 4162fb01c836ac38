"""The plots of the leaderboard, and of the report on a log."""

import math

import numpy as np

from offbench.board import svg
from offbench.board.svg import COLOURS, LETTER_WIDTH, LINE_HEIGHT, Scale
from offbench.data import Array
from offbench.ope.finding import Interval

WIDTH, HEIGHT = 760, 360
MAX_AGENTS = 2 * len(COLOURS)
"""Of a plot that names them within its axes or by colour. They are the first: the best."""


def intervals(title: str, panels: dict[str, dict[str, Interval]]) -> str:
    """A panel for each statistic, with a bar for each agent."""
    names = list(next(iter(panels.values())))
    left, bottom = 24 + LETTER_WIDTH * max(len(svg.short(name)) for name in names), 40 + 22 * len(names)
    width = (WIDTH - left) / len(panels)
    parts = [svg.text(left - 10, 51 + 22 * n, svg.short(name), "end") for n, name in enumerate(names)]
    for panel, (label, found) in enumerate(panels.items()):
        ends = left + panel * width, left + (panel + 1) * width - 30
        x = Scale.over([end for each in found.values() for end in each], *ends)
        parts += svg.across(x, 40, bottom, label)
        for n, (value, low, high) in enumerate(found.values()):
            y = 51 + 22 * n
            parts += [svg.line([(x(low), y), (x(high), y)], "#9ecae1", 10), svg.dot(x(value), y, COLOURS[0])]
    return svg.document(title, WIDTH, bottom + 46, parts)


def profiles(title: str, scores: dict[str, Array]) -> str:
    shown = list(scores.items())[:MAX_AGENTS]
    x = Scale.over([0, *(end for _, runs in shown for end in (runs.min(), runs.max()))], 66, WIDTH - 200)
    y = Scale(0, 1.03, HEIGHT - 46, 40)
    parts = svg.axes(x, y, "Score", "Share of runs that score more")
    for n, ((name, runs), colour) in enumerate(zip(shown, 2 * COLOURS, strict=False)):
        edges = [x.low, *np.sort(runs, axis=None).tolist(), x.high]
        steps = [(x(edges[k + end]), y(1 - k / runs.size)) for k in range(runs.size + 1) for end in (0, 1)]
        key, dashed = 46 + 15 * n, n >= len(COLOURS)
        parts += [
            svg.line(path, colour, 2, dashed) for path in (steps, [(x.end + 12, key), (x.end + 36, key)])
        ]
        parts.append(svg.text(x.end + 42, key, svg.short(name)))
    return svg.document(title, WIDTH, HEIGHT, parts)


def cost(title: str, points: dict[str, tuple[float, float]]) -> str:
    """Each agent's seconds and score."""
    shown = list(points.items())[:MAX_AGENTS]
    places = {name: (math.log10(max(seconds, 0.01)), score) for name, (seconds, score) in shown}
    x = Scale.over([at for at, _ in places.values()], 66, WIDTH - 170, logarithmic=True)
    y = Scale.over([score for _, score in places.values()], HEIGHT - 46, 40)
    parts, labels = (
        svg.axes(x, y, "Seconds to train, compiling included", "Mean score"),
        list[tuple[float, ...]](),
    )
    for name, (at, score) in sorted(places.items(), key=lambda item: -item[1][1]):
        left, level, width = x(at) + 8, y(score), LETTER_WIDTH * len(svg.short(name))
        while any(
            left < b + 12 and a < left + width + 12 and abs(level - c) < LINE_HEIGHT for a, b, c in labels
        ):
            level += LINE_HEIGHT / 2
        labels.append((left, left + width, level))
        parts += [
            svg.line([(x(at), y(score)), (left - 2, level)], "#8c959f"),
            svg.dot(x(at), y(score), COLOURS[0]),
        ]
        parts.append(svg.text(left, level, svg.short(name)))
    return svg.document(title, WIDTH, HEIGHT, parts)


def estimates(title: str, panels: dict[str, list[tuple[float, float, bool]]]) -> str:
    """A panel for each estimator, with each policy's truth, its estimate, and whether that was trusted."""
    parts = [
        svg.text(14, 36, "Blue estimates were trusted, grey ones not. On the dashed line, they are right.")
    ]
    for n, (name, points) in enumerate(panels.items()):
        left, top = 66 + n % 3 * 248, 72 + n // 3 * 236
        x = Scale.over([truth for truth, *_ in points], left, left + 178)
        y = Scale.over([value for point in points for value in point[:2]], top + 170, top)
        parts += [
            *svg.axes(x, y, "True discounted return", "Estimate"),
            svg.text(left, top - 12, name, style='font-weight="bold"'),
        ]
        ends = max(x.low, y.low), min(x.high, y.high)
        parts.append(svg.line([(x(end), y(end)) for end in ends], svg.INK, dashed=True))
        parts += [svg.dot(x(a), y(b), COLOURS[0 if trusted else 7], 3) for a, b, trusted in points]
    return svg.document(title, WIDTH, 52 + 236 * math.ceil(len(panels) / 3), parts)


def bars(title: str, label: str, sizes: dict[str, float]) -> str:
    left, bottom = 24 + LETTER_WIDTH * min(48, max(map(len, sizes))), 40 + 22 * len(sizes)
    x = Scale(0, 1.05 * max(sizes.values()), left, WIDTH - 30)
    parts = svg.across(x, 40, bottom, label)
    for n, (name, size) in enumerate(sizes.items()):
        y = 51 + 22 * n
        parts += [
            svg.text(left - 10, y, name[-48:], "end"),
            svg.line([(left, y), (x(size), y)], COLOURS[0], 12),
        ]
    return svg.document(title, WIDTH, bottom + 46, parts)
