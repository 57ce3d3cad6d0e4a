//! A sampled function's graph, joined again to the machine code that it stands for.

use rustc_hash::FxHashMap;

use crate::binary::{Block, BlockIndex, Body, Flow, Instruction};
use crate::job::Subject;
use crate::profile::{Graph, Tally};
use crate::sorted::with_key;

pub struct Code<'a> {
    pub graph: &'a Graph,
    /// Its counts as sampled, by the blocks of the body.
    pub tally: &'a Tally,
    pub body: Body,
    /// For each block of the graph, its block of the body.
    blocks: Vec<BlockIndex>,
    /// For each block of the body, its block of the graph. They differ in a binary with clones, which the graph folds
    /// into their originals.
    nodes: Vec<BlockIndex>,
    /// Its branch instructions with their blocks of the body, by address.
    branches: Vec<(BlockIndex, Instruction)>,
}

impl<'a> Code<'a> {
    pub fn new(subject: &'a Subject, graph: &'a Graph) -> Code<'a> {
        let body = subject.binary.body(graph.function);
        let tally = subject.profile.sampled.function(graph.function).unwrap_or(const { &Tally::EMPTY });
        let is_branch = |(_, instruction): &(_, Instruction)| match instruction.flow {
            Flow::Next | Flow::Stop => false,
            Flow::Call(None) => !body.is_system_call(instruction),
            _ => true,
        };
        let branches = body.instructions().filter(is_branch).collect();
        let mut blocks: Vec<_> = (0..graph.nodes.len()).map(BlockIndex::new).collect();
        let mut nodes = blocks.clone();
        if graph.nodes.len() != body.blocks.len() {
            let by_id: FxHashMap<_, _> = graph.nodes.iter().map(|node| node.id).zip(nodes.drain(..)).collect();
            // A jump that the compiler added counts with the block before it.
            for block in &body.blocks {
                nodes.push(by_id.get(&block.id).or(nodes.last()).copied().unwrap_or(graph.entry));
            }
            for (index, block) in body.blocks.iter().enumerate().rev() {
                by_id.get(&block.id).into_iter().for_each(|node| blocks[node.get()] = BlockIndex::new(index));
            }
            blocks[graph.entry.get()] = body.entry;
        }
        Code { graph, tally, body, blocks, nodes, branches }
    }

    /// Where a block of the graph is.
    pub fn block(&self, node: BlockIndex) -> &Block {
        self.body.block(self.blocks[node.get()])
    }

    /// The block of the graph for one of the body.
    pub fn node(&self, block: BlockIndex) -> BlockIndex {
        self.nodes[block.get()]
    }

    /// Whether padding comes before a block of the graph, as it does before an aligned loop.
    pub fn is_padded(&self, node: BlockIndex) -> bool {
        let index = self.blocks[node.get()].get();
        let starts_part = self.body.parts().binary_search_by_key(&index, |part| part.blocks.start).is_ok();
        !starts_part && self.body.blocks[index - 1].end() < self.body.blocks[index].address
    }

    /// The branch instructions of a block of the graph.
    pub fn branches_of(&self, node: BlockIndex) -> &[(BlockIndex, Instruction)] {
        self.branches_in(self.blocks[node.get()])
    }

    /// Those of a block of the body.
    pub fn branches_in(&self, block: BlockIndex) -> &[(BlockIndex, Instruction)] {
        with_key(&self.branches, block, |branch| branch.0)
    }
}
