"""A clang with a target, and the tools that it has beside it."""

import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from .process import run

TARGETS = ("x86_64", "aarch64")
DEFAULTS = ("clang-16:x86_64", "clang-19:x86_64", "clang-22:x86_64", "clang-19:aarch64", "clang-22:aarch64")
# QEMU's exact pointer authentication is many times slower than this one.
QEMU_VARIABLES = {"aarch64": {"QEMU_CPU": "max,pauth-impdef=on"}, "x86_64": {}}


@dataclass(frozen=True)
class Toolchain:
    name: str  # As --toolchain takes it.
    clang: str
    target: str
    version: int
    linkers: tuple[str, ...]
    has_lto_plugin: bool  # GNU ld and gold need it for LTO.
    llvm_ar: Path | None

    def compiler(self) -> list[str]:
        return [self.clang, *target_flags(self.target)]

    def emulator(self) -> list[str]:
        return [f"qemu-{self.target}", "-L", f"/usr/{self.target}-linux-gnu"] if target_flags(self.target) else []


def target_flags(target: str) -> list[str]:
    return [] if target == os.uname().machine else [f"--target={target}-linux-gnu"]


def find(name: str) -> Toolchain:
    """Looks at `CLANG[:TARGET]`. Raises ValueError if it cannot be used."""
    program, _, target = name.partition(":")
    target = target or os.uname().machine
    if target not in TARGETS:
        raise ValueError(f"the target of {name} is not one of {', '.join(TARGETS)}")
    found = shutil.which(program)
    if not found:
        raise ValueError(f"{program} is not installed")
    clang = os.path.abspath(found)
    version = re.search(r"clang version (\d+)", run([clang, "--version"], Path.cwd()).stdout)
    if not version:
        raise ValueError(f"{program} is not clang")

    def has(linker: str) -> bool:
        # With -###, the driver looks for the linker and runs nothing.
        answer = run([clang, *target_flags(target), f"-fuse-ld={linker}", "-###", os.devnull], Path.cwd())
        return answer.status == 0 and "error:" not in answer.stderr

    linkers = tuple(filter(has, ("lld", "bfd", "gold")))
    if not linkers:
        raise ValueError(f"{program} finds no linker for {target}")
    folder = Path(clang).resolve().parent
    plugin, archiver = folder.parent / "lib/LLVMgold.so", folder / "llvm-ar"
    return Toolchain(
        name, clang, target, int(version[1]), linkers, plugin.exists(), archiver if archiver.exists() else None
    )
