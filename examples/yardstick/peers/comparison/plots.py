"""The book's plots of time against size. This module runs by itself, in a Python that has matplotlib."""
import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

from . import figures
from .tables import duration, size

# The cases of wide/curve/ that are drawn.
TITLES = {"pingpong": "Ping-pong, one way", "fresh": "Ping-pong of data that is written and read, one way",
          "exchange": "Exchange between two ranks", "bcast": "Broadcast of data that is written and read",
          "allreduce": "All-reduce of data that is written and read", "put": "Put and flush"}
STYLES = {"rmpi": {"color": "#d55e00", "linewidth": 2.2, "zorder": 3}, "mpich": {"color": "#0072b2", "linestyle": "--"},
          "openmpi": {"color": "#009e73", "linestyle": "-."}, "intel": {"color": "#555555", "linestyle": ":"}}


def draw(title, rows):
    """A curve for each library, above those of rmpi's lead in each placement."""
    figure = Figure(figsize=(7, 5), layout="constrained")
    times, leads = figure.subplots(2, sharex=True, height_ratios=[3, 1])
    curves = {where: {row.case.size: row.placements[where] for row in rows if where in row.placements}
              for where in figures.PLACEMENTS}
    shown = max(curves, key=lambda where: len(curves[where]))
    for library, label in figures.LIBRARIES.items():
        points = [(bytes, medians[library]) for bytes, medians in curves[shown].items() if library in medians]
        times.loglog(*zip(*points), label=label, **STYLES[library])
    for where, curve in curves.items():
        if curve:
            leads.loglog(list(curve), [medians.ratio for medians in curve.values()], label=where, marker=".",
                         color=STYLES["rmpi"]["color"], alpha=1 if where == shown else 0.4)
    times.set(title=f"{title} (2 ranks, {shown})", ylabel="time")
    times.yaxis.set_major_formatter(FuncFormatter(lambda nanoseconds, _: duration(nanoseconds, digits=1)))
    leads.axhline(1, color="black", linewidth=0.8)
    leads.set_xscale("log", base=2)
    leads.set_yscale("log", base=2)
    leads.set_ylim(min(leads.get_ylim()[0], 0.48), max(leads.get_ylim()[1], 2.1))
    leads.set(xlabel="bytes", ylabel="rmpi's lead", xticks=[16**power for power in range(7)],
              xlim=(rows[0].case.size / 1.5, rows[-1].case.size * 1.5))
    leads.xaxis.set_major_formatter(FuncFormatter(lambda bytes, _: size(int(bytes))))
    leads.yaxis.set_major_formatter(FuncFormatter(lambda ratio, _: f"{ratio:g}"))
    leads.yaxis.set_minor_formatter(NullFormatter())
    for axes in times, leads:
        axes.grid(alpha=0.3)
    times.legend()
    leads.legend(ncols=2, fontsize="small")
    return figure


def main():
    # The same figures then give the same file.
    matplotlib.rcParams.update({"svg.hashsalt": "rmpi", "svg.fonttype": "none"})
    known, directory = figures.load(), figures.BOOK / "plots"
    directory.mkdir(exist_ok=True)
    for name, title in TITLES.items():
        if rows := [row for case, row in sorted(known.items()) if case.name == f"wide/curve/{name}"]:
            draw(title, rows).savefig(directory / f"{name}.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
