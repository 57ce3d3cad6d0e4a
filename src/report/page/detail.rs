//! A function's listing, packed for the page: in columns, and as differences where those are smaller. detail.js
//! reads it.

use std::borrow::Cow;

use serde::Serialize;

use crate::binary::SourceLine;
use crate::profile::EdgeKind;
use crate::report::{Branch, Explainer, Listing, Site, Target};

/// A position in `files`, and a line.
type Source = Option<(usize, u32)>;

#[derive(Serialize)]
pub struct Detail<'a> {
    ids: Vec<i64>,
    /// The bytes between each block and the one before it.
    gaps: Vec<i64>,
    sizes: Vec<u32>,
    counts: Vec<u64>,
    /// Empty without debug info.
    sources: Vec<Source>,
    edges: Edges,
    /// The blocks of the new order, and how many of them each cluster has.
    origins: Vec<i64>,
    copies: Vec<u32>,
    count_changes: Vec<i64>,
    clusters: Vec<usize>,
    new_edges: Edges,
    /// Those of the blocks that ran.
    sites: Vec<PackedSite<'a>>,
    files: Vec<&'a str>,
}

#[derive(Default, Serialize)]
struct Edges {
    from: Vec<i64>,
    /// Counted from the source.
    to: Vec<i64>,
    kinds: Vec<u8>,
    counts: Vec<u64>,
}

/// The step from the last site's block, the offset in the block, the type, the count, the targets, the mispredictions,
/// what its type adds, and the source.
type PackedSite<'a> = (i64, i64, &'static str, u64, Vec<(Place<'a>, u64)>, Option<u64>, Option<Extra>, Source);

/// The words are those of `show`, so that the page need judge nothing.
#[derive(Serialize)]
#[serde(untagged)]
enum Extra {
    /// The direction and the habit.
    Conditional(&'static str, Option<&'static str>),
    /// The kind, with the count and the number of the other targets.
    Indirect(String, u64, usize),
}

impl Extra {
    fn of(branch: &Branch) -> Option<Extra> {
        match branch {
            Branch::Conditional { direction, .. } => Some(Extra::Conditional(direction.name(), branch.habit())),
            _ => branch.spread().map(|spread| Extra::Indirect(spread.label(), spread.other, spread.other_targets)),
        }
    }
}

#[derive(Serialize)]
#[serde(untagged)]
enum Place<'a> {
    Block(u32),
    Rank([usize; 1]),
    Name(Cow<'a, str>),
}

impl<'a> Detail<'a> {
    pub fn new(explainer: &Explainer, Listing { rank, blocks, .. }: Listing<'a>) -> Detail<'a> {
        let (graph, layout, mut files) = (explainer.graph(rank), explainer.layout(rank), Vec::new());
        let mut source = |source: Option<&'a SourceLine>| {
            let SourceLine { file, line } = source?;
            let index = files.iter().position(|known| *known == &**file).unwrap_or(files.len());
            files.extend((index == files.len()).then_some(&**file));
            Some((index, *line))
        };
        let has_sources = blocks.iter().any(|block| block.source.is_some());
        let sources = blocks.iter().filter(|_| has_sources).map(|block| source(block.source)).collect();

        let (mut sites, mut last) = (Vec::new(), 0);
        for (index, block) in (0..).zip(&blocks) {
            for site in &block.sites {
                let (step, offset) =
                    (index - std::mem::replace(&mut last, index), i64::from(site.offset) - i64::from(block.offset));
                let (name, targets, extra) = (site.branch.name(), targets(explainer, site), Extra::of(&site.branch));
                sites.push((step, offset, name, site.count, targets, site.mispredicted, extra, source(site.source)));
            }
        }

        let ends = std::iter::once(0).chain(blocks.iter().map(|block| i64::from(block.offset) + i64::from(block.size)));
        let new = &layout.forecast;
        Detail {
            ids: differences(blocks.iter().map(|block| block.id.into())),
            gaps: blocks.iter().zip(ends).map(|(block, end)| i64::from(block.offset) - end).collect(),
            sizes: blocks.iter().map(|block| block.size).collect(),
            counts: blocks.iter().map(|block| block.count).collect(),
            sources,
            edges: Edges::new(graph.edges.iter().map(|edge| (edge.from.0, edge.to.0, edge.kind, edge.count))),
            origins: differences(new.blocks.iter().map(|block| block.origin.0.into())),
            copies: layout.clusters.iter().flatten().map(|name| name.copy).collect(),
            count_changes: (new.blocks.iter())
                .map(|block| block.count.wrapping_sub(blocks[block.origin.get()].count) as i64)
                .collect(),
            clusters: layout.clusters.iter().map(Vec::len).collect(),
            new_edges: Edges::new(new.edges.iter().map(|edge| (edge.from, edge.to, edge.kind, edge.count))),
            sites,
            files,
        }
    }
}

fn targets<'a>(explainer: &Explainer, site: &Site<'a>) -> Vec<(Place<'a>, u64)> {
    let place = |target: &Target<'a>| match target {
        Target::Block { index, .. } => Place::Block(index.0),
        Target::Function { entry, name } => {
            explainer.rank_at(*entry).map_or_else(|| Place::Name(name.clone()), |rank| Place::Rank([rank]))
        }
        Target::OtherCode => Place::Name(Target::OTHER_CODE.into()),
    };
    match &site.branch {
        Branch::Conditional { target, taken, .. } => vec![(place(target), *taken)],
        Branch::Jump { target } | Branch::Call { target } => vec![(place(target), site.count)],
        other => other
            .spread()
            .iter()
            .flat_map(|spread| &spread.targets)
            .map(|one| (place(&one.target), one.count))
            .collect(),
    }
}

impl Edges {
    fn new(all: impl Iterator<Item = (u32, u32, EdgeKind, u64)>) -> Edges {
        let mut edges = Edges::default();
        for (from, to, kind, count) in all.filter(|&(.., count)| count > 0) {
            edges.from.push(from.into());
            edges.to.push(i64::from(to) - i64::from(from));
            edges.kinds.push(kind as u8);
            edges.counts.push(count);
        }
        Edges { from: differences(edges.from.into_iter()), ..edges }
    }
}

/// Each value less the one before it.
pub fn differences(values: impl Iterator<Item = i64>) -> Vec<i64> {
    values.scan(0, |last, value| Some(value.wrapping_sub(std::mem::replace(last, value)))).collect()
}
