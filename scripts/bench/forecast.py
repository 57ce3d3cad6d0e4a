"""The forecast of taken branches, beside what each relinked binary does on the input that was recorded."""

from bench.layouts import Contest
from bench.table import Column, print_table

TOLERANCE = 0.03


def report(contests: list[Contest]) -> bool:
    """Prints the table, and says whether every forecast was within the tolerance."""
    columns: dict[str, Column] = {"Baseline, millions": {}, "Forecast": {}, "Relinked": {}, "Error": {}}
    errors = []
    for contest in contests:
        workload = contest.workload
        build, summary = contest.ours(contest.samplings[0])
        before, after = (workload.trace(binary, "train").counts[0] for binary in (workload.baseline, build.binary))
        forecast = before * (1 - summary["binaries"][0]["taken_branches_saved"])
        errors.append(forecast / after - 1)
        cells = [*(f"{count / 1e6:.1f}" for count in (before, forecast, after)), f"{errors[-1]:+.2%}"]
        for column, cell in zip(columns.values(), cells, strict=True):
            column[workload.name] = cell
    caption = (
        "Taken branches of the whole process on the `train` input, as `branchtrace` counts them."
        f" The forecasts are from one recording each, at period {contests[0].samplings[0].period}."
    )
    print_table("The forecast", caption, [contest.workload.name for contest in contests], columns)
    return all(abs(error) <= TOLERANCE for error in errors)
