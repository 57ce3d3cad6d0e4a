"""How the time and memory of `hotblocks layout` grow with the recording."""

import os
import struct
from pathlib import Path

from bench.layouts import OURS, Tools
from bench.process import progress, run
from bench.table import print_table
from bench.workload import Layout, Sampling, Workload

GROWTH = 10
RECORD_SAMPLE = 9
DATA_SECTION, FEATURE_BITS = slice(40, 56), slice(72, 104)  # in the header of a perf.data
SECTION = struct.Struct("<QQ")  # offset, size


def repeat_samples(source: Path, target: Path, copies: int) -> None:
    """Copies a `branchtrace` recording, whose samples follow all its other records, with the samples repeated."""
    content = memoryview(source.read_bytes())
    start, size = SECTION.unpack(content[DATA_SECTION])
    first_sample, end = start, start + size
    while (header := struct.unpack_from("<I2xH", content, first_sample))[0] != RECORD_SAMPLE:
        first_sample += header[1]
    added = (copies - 1) * (end - first_sample)
    table_end = end + SECTION.size * int.from_bytes(content[FEATURE_BITS], "little").bit_count()

    head = bytearray(content[:first_sample])
    head[DATA_SECTION] = SECTION.pack(start, size + added)
    features = [SECTION.pack(offset + added, length) for offset, length in SECTION.iter_unpack(content[end:table_end])]
    with target.open("wb") as file:
        file.writelines([head, *[content[first_sample:end]] * copies, *features, content[table_end:]])
        # Otherwise the kernel would be writing it out during the timed runs.
        file.flush()
        os.fsync(file.fileno())


def report(workload: Workload, tools: Tools, runs: int) -> None:
    original = workload.recording(Sampling())
    with workload.runner.draft() as draft:
        # Both are written afresh, so that the page cache holds them in the same way.
        recordings = {copies: draft / f"{copies}.data" for copies in (1, GROWTH)}
        progress(f"timing hotblocks on {GROWTH} times the samples of {original}")
        for copies, recording in recordings.items():
            repeat_samples(original, recording, copies)
        commands = [tools.layout_command(workload.baseline, path, Layout.named(draft)) for path in recordings.values()]
        for command in commands:
            run(*command)
        small, large = workload.runner.race([(command, 1) for command in commands], 3 * runs)
        rows = [f"{recording.stat().st_size / 1e6:,.0f} MB" for recording in recordings.values()]
    rows.append("Ratio")
    ratios = f"{large.wall / small.wall:.2f}, {large.peak_bytes / small.peak_bytes:.2f}"
    caption = (
        f"Wall time and peak memory on the recording of {workload.name}, and on its samples repeated {GROWTH} times:"
        f" medians of {3 * runs} interleaved runs, with a warm page cache."
    )
    column = dict(zip(rows, [str(small), str(large), ratios], strict=True))
    print_table("Scale", caption, rows, {OURS: column}, corner="Recording")
