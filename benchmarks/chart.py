"""Draws each peer's time over glbackend's."""

from __future__ import annotations

from pathlib import Path

from matplotlib.figure import Figure

_MARKERS = "os^D"


def draw(
    ours: dict[str, float], peers: dict[str, dict[str, float]], title: str, path: Path
) -> None:
    names = list(ours)
    figure = Figure(figsize=(8, 1.4 + 0.26 * len(names)), layout="constrained")
    axes = figure.subplots()
    for marker, (peer, times) in zip(_MARKERS, peers.items(), strict=False):
        rows = [row for row, name in enumerate(names) if name in times]
        ratios = [times[names[row]] / ours[names[row]] for row in rows]
        axes.scatter(ratios, rows, marker=marker, label=peer, zorder=3)
    axes.axvline(1, color="black", linewidth=1)
    axes.set(xscale="log", ylim=(len(names) - 0.4, -0.6))
    axes.set_xlabel("peer's time / glbackend's time (right of the line, glbackend is faster)")
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set_yticks(range(len(names)), names)
    axes.set_title(title)
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    figure.savefig(path, dpi=90)
