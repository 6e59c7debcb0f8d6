"""Running the libraries in turn, and taking medians within each placement of the cores."""
import statistics
import sys
from collections import Counter, defaultdict

from . import libraries
from .figures import Case, Medians, Row
from .suites import peer_case

ENOUGH = 3  # samples of each library that settle a suite


def collect(suite, rounds):
    """Return the times by (library, case) and placement. A run during which the cores moved is thrown away."""
    runs = [("rmpi", name) for name in suite.filters] + [(peer, suite.peer_filter) for peer in suite.peers]
    placement = libraries.placement if suite.is_placed else lambda: "any"
    # Only the targets of targets.tsv depend on the placement, so only they wait for near.
    settling = ("near", "any") if suite.required else ("near", "far", "any")
    times, kept, expected = defaultdict(lambda: defaultdict(list)), Counter(), {}
    for _ in range(rounds):
        for library, name_filter in runs:
            before = placement()
            found, digests = libraries.run(library, suite, name_filter)
            for (name, size), digest in digests.items():
                if expected.setdefault((name, size), digest) != digest:
                    sys.exit(f"{name} at size {size} gave other results on {library} than in rmpi's first run")
            if placement() == before:
                kept[library, name_filter, before] += 1
                for (name, size), nanoseconds in found.items():
                    times[library, Case(suite.ranks, name, size)][before].append(nanoseconds)
        if any(all(kept[library, name, where] >= ENOUGH for library, name in runs) for where in settling):
            break
    return times


def sample(suite, rounds):
    """Return a row for each case of the suite. It has the placements in which every library ran."""
    times, rows = collect(suite, rounds), []
    for case in [case for library, case in times if library == "rmpi"]:
        samples = {"rmpi": times["rmpi", case]}
        if any((peer, peer_case(case)) in times for peer in suite.peers):
            samples |= {peer: times.get((peer, peer_case(case)), {}) for peer in suite.peers}
        placements = {
            where: Medians({library: round(statistics.median(ran[where]), 1) for library, ran in samples.items()})
            for where in samples["rmpi"] if all(where in ran for ran in samples.values())}
        if placements:
            rows.append(Row(case, placements))
    return rows
