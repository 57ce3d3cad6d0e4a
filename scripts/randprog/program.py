"""Makes the source files and the inputs of a random program."""

from dataclasses import dataclass, replace
from pathlib import Path
from random import Random

from .body import COLD_BITS, COST_LIMIT, Allowed, Body, Callee, braces

HERE = Path(__file__).parent
TRAINING_STEPS = 250_000
# Callers cannot know which definition the linker takes. Each is small, as it calls nothing.
HOOK = Callee("hook", 60)


@dataclass(frozen=True)
class Program:
    files: dict[str, str]
    main: str
    others: list[str]  # Each of these units calls only into later ones, and into the runtime in `main`.
    sibling: str | None  # Takes the place of `main` in a second program, and has functions of the same names.
    training: list[str]
    cold_inputs: list[list[str]]


@dataclass(frozen=True)
class Features:
    """What a whole program may contain. Few have everything, so that one fault does not hide all others."""

    exceptions: bool
    assembly: bool
    labels: bool
    computed_goto: bool
    setjmp: bool
    bulk: bool


class Unit:
    """One source file. Its static functions have the same names as those of the other units."""

    def __init__(self, random: Random, features: Features, name: str, cxx: bool, inlines: list[Callee]) -> None:
        self.random, self.features, self.name, self.cxx = random, features, name, cxx
        self.lines = ['#include "common.h"', ""]
        self.callees = list(inlines) if cxx else []
        self.jumpers: list[Callee] = []
        self.uncalled: list[Callee] = []
        self.exported: list[Callee] = []

    def allowed(self) -> Allowed:
        scopes = self.cxx and self.random.random() < 0.7
        return Allowed(self.callees, self.jumpers, self.features.exceptions, scopes, self.features.assembly)

    def define(self, head: str, body: Body, lines: list[str]) -> None:
        self.lines += [*braces(head, lines), ""]
        self.uncalled = [callee for callee in self.uncalled if callee not in body.called]

    def add(self, callee: Callee) -> Callee:
        self.callees.append(callee)
        self.uncalled.append(callee)
        return callee

    def function(self, prefix: str, name: str) -> Callee:
        body = Body(self.random, self.allowed(), self.random.randint(6, 12))
        noinline = self.random.random() < 0.85
        if self.features.computed_goto and self.random.random() < 0.25:
            lines = body.interpreter()
        elif self.features.labels and noinline and self.random.random() < 0.4:
            lines = body.structured(f"{self.random.choice(('.L', ''))}probe_{self.name}_{len(self.lines)}")
        else:
            lines = body.structured()
        self.define(f"{prefix} {'NOINLINE ' * noinline}TAGGABLE u32 {name}(u32 x)", body, lines)
        return self.add(Callee(name, body.cost))

    def jumper(self) -> None:
        # A longjmp must skip no destructor.
        body = Body(self.random, replace(self.allowed(), scopes=False, longjmp=True), 3)
        if self.cxx and self.random.random() < 0.6:
            lines = body.pad_after_empty_block()
        else:
            lines = [f"if (x % {self.random.randint(2, 9)} == 0) longjmp(env, 1);", *body.structured()]
        self.define("static NOINLINE u32 jumper(u32 x, jmp_buf env)", body, lines)
        self.jumpers.append(Callee("jumper", body.cost))

    def twin(self) -> None:
        """Adds a function with a landing pad that the other program has too, but with other block ids.

        The clusters of one can put the other's pad at the start of a section.
        """
        body = Body(self.random, Allowed(), 0)
        self.define(
            "NOINLINE u32 twin(u32 x, jmp_buf env)", body, body.pad_after_empty_block(self.random.randint(1, 3))
        )
        lines = ["jmp_buf env;", "if (setjmp(env)) return x * 5;", "return twin(x, env) + 1;"]
        self.lines += braces("NOINLINE u32 call_twin(u32 x)", lines)
        self.add(Callee("call_twin", 1))

    def hook(self, weak: bool) -> None:
        body = Body(self.random, replace(self.allowed(), callees=(), jumpers=()), 4)
        self.define(f"EXPORT {'__attribute__((weak)) ' * weak}NOINLINE u32 hook(u32 x)", body, body.structured())
        self.add(HOOK)

    def pointers(self, targets: list[Callee]) -> None:
        """Adds a function that calls through a table, whose pointers may have tags in their low bits."""
        count, tagged = len(targets), self.random.random() < 0.6
        entries = (f"(char *){target.expression} + {self.random.randrange(4) * tagged}" for target in targets)
        self.lines.append(f"static char *volatile pointers[] = {{{', '.join(entries)}}};")
        lines = [
            f"unsigned long bits = (unsigned long)pointers[(x >> 4) % {count}];",
            f"return ((function)(bits & ~{3 * tagged}ul))(x + (bits & {3 * tagged}));",
        ]
        self.lines += [*braces("static NOINLINE u32 dispatch(u32 x)", lines), ""]
        self.add(Callee("dispatch", max(target.cost for target in targets)))

    def constructors(self) -> None:
        """Each changes `trace` in a way that shows their order."""
        for number in range(self.random.randint(0, 2)):
            change = f"trace = trace * 31 + {self.random.getrandbits(16)} + sink"
            priority = self.random.choice(("", "", f"({self.random.randint(101, 104)})"))
            if self.cxx and not priority:
                self.lines.append(f"static u32 start{number} = ({change});")
            else:
                self.lines.append(f"__attribute__((constructor{priority})) static void start{number}() {{ {change}; }}")

    def entry(self, head: str, always: list[Callee]) -> None:
        """Adds the function that calls whatever nothing else does."""
        body = Body(self.random, Allowed(), 0)
        lines = ["u32 y = ~x;", *["ASM_BULK();"] * (self.features.bulk and bool(always))]
        for index, callee in enumerate([*reversed(self.uncalled), *always]):
            call = f"x += {callee.expression}(x);"
            gates = ("", "", f"if ({body.condition()}) ", f"if ({body.cold_bit()}) ")
            lines.append(call if index == 0 or callee in always else self.random.choice(gates) + call)
        self.lines += ["", *braces(head, [*lines, "return x ^ y;"])]

    def fill(self, imported: list[Callee], weak_hook: bool | None) -> None:
        self.lines[1:1] = [f"EXPORT u32 {callee.expression}(u32);" for callee in imported]
        if weak_hook is not None:
            self.hook(weak_hook)
        own = [self.function("static", "helper")]
        if self.features.setjmp and self.random.random() < 0.6:
            self.jumper()
        self.callees += imported
        for number in range(self.random.randint(1, 2)):
            stem = "größe" if self.random.random() < 0.04 else "work"
            # The sibling's unit has the name of the main one, so their functions have the same names too.
            self.exported.append(self.function("EXPORT", f"{stem}_{self.name}{number}"))
        if self.random.random() < 0.6:
            self.pointers(own + self.exported)
        self.constructors()

    def file_name(self, stem: str) -> str:
        return f"{stem}.{'cpp' if self.cxx else 'c'}"

    def text(self) -> str:
        return "\n".join(self.lines) + "\n"


