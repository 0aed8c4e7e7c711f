"""Results as Markdown and as a chart."""

import json
from collections.abc import Iterator
from pathlib import Path

import matplotlib.pyplot as plt
from tables import number, table

from .results import LOSS, Results, Rival, losses, means, scores, thread_label

COLOURS = ("#0b6fb8", "#e07b00")


def ratio(rival: Rival | None) -> str:
    return f"{rival.ratio:.2f}" if rival else "none"


def title(results: Results) -> str:
    return f"{results['set']}, {results['device']}"


def markdown(runs: list[Results]) -> Iterator[str]:
    """The means of every run, the cases of the first, and all losses."""
    groups = [(run, threads, of) for run in runs for threads, of in scores(run).items()]
    yield from table(
        ["Set", "Cases", "Threads", *(name.capitalize() for name in means(groups[0][2]))],
        [
            [title(run), str(len(of)), threads, *(f"{mean:.2f}" for mean in means(of).values())]
            for run, threads, of in groups
        ],
        text_columns=1,
    )

    first = scores(runs[0])
    header = ["Case", "Best of four", "Its µs", "Our µs", "Floor µs"]
    header += [
        f"Against {of}, {thread_label(threads)}" for threads in first for of in ("four", "six")
    ]
    rows = []
    for across in zip(*first.values(), strict=True):
        s = across[0]
        rival = [s.main.name, number(s.main.us)] if s.main else ["none", ""]
        ratios = [ratio(rival) for score in across for rival in (score.main, score.overall)]
        rows.append([s.case.name, *rival, number(s.us), number(s.floor_us), *ratios])
    yield from table(header, rows, text_columns=2)

    lost = [
        [title(run), case.describe(), rival.name, threads, ratio(rival)]
        for run, threads, of in groups
        for case, rival in losses(of)
    ]
    if lost:
        yield from table(["Set", f"Case below {LOSS}", "Peer", "Threads", "Ratio"], lost, 3)
    else:
        yield f"No case is below {LOSS} of its best peer.\n"
    versions = ", ".join(f"{name} {version}" for name, version in runs[0]["versions"].items())
    yield f"{runs[0]['machine']}. {versions}."


def chart(results: Results, path: Path) -> None:
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": json.dumps(results["set"])})
    by_threads = scores(results)
    ratios = {
        threads: {score.case.name: score.main.ratio for score in of if score.main}
        for threads, of in by_threads.items()
    }
    names = sorted(ratios["1"], key=ratios["1"].__getitem__)
    figure, axes = plt.subplots(figsize=(8, 1.2 + 0.26 * len(names)), layout="constrained")
    height = 0.8 / len(ratios)
    for i, (threads, of) in enumerate(ratios.items()):
        rows = [row + 0.4 - (i + 0.5) * height for row in range(len(names))]
        lengths = [of[name] - 1 for name in names]
        axes.barh(rows, lengths, height, left=1, color=COLOURS[i], label=thread_label(threads))
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_xlabel("Times as fast as the best of oneDNN, ONNX Runtime, PyTorch and NumPy")
    axes.set_yticks(range(len(names)), names)
    axes.set_axisbelow(True)
    axes.margins(y=0.01)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.grid(axis="x", color="#dddddd")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower right", frameon=False)
    figure.savefig(path, metadata={"Date": None, "Creator": None})
