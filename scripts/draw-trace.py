#!/usr/bin/env python3
"""Usage: draw-trace.py TRACE [START_US END_US] >PICTURE.svg

Draws the QPs of a short --trace file, by default from its first packet to its last. The picture in
docs/debugging.md comes from the command that is shown there.
"""

import json
import sys
from dataclasses import dataclass
from html import escape
from typing import Any

Event = dict[str, Any]

WIDTH = 960
MARGIN = 20
ROW = 20
GAP = 130  # between two QPs, for the arrows
COLOURS = {"receive": "#cde7cf", "request": "#c9def5", "packet": "#445", "mark": "#c22"}


@dataclass
class Canvas:
    start_us: float
    end_us: float
    parts: list[str]

    def x(self, time_us: float) -> float:
        share = (time_us - self.start_us) / (self.end_us - self.start_us)
        return round(MARGIN + min(max(share, 0), 1) * (WIDTH - 2 * MARGIN), 1)

    def shows(self, event: Event) -> bool:
        return bool(self.start_us <= event["ts"] <= self.end_us)

    def text(self, x: float, y: float, text: str, style: str = "") -> None:
        self.parts.append(f'<text x="{x}" y="{y}" {style}>{escape(text)}</text>')

    def line(self, ends: tuple[float, float, float, float], colour: str, style: str = "") -> None:
        x1, y1, x2, y2 = ends
        self.parts.append(f'<path d="M{x1} {y1}L{x2} {y2}" stroke="{colour}" {style}/>')


def by_id(events: list[Event], phase: str) -> dict[int, Event]:
    return {event["id"]: event for event in events if event["ph"] == phase}


def stack_spans(canvas: Canvas, events: list[Event], tid: int) -> list[list[tuple[Event, Event]]]:
    """Puts each of the QP's requests in the first row that is free."""
    ends = by_id(events, "e")
    rows: list[list[tuple[Event, Event]]] = []
    for begin in by_id(events, "b").values():
        end = ends[begin["id"]]
        if begin["tid"] != tid or end["ts"] < canvas.start_us or begin["ts"] > canvas.end_us:
            continue
        free = [row for row in rows if row[-1][1]["ts"] < begin["ts"]]
        if free:
            free[0].append((begin, end))
        else:
            rows.append([(begin, end)])
    return rows


def draw_spans(canvas: Canvas, row: list[tuple[Event, Event]], y: float) -> None:
    for begin, end in row:
        name = begin["name"].split(" ", 2)[2]
        left, width = canvas.x(begin["ts"]), canvas.x(end["ts"]) - canvas.x(begin["ts"])
        canvas.parts.append(
            f'<rect x="{left}" y="{y}" width="{width:.1f}" height="{ROW - 3}" stroke="#889" '
            f'fill="{COLOURS.get(name, COLOURS["request"])}"/>')
        if width > 7 * len(name):
            canvas.text(round(left + 3, 1), y + ROW - 7, name)


def draw_packets(canvas: Canvas, events: list[Event], y_of: dict[int, float]) -> None:
    names = {(e["tid"], e["ts"]): e["name"] for e in events if e["ph"] == "X"}
    heads = by_id(events, "f")
    for number, tail in by_id(events, "s").items():
        head = heads[number]
        if not (canvas.shows(tail) and tail["tid"] in y_of and head["tid"] in y_of):
            continue
        x, y, head_y = canvas.x(tail["ts"]), y_of[tail["tid"]], y_of[head["tid"]]
        canvas.line((x, y, canvas.x(head["ts"]), head_y), COLOURS["packet"],
                    'marker-end="url(#head)"')
        y += 6 if head_y > y else -6
        canvas.text(0, 0, names[tail["tid"], tail["ts"]],
                    f'font-size="9" transform="translate({x - 3:.1f} {y}) rotate(-90)" '
                    f'text-anchor="{"end" if head_y > y else "start"}"')


def draw_marks(canvas: Canvas, events: list[Event], tid: int, y: float, label_y: float) -> None:
    """A mark that would cover the last one's label gets none."""
    free_from = 0.0
    for event in events:
        if event["ph"] != "i" or event["tid"] != tid or not canvas.shows(event):
            continue
        x = canvas.x(event["ts"])
        canvas.parts.append(f'<circle cx="{x}" cy="{y}" r="4" fill="{COLOURS["mark"]}"/>')
        if x >= free_from:
            label = event["cat"] if event["cat"] == "retransmission" else event["name"]
            label = label.split(",")[0]
            canvas.text(x, label_y, label, f'fill="{COLOURS["mark"]}"')
            free_from = x + 6.5 * len(label)


def draw(canvas: Canvas, events: list[Event]) -> float:
    """The first QP has its requests above its packets, and the others below. Returns the height."""
    qps = [e for e in events if e["name"] == "thread_name" and e["args"]["name"].startswith("QP")]
    y_of: dict[int, float] = {}
    y = float(MARGIN)
    for qp in qps:
        rows = stack_spans(canvas, events, qp["tid"])
        height = (len(rows) + 2) * ROW
        is_first = not y_of
        y_of[qp["tid"]] = line_y = y + height if is_first else y
        canvas.text(MARGIN, y + 12 if is_first else y + height, qp["args"]["name"],
                    'font-weight="bold"')
        for index, row in enumerate(rows):
            draw_spans(canvas, row, y + (index + 1) * ROW + 2)
        canvas.line((MARGIN, line_y, WIDTH - MARGIN, line_y), "#889")
        draw_marks(canvas, events, qp["tid"], line_y, line_y + (-7 if is_first else 16))
        y += height + GAP
    draw_packets(canvas, events, y_of)
    y += MARGIN - GAP
    canvas.text(WIDTH - MARGIN, y, f"{canvas.end_us - canvas.start_us:.0f} µs in all",
                'text-anchor="end"')
    return y + MARGIN


def main() -> None:
    if len(sys.argv) not in (2, 4):
        sys.exit(__doc__)
    with open(sys.argv[1], encoding="utf-8") as file:
        events = json.load(file)["traceEvents"]
    times = [float(time) for time in sys.argv[2:]] or [e["ts"] for e in events if e["ph"] == "X"]
    canvas = Canvas(min(times), max(times), [])
    height = draw(canvas, events)
    print(f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
          'font-family="sans-serif" font-size="12">\n'
          '<marker id="head" markerWidth="8" markerHeight="6" refX="8" refY="3" orient="auto">'
          f'<path d="M0 0L8 3L0 6z" fill="{COLOURS["packet"]}"/></marker>\n'
          '<rect width="100%" height="100%" fill="white"/>')
    print(*canvas.parts, "</svg>", sep="\n")


if __name__ == "__main__":
    main()
