"""The tables that the book's performance page includes."""
from collections import defaultdict
from itertools import groupby
from statistics import geometric_mean

from . import suites
from .figures import FILE, LIBRARIES, PLACEMENTS

LOSS = 0.95
# Each table of targets, and the beginnings of the names of the peers' cases in it.
TABLES = {"messages": ("p2p/",), "collectives": ("coll/",), "one-sided": ("rma/",), "objects": ("object/", "launch"),
          "applications": ("app/",)}


def size(number):
    for unit, step in ("Gi", 1 << 30), ("Mi", 1 << 20), ("Ki", 1 << 10):
        if number and number % step == 0:
            return f"{number // step} {unit}"
    return f"{number:,}" if number else ""


def duration(nanoseconds, digits=3):
    unit, step = next(pair for pair in (("s", 1e9), ("ms", 1e6), ("µs", 1e3), ("ns", 0)) if nanoseconds >= pair[1])
    return f"{float(f'{nanoseconds / (step or 1):.{digits}g}'):g} {unit}"


def lead(ratio):
    if not ratio:
        return ""
    return f"**{ratio:.2f}**" if ratio < LOSS else f"{ratio:.2f}" if ratio < 10 else f"{ratio:.0f}"


def title(case):
    return f"`{case.name}`" + ("" if case.ranks == 2 else f", {case.ranks} ranks")


def table(headings, lines):
    return "\n".join("| " + " | ".join(map(str, cells)) + " |" for cells in [headings, ["---"] * len(headings), *lines])


def side_by_side(rows):
    def cells(row):
        best = row.shown.best
        other = f"{duration(row.shown[best])}, {LIBRARIES[best]}" if best else ""
        return title(row.case), size(row.case.size), duration(row.shown["rmpi"]), other
    lines = ([*cells(row), *(lead(row.ratio(where)) for where in PLACEMENTS)] for row in rows)
    return table(["Case", "Size", "rmpi", "Best other", "Near", "Far"], lines)


def files(rows):
    """A line for each case, with its sizes side by side."""
    def cell(row):
        return f"{duration(row.shown['rmpi'])}, {lead(row.shown.ratio)}"
    lines = [list(line) for _, line in groupby(rows, key=lambda row: row.case[:2])]
    sizes = [f"{size(row.case.size)}B" for line in lines[:1] for row in line]
    return table(["Case", *sizes], ([title(line[0].case), *map(cell, line)] for line in lines))


def waiting(rows):
    def figure(row):
        nanoseconds = row.shown["rmpi"]
        return f"{nanoseconds / 1e7:.2f}% of a core" if row.case.name.endswith("idle_cpu") else duration(nanoseconds)
    return table(["Case", "Size", "Takes"], ([title(row.case), size(row.case.size), figure(row)] for row in rows))


def is_wide_loss(row):
    return any(medians.ratio < suites.WIDE_TARGET for medians in row.placements.values())


def wide_families(rows):
    families = defaultdict(list)
    for row in rows:
        families[row.case.name.split("/")[1], row.case.ranks].append(row)

    def line(name, ranks):
        ratios = [row.shown.ratio for row in families[name, ranks]]
        losses = sum(map(is_wide_loss, families[name, ranks]))
        return f"`{name}`", ranks, len(ratios), lead(geometric_mean(ratios)), lead(min(ratios)), losses
    lines = (line(name, ranks) for name in suites.WIDE for ranks in suites.WIDE[name] if (name, ranks) in families)
    return table(["Family", "Ranks", "Cases", "Mean lead", "Least lead", "Losses"], lines)


def summary(sets):
    def line(name, rows):
        ratios = [row.shown.ratio for row in rows]
        return name, len(rows), lead(geometric_mean(ratios)), sum(ratio < suites.WIDE_TARGET for ratio in ratios)
    lines = (line(name, rows) for name, rows in sets.items() if rows)
    return table(["Cases", "How many", "Mean lead", "More than 10% behind"], lines)


def write(known):
    def named(beginning):
        return [row for case, row in sorted(known.items()) if case.name.startswith(beginning)]
    targeted = [known[case] for case in suites.TARGETS if case in known]
    parts = {name: [row for row in targeted if suites.peer_case(row.case).name.startswith(beginnings)]
             for name, beginnings in TABLES.items()}
    core = [row for name, rows in parts.items() if name != "applications" for row in rows]
    texts = {name: side_by_side(rows) for name, rows in parts.items()} | {
        "files": files(named("io/")),
        "waiting": waiting(named("waiting/")),
        "wide": wide_families(named("wide/")),
        "wide-losses": side_by_side(filter(is_wide_loss, named("wide/"))),
        "summary": summary({"the core cases": core, "the core cases that are not one-sided":
                            [row for row in core if row not in parts["one-sided"]],
                            "applications": parts["applications"], "files": named("io/"), "the wide cases": named("wide/")}),
    }
    for name, text in texts.items():
        (FILE.parent / f"{name}.md").write_text(text + "\n")
