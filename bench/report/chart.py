"""The README's chart: upload times of the four large reference problems."""

from matplotlib import rc_context
from matplotlib.figure import Figure

from tables import REFERENCE, number

WAYS = {
    "flatten": ("flatten by hand", "#b8bec6"),
    "pinned": ("… into a pinned buffer", "#b8bec6"),
    "expert": ("… on all cores", "#b8bec6"),
    "streamed": ("… sent block by block", "#b8bec6"),
    "ferry": ("ferry::upload", "#0b6bcb"),
    "link": ("the link alone", "#e1e4e8"),
}


def draw(results, path):
    times = {shape: [results.value(f"{shape}/large/fresh", f"upload/{way}") for way in WAYS] for shape in REFERENCE}
    if not all(map(all, times.values())):
        raise SystemExit(f"The chart needs the large fresh uploads of {', '.join(REFERENCE)}, by {', '.join(WAYS)}.")
    labels, colours = zip(*WAYS.values())
    ours = list(WAYS).index("ferry")
    figure = Figure(figsize=(9.6, 2.7), layout="constrained")
    panels = figure.subplots(1, len(times), sharex=True, sharey=True)
    for panel, (shape, values) in zip(panels, times.items()):
        bars = panel.barh(labels, values, color=colours, height=0.7)
        panel.bar_label(bars, map(number, values), padding=3)[ours].set(color=colours[ours], weight="bold")
        size = results.value(f"{shape}/large/fresh", "upload/link", "bytes")
        panel.set_title(f"{shape}, {number(size / 1e6)} MB", loc="left", size=10)
        panel.spines[["top", "right", "bottom"]].set_visible(False)
        panel.tick_params(left=False)
    panels[0].set(xticks=[], xlim=(0, 1.25 * max(map(max, times.values()))))
    panels[0].invert_yaxis()
    panels[0].get_yticklabels()[ours].set(color=colours[ours], weight="bold")
    figure.suptitle(f"Milliseconds from host structure to usable on the device ({results.hardware()})", size=11)
    # The same results give the same file.
    with rc_context({"svg.hashsalt": "ferry"}):
        figure.savefig(path, metadata={"Date": None})
