"""Writes the random body of one function.

A body works on the unsigned locals `x` and `y`, so that no arithmetic is undefined. Each statement has at most one
call, so that the order of evaluation does not matter. Loops are bounded, and only earlier functions are called.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from random import Random

COST_LIMIT = 300
COLD_BITS = 24


@dataclass(frozen=True)
class Callee:
    expression: str
    cost: int  # The most steps that a call can take.


@dataclass(frozen=True)
class Allowed:
    """What a function may contain."""

    callees: Sequence[Callee] = ()
    jumpers: Sequence[Callee] = ()  # Functions that take a jmp_buf, and may jump to it.
    throws: bool = False
    scopes: bool = False  # Destructors and `try`. Clang refuses `asm goto` and computed goto beside them.
    assembly: bool = False
    longjmp: bool = False  # The function has the parameter `env`.


@dataclass(frozen=True)
class Place:
    """Where in a function a statement stands."""

    depth: int = 0
    repeats: int = 1
    in_loop: bool = False
    in_handler: bool = False

    def inner(self) -> "Place":
        return replace(self, depth=self.depth + 1)


def braces(head: str, lines: Sequence[str]) -> list[str]:
    return [f"{head} {{".lstrip(), *(f"  {line}" for line in lines), "}"]


class Body:
    def __init__(self, random: Random, allowed: Allowed, size: int) -> None:
        self.random, self.allowed = random, allowed
        self.left = size
        self.cost = 1
        self.called: set[Callee] = set()
        self.names = 0

    def structured(self, label: str | None = None) -> list[str]:
        """A body of nested statements. With `label`, some assembly defines it, so it must not be inlined."""
        statements = [self.cold_path(Place())]
        while self.left > 0:
            statements.append(self.statement(Place()))
        self.random.shuffle(statements)
        if label:
            # A join after a two-way branch is what a layout likes to clone.
            join = [*self.two_way(), f'ASM_LABEL("{label}", x);', *self.cold_path(Place(depth=3))]
            statements.insert(self.random.randint(0, len(statements)), join)
        return self.framed([line for statement in statements for line in statement])

    def interpreter(self) -> list[str]:
        """A body that dispatches by computed goto. Half of its handlers are reached only by cold inputs."""
        labels = [f"op{number}" for number in range(self.random.choice((4, 8)))]
        index = f"(x >> 9) % ({self.cold_bit()} ? {len(labels)} : {len(labels) // 2})"
        if self.chance(0.4):
            entries = ", ".join(f"(int)((char *)&&{label} - (char *)&&op0)" for label in labels)
            table, jump = f"static const int table[] = {{{entries}}};", f"goto *((char *)&&op0 + table[{index}]);"
        else:
            entries = ", ".join(f"&&{label}" for label in labels)
            table, jump = f"static void *const table[] = {{{entries}}};", f"goto *table[{index}];"
        # Clang 16 takes the targets of `asm goto` for targets of the computed goto too.
        self.allowed = replace(self.allowed, scopes=False, assembly=False)
        self.cost += 6
        lines = [table, "u32 turns = 6;", jump]
        for number, label in enumerate(labels):
            visit = ["visit(x);"] if number >= len(labels) // 2 else []
            handler = [*visit, *self.statement(Place(depth=2, repeats=6)), self.mix(), "steps++;"]
            lines += braces(f"{label}:", [*handler, "if (!--turns) goto out;", jump])
        return self.framed(lines)

    def pad_after_empty_block(self, branches: int = 1) -> list[str]:
        """A body whose first blocks that never run are an empty one and a landing pad. It needs the parameter `env`.

        If they open a section, the pad is at offset 0, which means "none". With -g, the unused variable hides from
        the compiler that the block is empty.
        """
        escape = braces(f"if ({self.condition()})", ["escape(x, env);", "u32 unused = 7;", "__builtin_unreachable();"])
        handler = braces("catch (const Small &error)", ["visit(error.value);"])
        before = [f"if ({self.condition()}) sink = x + {number};" for number in range(branches - 1)]
        return self.framed([*braces("try", [*before, *self.two_way(), *escape]), *handler, "sink = x;"])

    def framed(self, lines: list[str]) -> list[str]:
        callee = self.pick(self.allowed.callees, Place()) if self.chance(0.3) else None
        result = f"{callee.expression}(x ^ y)" if callee else "x ^ y"
        return [f"u32 y = x * {self.odd()};", "steps++;", *lines, "out:", f"return {result};"]

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def odd(self) -> str:
        return f"{self.random.getrandbits(self.random.choice((6, 16, 32))) | 3}u"

    def fresh(self, stem: str) -> str:
        self.names += 1
        return f"{stem}{self.names}"

    def pick(self, callees: Sequence[Callee], place: Place) -> Callee | None:
        affordable = [callee for callee in callees if self.cost + place.repeats * callee.cost <= COST_LIMIT]
        if not affordable:
            return None
        callee = self.random.choice(affordable)
        self.cost += place.repeats * callee.cost
        self.called.add(callee)
        return callee

    def cold_bit(self) -> str:
        return f"COLD({self.random.randrange(COLD_BITS)})"

    def condition(self) -> str:
        """True in 3% to 97% of the calls. Conditions on the same bits are common, as they make paths worth cloning."""
        bits = f"({self.random.choice('xy')} >> {self.random.choice((3, 3, 8, 13, 21))} & 31)"
        test = f"{bits} < {self.random.choice((1, 4, 10, 16, 16, 22, 28, 31))}"
        if self.chance(0.15):
            return f"{test} {self.random.choice(('&&', '||'))} x % {self.random.randint(3, 7)}"
        # A wrong hint makes the compiler's own order a bad one.
        return f"__builtin_expect({test}, {self.random.randint(0, 1)})" if self.chance(0.15) else test

    def mix(self) -> str:
        shift = self.random.randint(3, 17)
        forms = (f"x = x * {self.odd()} + y;", f"x ^= x >> {shift}; x += {self.odd()};", f"y += x ^ {self.odd()};")
        return self.random.choice((*forms, f"x += y / {shift};"))

    def block(self, place: Place) -> list[str]:
        count = self.random.randint(1, 2)
        return [line for _ in range(count) for line in self.statement(place.inner())]

    def statement(self, place: Place) -> list[str]:
        self.left -= 1
        allowed, nests = self.allowed, self.left > 0 and place.depth < 3
        weights: dict[Callable[[Place], list[str]], float] = {
            self.work: 3,
            self.call: 3 * bool(allowed.callees),
            self.assembly: 2 * allowed.assembly,
            self.set_jump: 1 * bool(allowed.jumpers),
            self.warm_exit: 1,
            self.cold_path: 3 if nests else 1,
            self.branch: 5 * nests,
            self.loop: 2 * nests,
            self.switch: 1.2 * nests,
            self.asm_goto: 2 * (nests and allowed.assembly and not allowed.scopes),
            self.guarded: 2 * (nests and allowed.scopes),
            self.try_catch: 4 * (nests and allowed.scopes),
        }
        return self.random.choices(list(weights), list(weights.values()))[0](place)

    def work(self, _: Place) -> list[str]:
        # The volatile store keeps the compiler from replacing the branch around it with a select.
        return [f"{self.mix()} sink = x;"]

    def call(self, place: Place) -> list[str]:
        callee = self.pick(self.allowed.callees, place)
        return [f"x += {callee.expression}(x ^ y);"] if callee else self.work(place)

    def assembly(self, _: Place) -> list[str]:
        return [self.random.choice(("ASM_TABLE();", f"ASM_BRANCH(x, {self.random.choice((4, 48, 0x700))});"))]

    def asm_goto(self, place: Place) -> list[str]:
        label = self.fresh("skip")
        value = self.cold_bit() if self.chance(0.3) else "x >> 5"
        return [f"ASM_GOTO({value}, {self.random.choice((1, 3))}, {label});", *self.block(place), f"{label}:;"]

    def set_jump(self, place: Place) -> list[str]:
        jumper = self.pick(self.allowed.jumpers, place)
        if not jumper:
            return self.work(place)
        # No local changes between setjmp and longjmp, so all keep their values.
        call = f"if (setjmp(env) == 0) x = {jumper.expression}(x, env);"
        return braces("", ["jmp_buf env;", call, f"else {{ {self.mix()} sink = y; }}"])

    def throw(self, place: Place) -> str:
        forms = ["throw_small(x);", "throw_large(y);"]
        if self.allowed.scopes:
            forms += ["next_throw = steps + 8000; throw x;", *["throw;"] * 3 * place.in_handler]
        return self.random.choice(forms)

    def leave(self, place: Place) -> str:
        forms = ["goto out;", f"return x + {self.odd()};"]
        forms += ["break;", "continue;"] * 2 * place.in_loop + ["longjmp(env, 1);"] * 4 * self.allowed.longjmp
        return self.random.choice(forms)

    def warm_exit(self, place: Place) -> list[str]:
        if self.allowed.throws and self.chance(0.4):
            return [f"if (steps > next_throw && (x & 0x700) == 0) {{ {self.throw(place)} }}"]
        return [f"if ((x >> 7 & 15) == {self.random.randrange(16)}) {{ sink = y; {self.leave(place)} }}"]

    def cold_path(self, place: Place) -> list[str]:
        lines = ["visit(x);", *(self.block(place) if self.left > 0 and place.depth < 3 else [self.mix()])]
        if self.allowed.throws and self.chance(0.4):
            lines.append(f"if (y & 64) {{ {self.throw(place)} }}" if self.chance(0.5) else self.throw(place))
        elif self.chance(0.3):
            lines.append(self.leave(place))
        elif self.chance(0.2):
            lines.append("if (MAY_QUIT) quit(x);")
        return braces(f"if ({self.cold_bit()})", lines)

    def two_way(self) -> list[str]:
        return [f"if ({self.condition()}) {{ {self.mix()} sink = x; }}", f"else {{ sink = y; {self.mix()} sink = 1; }}"]

    def branch(self, place: Place) -> list[str]:
        if self.chance(0.3):
            return self.two_way()
        lines = braces(f"if ({self.condition()})", self.block(place))
        return lines + braces("else", self.block(place)) if self.chance(0.5) else lines

    def loop(self, place: Place) -> list[str]:
        counter, most = self.fresh("i"), self.random.choice((3, 7))
        inside = replace(place, repeats=place.repeats * most, in_loop=True)
        self.cost += inside.repeats
        head = f"for (u32 {counter} = x >> 11 & {most}; {counter}--;)"
        # Unrolling would double the compile time.
        return ["#pragma nounroll", *braces(head, ["steps++;", self.mix(), *self.block(inside)])]

    def switch(self, place: Place) -> list[str]:
        count = self.random.randint(5, 9)
        trained = self.random.randint(2, count)
        lines = []
        for number in self.random.sample(range(count), count):
            lines.append(f"case {number}:" + (" visit(y);" if number >= trained else ""))
            inside = self.statement(place.inner()) if self.left > 0 and self.chance(0.3) else self.work(place)
            lines += [f"  {line}" for line in inside] + ["  break;"] * self.chance(0.8)
        # An unreachable default leaves an empty block, which shares its address with the next one.
        lines += ["  break;", self.random.choice(("default: __builtin_unreachable();", "default: sink = 0;"))]
        return braces(f"switch ((x >> 6) % ({self.cold_bit()} ? {count} : {trained}))", lines)

    def guarded(self, place: Place) -> list[str]:
        return braces("", [f"Guard {self.fresh('guard')}{{x}};", *self.call(place), *self.block(place)])

    def try_catch(self, place: Place) -> list[str]:
        if self.chance(0.25):
            # The call cannot return, so an empty block follows it, often straight before the landing pad.
            gate = self.random.choice((self.cold_bit(), "steps > next_throw"))
            return braces(f"if ({gate})", braces("try", [self.throw(place)]) + self.handlers(place))
        lines = [*self.block(place), *self.random.choice((self.call, self.cold_path))(place.inner())]
        return braces("try", lines) + self.handlers(place)

    def handlers(self, place: Place) -> list[str]:
        clauses = (
            ("const Large &error", "x += error.more;"),
            ("const Small &error", "x ^= error.value;"),
            ("u32 error", "y += error;"),
            ("...", "y++;"),
        )
        inside, lines = replace(place.inner(), in_handler=True), []
        for index in sorted(self.random.sample(range(len(clauses)), self.random.randint(1, 2))):
            caught, use = clauses[index]
            rethrow = ["if (x & 16) throw;"] * self.chance(0.3)
            lines += braces(f"catch ({caught})", [use, "visit(x);", *self.statement(inside), *rethrow])
        return lines
