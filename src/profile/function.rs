//! From one function's evidence to its graph.

use rustc_hash::FxHashSet;

use super::Options;
use super::control_flow::ControlFlow;
use super::evidence::Share;
use super::fold::fold;
use super::frequencies::Frequencies;
use super::graph::{Cloning, Edge, Graph, Node, TransferKind};
use super::observed::{Departure, Observed};
use super::repair;
use super::stats::{BranchDrop, Stats};
use crate::address::LinkAddress;
use crate::binary::{Binary, Block, BlockIndex, FunctionIndex};
use crate::samples::sum_by_key;

/// A function's graph, with the loose ends of the branches that join it to others.
pub struct Weighed {
    pub graph: Graph,
    pub departures: Vec<Departure>,
    /// By address.
    pub landings: Vec<(LinkAddress, BlockIndex)>,
    pub stats: Stats,
}

pub fn weigh(binary: &Binary, shares: &[(FunctionIndex, Share)], options: &Options) -> Weighed {
    let function = shares[0].0;
    let body = binary.body(function);
    let mut observed = Observed::new(binary, function, &body);
    let (mut frequencies, mut points) = (None, Vec::new());
    for (_, share) in shares {
        match *share {
            Share::Traces(traces) => observed.add_traces(traces),
            Share::Frequencies(branches) => {
                let frequencies = frequencies.get_or_insert_with(|| Frequencies::new(&observed));
                branches.iter().for_each(|branch| frequencies.add(&mut observed, branch));
            }
            Share::Arrivals(arrivals) => {
                for arrival in arrivals {
                    match arrival.is_frequency {
                        true => frequencies
                            .get_or_insert_with(|| Frequencies::new(&observed))
                            .arrive(&mut observed, arrival),
                        false => observed.resume(arrival.to, arrival.count),
                    }
                }
            }
            Share::Points(more) => points.extend(more),
        }
    }
    frequencies.into_iter().for_each(|frequencies| frequencies.infer(&mut observed));

    let (edges, counts, cloning) = match observed.edges() {
        _ if !points.is_empty() => infer_from_points(&mut observed, &points),
        seen if options.repair => {
            let ControlFlow { mut edges, mut cloning, .. } = ControlFlow::decode(&body, seen);
            let counts = repair::from_edges(&body, &mut edges, &observed.blocks);
            // A copy would define the label a second time, and fail the build.
            for ((cloning, block), _) in
                cloning.iter_mut().zip(&body.blocks).zip(&counts).filter(|&(_, &count)| count > 0)
            {
                cloning.can_copy &= !binary.has_label(block);
            }
            (edges, counts, cloning)
        }
        seen => as_sampled(&observed, seen),
    };
    let cloning = cloning.into_iter().chain(std::iter::repeat(Cloning::default()));
    let nodes = (body.blocks.iter().zip(counts).zip(cloning))
        .map(|((&Block { id, size, traits, .. }, count), cloning)| Node { id, size, traits, count, cloning });
    let Observed { mut runs, mut departures, mut landings, stats, .. } = observed;
    runs.retain(|run| options.repair && (run.first < run.last || run.next.is_some()));
    sum_by_key(&mut runs, |run| (run.first, run.is_resumed, run.last, run.next), |run| &mut run.count);
    runs.shrink_to_fit();
    let is_laid_out = binary.is_laid_out() || has_clones(&body.blocks);
    let mut graph = Graph { function, nodes: nodes.collect(), entry: body.entry, edges, runs, is_laid_out };
    landings.push((binary.entry(function), body.entry));
    if let Some(renumbered) = is_laid_out.then(|| fold(&mut graph, &body)).flatten() {
        departures.iter_mut().for_each(|departure| departure.block = renumbered[departure.block.get()]);
        landings.iter_mut().for_each(|(_, block)| *block = renumbered[block.get()]);
        graph.runs.clear();
    }
    graph.edges.retain(|edge| edge.count > 0 || options.keep_unseen);
    graph.edges.shrink_to_fit();
    landings.sort_unstable();
    Weighed { graph, departures, landings, stats }
}

fn has_clones(blocks: &[Block]) -> bool {
    let mut ids = FxHashSet::with_capacity_and_hasher(blocks.len(), Default::default());
    !blocks.iter().all(|block| ids.insert(block.id))
}

/// Edges, the counts of blocks, and what is known of cloning them.
type Weights = (Vec<Edge>, Vec<u64>, Vec<Cloning>);

/// A block ran at least as often as control was seen to enter it, or to leave it.
fn as_sampled(observed: &Observed, edges: Vec<Edge>) -> Weights {
    let mut sums: Vec<[u64; 2]> = observed.blocks.iter().map(|seen| [seen.entries, seen.exits]).collect();
    for edge in &edges {
        sums[edge.to.get()][0] += edge.count;
        sums[edge.from.get()][1] += edge.count;
    }
    let counts =
        sums.iter().zip(&observed.blocks).map(|([ins, outs], seen)| *ins.max(outs).max(&seen.is_touched.into()));
    (edges, counts.collect(), Vec::new())
}

fn infer_from_points(observed: &mut Observed, points: &[(LinkAddress, u64)]) -> Weights {
    let body = observed.body;
    let (mut samples, mut instructions) = (vec![0; body.blocks.len()], body.instructions().peekable());
    for &(address, count) in points {
        while instructions.next_if(|(_, instruction)| instruction.address < address).is_some() {}
        let Some(block) = body.source(address) else { continue };
        let is_padding = address >= body.block(block).end();
        if is_padding || instructions.peek().is_some_and(|(_, instruction)| instruction.address == address) {
            samples[block.get()] += count;
            observed.stats.plain_samples += count;
        } else {
            observed.stats.dropped.add(BranchDrop::Misfit, count);
        }
    }
    let ControlFlow { mut edges, calls, lengths, .. } = ControlFlow::decode(body, Vec::new());
    let counts = repair::from_points(body, &mut edges, &samples, &lengths);
    let departures = calls.into_iter().map(|(block, to)| Departure {
        block,
        to,
        kind: TransferKind::Call,
        count: counts[block.get()],
    });
    observed.departures.extend(departures.filter(|departure| departure.count > 0));
    // These counts are too rough to choose clones by.
    (edges, counts, Vec::new())
}
