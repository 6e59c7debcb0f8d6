"""The measured medians, and the file in the book that keeps them."""
import csv
from pathlib import Path
from typing import NamedTuple

BOOK = Path(__file__).resolve().parents[4] / "book" / "src"
FILE = BOOK / "measured" / "medians.tsv"
LIBRARIES = {"rmpi": "rmpi", "mpich": "MPICH", "openmpi": "Open MPI", "intel": "Intel MPI"}
PLACEMENTS = ("near", "far")


class Case(NamedTuple):
    ranks: int
    name: str
    size: int


class Medians(dict):
    """Nanoseconds by library, for one case in one placement."""

    @property
    def best(self):
        """The fastest peer, if any ran."""
        return min(sorted(self.keys() - {"rmpi"}), key=self.get, default=None)

    @property
    def ratio(self):
        """How many times as fast as that rmpi is."""
        return self.best and self[self.best] / self["rmpi"]


class Row(NamedTuple):
    case: Case
    placements: dict  # Medians by "near" and "far", or by "any" if those are not told apart

    @property
    def shown(self):
        """The medians that stand for the case: those of near, if it occurred."""
        return self.placements.get("near") or next(iter(self.placements.values()))

    def ratio(self, placement):
        return self.placements[placement].ratio if placement in self.placements else None


def load():
    """Return the saved rows by case."""
    rows = {}
    if not FILE.exists():
        return rows
    with open(FILE) as table:
        for line in csv.DictReader(table, delimiter="\t"):
            case = Case(int(line["ranks"]), line["case"], int(line["size"]))
            medians = Medians({library: float(line[library]) for library in LIBRARIES if line[library] != "-"})
            rows.setdefault(case, Row(case, {})).placements[line["placement"]] = medians
    return rows


def renew(known, rows):
    """Put the rows' placements in the place of the known ones, and save all."""
    for row in rows:
        known.setdefault(row.case, row).placements.update(row.placements)
    FILE.parent.mkdir(exist_ok=True)
    with open(FILE, "w") as table:
        print("ranks", "case", "size", "placement", *LIBRARIES, sep="\t", file=table)
        for case, row in sorted(known.items()):
            for placement, medians in sorted(row.placements.items()):
                print(*case, placement, *(medians.get(library, "-") for library in LIBRARIES), sep="\t", file=table)
