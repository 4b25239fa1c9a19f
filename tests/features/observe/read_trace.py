"""Usage: read_trace.py FILE

Checks that a --trace file keeps the rules of the Trace Event format, and prints how many events it
has of each kind, as lines of "COUNT KIND".
"""

import json
import sys
from collections import Counter
from typing import Any

Event = dict[str, Any]


def place_of(event: Event) -> tuple[int, int, float]:
    return event["pid"], event["tid"], event["ts"]


def pairs_of(events: list[Event], first: str, last: str) -> list[tuple[Event, Event]]:
    """Joins the events of two phases by their ids."""
    starts = [event for event in events if event["ph"] == first]
    ends = {event["id"]: event for event in events if event["ph"] == last}
    assert sorted(event["id"] for event in starts) == sorted(ends), "an id lacks its partner"
    pairs = [(start, ends[start["id"]]) for start in starts]
    for start, end in pairs:
        assert 0 <= start["ts"] <= end["ts"], (start, end)
        assert (start["name"], start["cat"]) == (end["name"], end["cat"]), (start, end)
    return pairs


def count_kinds(events: list[Event]) -> Counter[str]:
    tracks = {(e["pid"], e["tid"]): e["args"]["name"] for e in events if e["name"] == "thread_name"}
    packets = {place_of(event): event for event in events if event["ph"] == "X"}
    kinds = Counter(f"track {name}" for name in tracks.values())

    for event in events:
        assert (event["pid"], event["tid"]) in tracks or event["cat"] == "cut", event
        if event["ph"] == "X":
            kinds.update([event["cat"], f"{event['cat']} {event['name']}"])
        elif event["ph"] == "i":
            kinds[f"mark {event['name']}"] += 1
    for tail, head in pairs_of(events, "s", "f"):
        sent, arrived = packets[place_of(tail)], packets[place_of(head)]
        assert (sent["name"], sent["args"]) == (arrived["name"], arrived["args"]), (sent, arrived)
        kinds["arrow"] += 1
    for begin, _ in pairs_of(events, "b", "e"):
        kinds[f"span {begin['name'].split(' ', 2)[2]}: {begin['args']['outcome']}"] += 1
    return kinds


def main() -> None:
    with open(sys.argv[1], encoding="utf-8") as file:
        events = json.load(file)["traceEvents"]
    for kind, count in sorted(count_kinds(events).items()):
        print(count, kind)


if __name__ == "__main__":
    main()
