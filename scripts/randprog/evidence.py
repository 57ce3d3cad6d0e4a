"""Finds what a layout really changed in a binary, since a result that equals its baseline would pass any comparison."""

import re
import struct
from dataclasses import dataclass
from pathlib import Path

SHT_SYMTAB, STT_FUNC = 2, 2


@dataclass(frozen=True)
class Symbol:
    address: int
    size: int
    name: str
    is_function: bool


@dataclass(frozen=True)
class Evidence:
    split: bool
    cloned: bool
    reordered: bool
    cold_runs: int  # The inputs that ran code in a cold part.
    runs: int


def symbols(path: Path) -> list[Symbol]:
    """The symbols of a 64-bit little-endian ELF file that have a size, by address."""
    data = path.read_bytes()
    start, count = struct.unpack_from("<40xQ12xH", data)
    sections = list(struct.iter_unpack("<4xI16xQQI20x", data[start : start + 64 * count]))
    found = []
    for kind, offset, length, link in sections:
        if kind == SHT_SYMTAB:
            names = sections[link][1]
            for name, info, address, size in struct.iter_unpack("<IB3xQQ", data[offset : offset + length]):
                text = data[names + name : data.index(0, names + name)].decode(errors="replace")
                found.append(Symbol(address, size, text, info & 15 == STT_FUNC))
    return sorted((symbol for symbol in found if symbol.size), key=lambda symbol: symbol.address)


def gather(baseline: Path, result: Path, verify_output: str, error_outputs: list[str]) -> Evidence:
    """`error_outputs` are those of the result's runs, which list the return addresses of the calls of `visit`."""
    before, after = symbols(baseline), symbols(result)
    cold_parts = [symbol for symbol in after if symbol.name.endswith(".cold")]
    origin = next(symbol.address for symbol in after if symbol.name == "visit")

    def ran_cold_part(text: str) -> bool:
        returns = [origin + int(offset) for offset in re.findall(r"^visited (-?\d+)$", text, re.MULTILINE)]
        return any(0 < address - part.address <= part.size for address in returns for part in cold_parts)

    common = {s.name for s in before if s.is_function} & {s.name for s in after if s.is_function}
    return Evidence(
        split=bool(cold_parts),
        # Clones have no symbols. `verify` finds them in the result's address map.
        cloned=bool(re.search(r"^clones: +[1-9]", verify_output, re.MULTILINE)),
        reordered=[s.name for s in before if s.name in common] != [s.name for s in after if s.name in common],
        cold_runs=sum(map(ran_cold_part, error_outputs)),
        runs=len(error_outputs),
    )
