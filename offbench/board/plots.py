"""The plots of the leaderboard, and of the report on a log."""

import math

import numpy as np

from offbench.board import svg
from offbench.board.estimators import Pairs
from offbench.board.svg import COLOURS, LETTER_WIDTH, Box, Scale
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
        levels = [51 + 22 * n for n in range(len(names))]
        parts += [svg.line([(x.start, y), (x.end, y)], svg.SHADE, 18) for y in levels]
        parts += svg.across(x, 40, bottom, label)
        for y, (value, low, high) in zip(levels, found.values(), strict=True):
            parts += [svg.line([(x(low), y), (x(high), y)], svg.PALE, 10), svg.dot(x(value), y, COLOURS[0])]
    return svg.document(title, WIDTH, bottom + 46, parts)


def profiles(title: str, scores: dict[str, Array]) -> str:
    shown = list(scores.items())[:MAX_AGENTS]
    x = Scale.over([0, *(end for _, runs in shown for end in (runs.min(), runs.max()))], 66, WIDTH - 200)
    y = Scale(0, 1.03, HEIGHT - 46, 40)
    parts = svg.axes(x, y, "Score", "Share of runs that score more")
    # The best is drawn last, so that no other hides it.
    for n, (name, runs) in reversed(list(enumerate(shown))):
        colour = COLOURS[n % len(COLOURS)]
        edges = [x.low, *np.sort(runs, axis=None).tolist(), x.high]
        steps = [(x(edges[k + end]), y(1 - k / runs.size)) for k in range(runs.size + 1) for end in (0, 1)]
        key, dashed = 46 + 15 * n, n >= len(COLOURS)
        parts += [
            svg.line(path, colour, 2, dashed) for path in (steps, [(x.end + 12, key), (x.end + 36, key)])
        ]
        parts.append(svg.text(x.end + 42, key, svg.short(name)))
    return svg.document(title, WIDTH, HEIGHT, parts)


def _label_box(spot: tuple[float, float], width: float, taken: list[Box]) -> Box:
    """The nearest place beside a dot, on either side, that covers nothing."""
    x, y = spot
    levels = [y + shift for shift in sorted(range(-280, 280, 7), key=abs) if 36 < y + shift < HEIGHT - 46]
    sides = [left for left in (x + 9, x - 9 - width) if left > 66]
    boxes = [Box(left, left + width, level) for level in levels for left in sides]
    return next((box for box in boxes if not any(map(box.overlaps, taken))), boxes[0])


def cost(title: str, points: dict[str, tuple[float, float]]) -> str:
    """Each agent's seconds and score."""
    shown = list(points.items())[:MAX_AGENTS]
    places = {name: (math.log10(max(seconds, 0.01)), score) for name, (seconds, score) in shown}
    widest = LETTER_WIDTH * max(len(svg.short(name)) for name in places)
    x = Scale.over([at for at, _ in places.values()], 66, WIDTH - 16 - widest, logarithmic=True)
    y = Scale.over([score for _, score in places.values()], HEIGHT - 46, 40)
    spots = {name: (x(at), y(score)) for name, (at, score) in places.items()}
    taken = [Box(across - 2, across + 2, down) for across, down in spots.values()]
    parts = svg.axes(x, y, "Seconds to train, compiling included", "Mean score")
    for name, spot in spots.items():
        label = svg.short(name)
        taken.append(box := _label_box(spot, LETTER_WIDTH * len(label), taken))
        edge, anchor = (box.left, "start") if box.left > spot[0] else (box.right, "end")
        parts += [svg.line([spot, (edge, box.level)], svg.GREY), svg.text(edge, box.level, label, anchor)]
    parts += [svg.dot(*spot, COLOURS[0]) for spot in spots.values()]
    return svg.document(title, WIDTH, HEIGHT, parts)


def estimates(title: str, panels: dict[str, Pairs]) -> str:
    """A panel for each estimator, with each policy's estimate over its true value."""
    key = (
        "Trusted estimates are blue, with their intervals; others are grey. On the "
        "dashed line, they are right."
    )
    parts = [svg.text(14, 36, key)]
    for n, (name, pairs) in enumerate(panels.items()):
        left, top = 66 + n % 3 * 248, 72 + n // 3 * 236
        points = [(score.discounted_return, each) for each, score in pairs]
        trusted = [(truth, each) for truth, each in points if each.trusted]
        x = Scale.over([truth for truth, _ in points], left, left + 178)
        y = Scale.over([value for truth, each in points for value in (truth, each.value)], top + 170, top)
        parts += [
            *svg.axes(x, y, "True discounted return", "Estimate"),
            svg.text(left, top - 12, name, style='font-weight="bold"'),
        ]
        for truth, each in trusted:
            bar = [(x(truth), y(end)) for end in (max(each.low, y.low), min(each.high, y.high))]
            parts.append(svg.line(bar, svg.PALE))
        ends = max(x.low, y.low), min(x.high, y.high)
        parts.append(svg.line([(x(end), y(end)) for end in ends], svg.INK, dashed=True))
        parts += [svg.dot(x(truth), y(each.value), svg.GREY, 3) for truth, each in points if not each.trusted]
        parts += [svg.dot(x(truth), y(each.value), COLOURS[0], 3) for truth, each in trusted]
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
