"""Markdown tables."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

Value = TypeVar("Value")
Column = dict[str, str]  # cells by row name
MEAN = "Geometric mean"


def with_mean(
    values: Mapping[str, Value], workloads: int, mean: Callable[[list[Value]], Value], show: Callable[[Value], str]
) -> Column:
    """A cell for each workload, then one for their mean, which says so if some of the `workloads` are absent."""
    column = {name: show(value) for name, value in values.items()}
    if workloads > 1:
        note = f" over {len(values)}" if len(values) < workloads else ""
        column[MEAN] = show(mean(list(values.values()))) + note
    return column


def print_table(
    title: str, caption: str, rows: Sequence[str], columns: Mapping[str, Column], corner: str = "Workload"
) -> None:
    if any(MEAN in column for column in columns.values()):
        rows = [*rows, MEAN]
    lines = [[corner, *columns], ["---"] * (len(columns) + 1)]
    lines += [[row, *(column.get(row, "") for column in columns.values())] for row in rows]
    print(
        f"## {title}\n\n{caption}\n", *(f"| {' | '.join(line)} |" for line in lines), sep="\n", end="\n\n", flush=True
    )