def common_header(random: Random, features: Features) -> tuple[str, list[Callee]]:
    """The header with an inline function or a template, of which each C++ unit that calls it has a copy."""
    lines = ['#include "runtime.h"']
    if not features.exceptions:
        return lines[0] + "\n", []
    # No assembly: a table outside the function's section group cannot refer to a copy that the linker drops.
    body = Body(random, Allowed(throws=True, scopes=True), 5)
    if random.random() < 0.5:
        names, code = ["shared"], braces("inline NOINLINE u32 shared(u32 x)", body.structured())
    else:
        head = "template <u32 N> NOINLINE u32 shared(u32 x)"
        names, code = ["shared<0>", "shared<5>"], braces(head, ["if (N && x % 7 < N) sink = N;", *body.structured()])
    text = "\n".join([*lines, "#ifdef __cplusplus", *code, "#endif", ""])
    return text, [Callee(name, body.cost) for name in names]


def generate(seed: int) -> Program:
    random = Random(f"program {seed}")
    features = Features(*(random.random() < share for share in (0.55, 0.45, 0.2, 0.4, 0.35, 0.15)))
    files = {name: (HERE / name).read_text() for name in ("runtime.h", "driver.h")}
    files["common.h"], inlines = common_header(random, features)
    has_hook = random.random() < 0.45

    others: list[str] = []
    imported: list[Callee] = []
    entries: list[Callee] = []
    for name in reversed("ab" if random.random() < 0.25 else "a"):
        unit = Unit(random, features, name, features.exceptions and random.random() < 0.8, inlines)
        unit.fill(imported, True if has_hook else None)
        unit.entry(f"EXPORT u32 enter_{name}(u32 x)", [])
        entries.append(Callee(f"enter_{name}", COST_LIMIT))
        imported = imported + unit.exported
        others.insert(0, unit.file_name(name))
        files[others[0]] = unit.text()

    mains = []
    has_sibling = random.random() < 0.2
    for stem in ("main", "sibling") if has_sibling else ("main",):
        unit = Unit(random, features, "main", features.exceptions, inlines)
        unit.lines += [f"EXPORT u32 {entry.expression}(u32);" for entry in entries] + ['#include "driver.h"', ""]
        unit.fill(imported, random.random() < 0.2 if has_hook else None)
        if has_sibling and unit.cxx:
            unit.twin()
        unit.entry("static u32 play(u32 x)", entries)
        mains.append(unit.file_name(stem))
        files[mains[-1]] = unit.text()

    every = (1 << COLD_BITS) - 1
    masks = (every, random.getrandbits(COLD_BITS), every | 1 << 31)
    return Program(
        files=files,
        main=mains[0],
        others=others,
        sibling=mains[1] if has_sibling else None,
        training=[str(random.getrandbits(31)), str(TRAINING_STEPS), "0"],
        cold_inputs=[[str(random.getrandbits(31)), "5000", hex(mask)] for mask in masks],
    )
