"""Running the libraries in turn, and taking medians within each placement of the cores."""
import statistics
import time
from collections import Counter, defaultdict

from . import libraries
from .figures import Case, Medians, Row
from .suites import peer_case

ENOUGH = 3  # samples of each library that settle a suite
EXTRA_ROUNDS = 4


def collect(suite, rounds):
    """Return the times by (library, case) and placement.

    Each turn runs the library that has the fewest samples in the present placement. A run during which the cores moved
    is thrown away. After `rounds` turns for each, it goes on only until all have run in one placement.
    """
    runs = [("rmpi", name) for name in suite.filters] + [(peer, suite.peer_filter) for peer in suite.peers]
    placement = libraries.placement if suite.is_placed else lambda: "any"
    # Only the targets of targets.tsv depend on the placement, so only they wait for near.
    settling = ("near", "any") if suite.required else ("near", "far", "any")
    times, kept, expected = defaultdict(lambda: defaultdict(list)), Counter(), {}

    def least(where):
        return min(kept[run, where] for run in runs)

    for turn in range((rounds + EXTRA_ROUNDS) * len(runs)):
        is_overtime = turn >= rounds * len(runs)
        if max(map(least, settling)) >= ENOUGH or is_overtime and max(map(least, ("near", "far", "any"))):
            break
        before = placement()
        if least(before) >= ENOUGH:
            time.sleep(1)
            continue
        library, name_filter = run = min(runs, key=lambda run: kept[run, before])
        found, digests = libraries.run(library, suite, name_filter)
        for (name, size), digest in digests.items():
            if expected.setdefault((name, size), digest) != digest:
                raise libraries.Failure(f"{library} has other results than the first run: {name}, size {size}")
        if placement() == before:
            kept[run, before] += 1
            for (name, size), nanoseconds in found.items():
                times[library, Case(suite.ranks, name, size)][before].append(nanoseconds)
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
