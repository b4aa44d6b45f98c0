"""Tables and a chart of speeds: for each case, each library's time for a copy over its own."""

import statistics
from pathlib import Path

Speeds = dict[str, dict[str, float]]


def libraries(speeds: Speeds) -> list[str]:
    return list(dict.fromkeys(library for row in speeds.values() for library in row))


def lead(row: dict[str, float]) -> dict[str, float]:
    """One more column, which is empty if no peer takes the case."""
    peers = [speed for library, speed in row.items() if library != "riffle"]
    return {"riffle / fastest peer": row["riffle"] / max(peers)} if peers else {}


def table(speeds: Speeds) -> str:
    led = {case: row | lead(row) for case, row in speeds.items()}
    names = list(dict.fromkeys([*libraries(speeds), *libraries(led)]))
    rows = [["case", *names], ["---"] * (len(names) + 1)]
    for case, row in led.items():
        rows.append([case, *(f"{row[name]:.2f}" if name in row else "" for name in names)])
    columns = [[row[name] for row in led.values() if name in row] for name in names]
    rows.append(["**geometric mean**", *(f"{statistics.geometric_mean(column):.2f}" for column in columns)])
    rows.append(["**least**", *(f"{min(column):.2f}" for column in columns)])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def chart(speeds: Speeds, title: str, path: Path) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 1.4 + 0.19 * len(speeds)), layout="constrained")
    axes = figure.subplots()
    cases = list(speeds)
    axes.barh(cases, [row["riffle"] for row in speeds.values()], color="#9ecae1", label="riffle")
    for name, marker in zip([name for name in libraries(speeds) if name != "riffle"], "osD^vP", strict=False):
        have = [case for case in cases if name in speeds[case]]
        axes.plot([speeds[case][name] for case in have], have, marker, markersize=4, label=name)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xlabel="speed beside a copy", ylim=(len(cases), -1))
    axes.tick_params(axis="y", labelsize=8)
    figure.suptitle(title, fontsize=10)
    figure.legend(loc="outside lower center", ncols=7, fontsize=8)
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)
