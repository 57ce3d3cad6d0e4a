//! Makes up C programs whose branches depend on each other, as real ones do.

use std::fmt::Write;

use fastrand::Rng;

use super::Program;

/// A program of `functions` functions, each a nest of conditions, loops and switches, which calls later ones.
/// It runs for `rounds` rounds, and takes other paths when given an argument.
pub fn maze(seed: u64, functions: usize, rounds: usize) -> Program {
    let mut rng = Rng::with_seed(seed);
    let mut text = String::from("//# unseen arguments: other\n#include <stdio.h>\nvolatile unsigned sink[8];\n");
    for function in (0..functions).rev() {
        writeln!(text, "__attribute__((noinline)) unsigned f{function}(unsigned x) {{ unsigned y = x * 2654435761u;")
            .unwrap();
        (0..5).for_each(|_| statement(&mut text, &mut rng, function + 1..functions, 3));
        text += "return y ^ y >> 15; }\n";
    }
    let calls: String = (0..functions).map(|function| format!("x += f{function}(x & mask);")).collect();
    let main =
        format!("unsigned x = 1, mask = argc > 1 ? ~0u : ~0u >> 4; for (int i = 0; i < {rounds}; i++) {{ {calls} }}");
    writeln!(text, "int main(int argc, char **argv) {{ {main} printf(\"%u %u\\n\", x, sink[0]); }}").unwrap();
    Program::from_text("maze.c", &text)
}

fn statement(text: &mut String, rng: &mut Rng, callees: std::ops::Range<usize>, depth: u32) {
    let (slot, number) = (rng.usize(..8), rng.u32(3..100));
    // Conditions test few bits, so that one often tells how a later one goes. The top bits are never set in training.
    let condition = format!(
        "(x & {}u) {} 0",
        rng.choice([1, 2, 3, 12, 63, 1u32 << 30]).unwrap(),
        rng.choice(["==", "!="]).unwrap()
    );
    let nested = |text: &mut String, rng: &mut Rng, heading: &str| {
        write!(text, "{heading} {{ sink[{slot}] = y; ").unwrap();
        statement(text, rng, callees.clone(), depth - 1);
        *text += "}\n";
    };
    match if depth == 0 { 0 } else { rng.u32(..10) } {
        1..=3 => nested(text, rng, &format!("if ({condition})")),
        4..=5 => [&format!("if ({condition})"), "else"].into_iter().for_each(|heading| nested(text, rng, heading)),
        6 if depth == 1 => nested(text, rng, "for (unsigned i = y >> 30; i; i--, y += sink[1])"),
        7 if depth == 1 => {
            let cases: String =
                (0..6).map(|case| format!("case {case}: y += sink[{case}] * {}; break;", number + case)).collect();
            writeln!(text, "switch (y >> 29) {{ {cases} }}").unwrap();
        }
        8 if !callees.is_empty() => writeln!(text, "if (y >> 28 == 0) y += f{}(x >> 1);", rng.usize(callees)).unwrap(),
        9 => writeln!(text, "if (y >> 27 == 1) return y + sink[{slot}];").unwrap(),
        _ => writeln!(text, "y = y * {number} + sink[{slot}];").unwrap(),
    }
}
