"""Which programs run which cases, and what each case must reach."""
import csv
import os
from collections import defaultdict
from dataclasses import dataclass, field

from .figures import Case
from .libraries import PACKAGES, PEERS_DIRECTORY

NOISE = 0.95  # a ratio within 5% of a target of targets.tsv meets it
WIDE_TARGET = 0.91  # at most 10% more time than the best peer
# The families of wide cases, and the rank counts that each is run with.
WIDE = {"curve": [2], "message": [2], "type": [2], "future": [2], "window": [2], "many": [2], "threads": [2],
        "group": [2, 3, 5, 16], "value": [2, 3, 5, 16], "contended": [2, 3, 5, 16]}

with open(PEERS_DIRECTORY / "targets.tsv") as table:
    TARGETS = {Case(int(row["ranks"]), row["case"], int(row["bytes"])): row
               for row in csv.DictReader(table, delimiter="\t")}


@dataclass
class Suite:
    """Cases that all libraries run in turn."""
    ranks: int
    filters: list  # rmpi runs once with each
    peer_filter: str | None  # None if the peers have no such cases
    required: set = field(default_factory=set)

    def is_in(self, *families):
        return self.filters[0].startswith(families)

    @property
    def program(self):
        return "wide" if self.is_in("wide/") else "apps" if self.is_in("app/") else "yardstick"

    @property
    def has_threads(self):
        return self.is_in("wide/threads/")

    @property
    def peers(self):
        # With more ranks than cores MPICH never yields, and takes a thousand times longer than the others.
        is_crowded = self.ranks > len(os.sched_getaffinity(0))
        # Intel MPI's interleaved writes can take longer than all the other file cases together.
        is_left_out = {"mpich": is_crowded, "intel": self.is_in("io/")}
        return [name for name in PACKAGES if self.peer_filter and not is_left_out.get(name)]

    @property
    def is_placed(self):
        """Whether near and far are told apart. The other runs last longer than a placement does."""
        return not self.is_in("io/", "waiting/")

    @property
    def rounds(self):
        return 3 if not self.is_placed else 5 if self.program == "wide" else 12


def family(ranks, name):
    """The filter that runs a case: its whole family on two ranks, itself otherwise."""
    return name.rpartition("/")[0] + "/" if ranks == 2 and "/" in name else name


def chosen(beginnings):
    """Yield the suites of the cases whose names have one of these beginnings."""
    targeted = defaultdict(list)
    for case in TARGETS:
        if case.name.startswith(tuple(beginnings)):
            targeted[case.ranks, family(case.ranks, peer_case(case).name)].append(case)
    for (ranks, peer_filter), cases in targeted.items():
        # Where a case borrows another family's twin, that of its own family is not run.
        filters = {family(ranks, case.name) if case == peer_case(case) else case.name for case in cases}
        yield Suite(ranks, sorted(filters), peer_filter, set(cases))
    others = [(3, "io/"), (2, "waiting/")] + [(ranks, f"wide/{name}/") for name in WIDE for ranks in WIDE[name]]
    for ranks, name in others:
        narrowest = {max(name, given, key=len) for given in beginnings
                     if name.startswith(given) or given.startswith(name)}
        for chosen_name in sorted(narrowest):
            yield Suite(ranks, [chosen_name], None if name == "waiting/" else chosen_name)


def peer_case(case):
    """The case of the C programs that one of rmpi's is compared with."""
    return case._replace(name=TARGETS[case]["peer_case"]) if case in TARGETS else case


def target(case):
    """How many times as fast as the best peer a case must be, if it has a target."""
    if case.name.startswith("wide/"):
        return WIDE_TARGET
    return float(TARGETS[case]["times_faster"]) if case in TARGETS else None


def verdict(row):
    wanted, shown = target(row.case), row.shown
    if not (wanted and shown.ratio):
        return "no target"
    if row.case not in TARGETS:
        return "met" if shown.ratio >= wanted else "SHORT"
    # The targets are for near. Far, rmpi must not be slower.
    if row.placements.keys() == {"far"}:
        return "far only" if shown.ratio >= NOISE * min(wanted, 1) else "SHORT"
    return "met" if shown.ratio >= NOISE * wanted else "SHORT"
