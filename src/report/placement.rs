//! Where the code that ran is now, and where it will be after the rebuild.
//!
//! The linker puts the listed parts first, in their order. The compiler writes each block's branches anew: a jump to the
//! next block vanishes, and one to another part takes its long form. This follows both closely enough to count cache
//! lines, but not to the byte.

use rayon::prelude::*;

use super::code::Code;
use crate::binary::{Architecture, BlockIndex, Flow, Traits};
use crate::job::Subject;
use crate::layout::{FunctionLayout, NewEdge};
use crate::profile::EdgeKind;

/// The alignment of x86-64 functions and loops.
const PADDED: u64 = 16;
/// How far a short x86-64 jump reaches.
const SHORT_REACH: u64 = 127;

/// A block that ran, at its address.
#[derive(Clone, Copy)]
pub struct Placed {
    pub address: u64,
    pub size: u64,
    pub count: u64,
    /// The position of its function in the profile.
    pub graph: usize,
}

/// A cluster's blocks, at addresses from its start.
struct Section {
    blocks: Vec<Placed>,
    size: u64,
    alignment: u64,
}

/// The blocks that ran in the profiled binary, and the same after the rebuild. Both are by address.
pub fn before_and_after(subject: &Subject, codes: &[Code]) -> [Vec<Placed>; 2] {
    let Subject { binary, layout, .. } = subject;
    let before = codes.par_iter().enumerate().flat_map_iter(|(index, code)| {
        (0..).zip(&code.graph.nodes).filter(|(_, node)| node.count > 0).map(move |(block, node)| Placed {
            address: code.block(BlockIndex(block)).address.0,
            size: node.size.into(),
            count: node.count,
            graph: index,
        })
    });
    let mut before: Vec<Placed> = before.collect();
    before.sort_by_key(|block| block.address);

    let alignment = binary.architecture().instruction_size().map_or(PADDED, u64::from);
    let functions = (0..codes.len()).into_par_iter();
    let sections: Vec<Vec<Section>> =
        functions.map(|index| sections(index, &codes[index], &layout.functions[index], alignment)).collect();
    let mut end = binary.functions().next().map_or(0, |first| binary.entry(first).0);
    let mut after = Vec::with_capacity(before.len());
    for section in layout.order.iter().filter_map(|part| Some(&sections[part.function][part.cluster?])) {
        let start = end.next_multiple_of(section.alignment);
        after.extend(section.blocks.iter().map(|block| Placed { address: start + block.address, ..*block }));
        end = start + section.size;
    }
    [before, after]
}

fn sections(index: usize, code: &Code, layout: &FunctionLayout, entry_alignment: u64) -> Vec<Section> {
    let (graph, forecast) = (code.graph, &layout.forecast);
    let clusters = layout.clusters.iter().enumerate().flat_map(|(cluster, blocks)| blocks.iter().map(move |_| cluster));
    // The old sizes are near enough to tell which jumps are short.
    let mut end = 0;
    let spots: Vec<(usize, u64)> = (clusters.zip(&forecast.blocks))
        .map(|(cluster, block)| {
            let start = end;
            end += u64::from(graph.nodes[block.origin.get()].size);
            (cluster, start)
        })
        .collect();

    let mut sections: Vec<_> =
        layout.clusters.iter().map(|_| Section { blocks: Vec::new(), size: 0, alignment: 1 }).collect();
    sections[0].alignment = entry_alignment;
    let mut edges = &forecast.edges[..];
    for ((position, block), &(cluster, start)) in (0..).zip(&forecast.blocks).zip(&spots) {
        let out = edges.split_off(..edges.partition_point(|edge| edge.from == position)).unwrap_or_default();
        let mut size = u64::from(graph.nodes[block.origin.get()].size);
        if !forecast.is_untouched && block.count > 0 {
            let reach = |edge: &NewEdge| match spots[edge.to as usize] {
                (other, _) if other != cluster => Reach::OtherPart,
                (_, target) if target.abs_diff(start + size) <= SHORT_REACH => Reach::Near,
                _ => Reach::Far,
            };
            size = new_size(code, block.origin, out, reach);
        }
        let section = &mut sections[cluster];
        if code.is_padded(block.origin) {
            (section.size, section.alignment) = (section.size.next_multiple_of(PADDED), PADDED);
        }
        let placed = Placed { address: section.size, size, count: block.count, graph: index };
        section.blocks.extend((block.count > 0).then_some(placed));
        section.size += size;
    }
    sections
}

#[derive(Clone, Copy)]
enum Reach {
    Near,
    Far,
    OtherPart,
}

/// The bytes of a block whose edges that run are `out`. Its other ways lead to the cold part.
fn new_size(code: &Code, node: BlockIndex, out: &[NewEdge], reach: impl Fn(&NewEdge) -> Reach) -> u64 {
    let block = code.block(node);
    let (mut size, mut ways) = (u64::from(block.size), usize::from(block.has(Traits::FALLS_THROUGH)));
    for (_, branch) in code.branches_of(node) {
        if matches!(branch.flow, Flow::Jump(to) | Flow::Conditional(to) if code.body.holds(to)) {
            (size, ways) = (size.saturating_sub(branch.size.into()), ways + 1);
        }
    }
    let direct = out.iter().filter(|edge| edge.kind != EdgeKind::Indirect);
    let cold = std::iter::repeat_n(Reach::OtherPart, ways.saturating_sub(direct.clone().count()));
    let jumps = direct.filter(|edge| edge.kind == EdgeKind::Jump).map(reach).chain(cold);
    let jump_size = |(number, reach): (usize, Reach)| match (code.body.architecture, reach, number + 1 < ways) {
        (Architecture::X86_64, Reach::Near, _) => 2,
        (Architecture::X86_64, _, is_conditional) => 5 + u64::from(is_conditional),
        (Architecture::Aarch64, Reach::OtherPart, true) => 8,
        (Architecture::Aarch64, ..) => 4,
    };
    size + jumps.enumerate().map(jump_size).sum::<u64>()
}
