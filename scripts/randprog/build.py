"""Chooses how a program is built, and writes its Makefile."""

import shlex
from dataclasses import dataclass
from pathlib import Path
from random import Random

from .program import Program
from .toolchain import Toolchain

LEVELS = ("-O1", "-O2", "-O2", "-O3", "-Os")
HARDENING = {"x86_64": "-fcf-protection=full", "aarch64": "-mbranch-protection=standard"}
LIBRARY = "libpart.so"


@dataclass(frozen=True)
class Settings:
    level: str
    main_level: str  # If it differs, so do the units' copies of an inline function.
    debug: bool
    lto: str
    pie: bool
    linker: str
    gc_sections: bool
    hardened: bool
    archive: bool
    library: bool

    def __str__(self) -> str:
        switches = ("debug", "pie", "gc_sections", "hardened", "archive", "library")
        words = [*dict.fromkeys((self.main_level, self.level)), self.linker, f"lto={self.lto}"]
        return " ".join(words + [name for name in switches if getattr(self, name)])

    def binaries(self) -> list[str]:
        """The files that get a layout."""
        return ["app", LIBRARY] if self.library else ["app"]


def choose(seed: int, toolchain: Toolchain) -> Settings:
    """The seed's settings, as far as the toolchain has the tools for them."""
    random = Random(f"settings {seed}")
    level, other_level = random.choice(LEVELS), random.choice(LEVELS)
    lto, linker = random.choice(("none", "none", "none", "thin", "full")), random.choice(("lld", "lld", "bfd", "gold"))
    mixed, debug, pie, gc_sections, hardened, archive, library = (
        random.random() < share for share in (0.25, 0.4, 0.6, 0.35, 0.15, 0.3, 0.15)
    )
    if linker not in toolchain.linkers:
        linker = toolchain.linkers[0]
    if lto != "none" and linker != "lld" and not toolchain.has_lto_plugin:
        linker, lto = ("lld", lto) if "lld" in toolchain.linkers else (linker, "none")
    return Settings(
        level=level,
        main_level=other_level if mixed else level,
        debug=debug,
        lto=lto,
        pie=pie,
        linker=linker,
        gc_sections=gc_sections and linker != "gold",  # gold then refuses the address map.
        hardened=hardened,
        archive=archive and (lto == "none" or toolchain.llvm_ar is not None),
        library=library,
    )


def makefile(program: Program, settings: Settings, toolchain: Toolchain) -> str:
    """MORE_CFLAGS and MORE_LDFLAGS take the output of `hotblocks flags`. The sibling's own steps do not get them."""
    cxx = program.main.endswith(".cpp")
    both = [f"-flto={settings.lto}"] * (settings.lto != "none") + ["-g"] * settings.debug
    # Exceptions also pass through the functions of C units.
    compile_flags = both + ["-fexceptions"] * cxx + ["-ffunction-sections"] * settings.gc_sections
    compile_flags += [HARDENING[toolchain.target]] * settings.hardened
    link_flags = [*both, settings.level, f"-fuse-ld={settings.linker}"] + ["-Wl,--gc-sections"] * settings.gc_sections
    model, kind = ("-fPIE", "-pie") if settings.pie else ("-fno-pie", "-no-pie")
    lines = [
        f"CC = {shlex.join(toolchain.compiler())}",
        f"AR = {shlex.quote(str(toolchain.llvm_ar or 'ar'))}",
        f"CFLAGS = {' '.join(compile_flags)}",
        f"LDFLAGS = {' '.join(link_flags)}",
        f"LDLIBS = {'-lstdc++' * cxx}",
        f"all: app{' sibling' * bool(program.sibling)}",
    ]

    def rule(target: str, inputs: list[str], command: str) -> str:
        lines.extend((f"{target}: {' '.join(inputs)}", f"\t{command}"))
        return target

    def compiled(source: str, flags: str) -> str:
        return rule(f"{Path(source).stem}.o", [source], f"$(CC) $(CFLAGS) {flags} -c $< -o $@")

    def linked(target: str, inputs: list[str], flags: str) -> str:
        return rule(target, inputs, f"$(CC) $(LDFLAGS) {flags} $^ $(LDLIBS) -o $@")

    sources = program.others[:-1] if settings.library else program.others
    parts = [compiled(source, f"{settings.level} {model} $(MORE_CFLAGS)") for source in sources]
    if settings.archive and parts:
        parts = [rule("libparts.a", parts, "$(AR) rcs $@ $^")]
    if settings.library:
        member = compiled(program.others[-1], f"{settings.level} -fPIC $(MORE_CFLAGS)")
        parts.append(linked(LIBRARY, [member], "-shared -Wl,-soname,$@ $(MORE_LDFLAGS)"))
        kind += " '-Wl,-rpath,$$ORIGIN'"
    main = compiled(program.main, f"{settings.main_level} {model} $(MORE_CFLAGS)")
    linked("app", [main, *parts], f"{kind} $(MORE_LDFLAGS)")
    if program.sibling:
        linked("sibling", [compiled(program.sibling, f"{settings.main_level} {model}"), *parts], kind)
    return "\n".join(lines) + "\n"
