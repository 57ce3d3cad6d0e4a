//! A landing pad never ends up at the very start of a section, where the unwinder would not find it.

use hotblocks::binary::Traits;

use crate::support::{Program, Toolchain};

#[test]
fn an_empty_block_before_a_pad_does_not_open_the_cold_part() {
    for (version, flags) in [(16, ""), (19, ""), (19, "-g"), (22, ""), (22, "-g")] {
        let program = Program::new("pad_after_empty.cpp").toolchain(Toolchain::x86_64(version)).flags(flags).check();
        let graph = program.graph("app", "perf.data", "_Z5guardj");
        let unseen: Vec<_> = graph.nodes.iter().filter(|node| node.count == 0).collect();
        let is_trap = unseen[0].size == 0 && unseen[1].traits.has(Traits::LANDING_PAD);
        assert!(is_trap, "clang {version} {flags} no longer makes the blocks that this test needs: {unseen:?}");
    }
}
