//! Moves one function's counts onto its changed code: its flow, the targets of its sites, and its runs.

use rustc_hash::FxHashMap;

use super::past::Past;
use super::versions::Versions;
use crate::binary::{BlockIndex, Traits};
use crate::profile::graph::{Edge, EdgeKind, Run};
use crate::profile::runs::recut;
use crate::profile::sampled::{Branch, Seen, SiteKind, Tally, Target};
use crate::profile::shape::{Shape, Site};
use crate::sorted::with_key;

/// The counts of the old version on each member of the new one, given the new place of each target.
pub fn carry<F: Copy + Default + Ord>(
    past: &Past,
    versions: &Versions<F>,
    retarget: &impl Fn(Target<u32>) -> Target<F>,
    is_cold: &impl Fn(F) -> bool,
) -> Vec<Tally<F>> {
    let Versions { old, new, blocks, .. } = versions;
    let function = |member: usize| &past.functions[old.members[member].function as usize];
    if !function(0).has_branches() {
        let moved =
            |seen: &Seen| Some(Seen { block: blocks[seen.block.get()]?, points: seen.points, ..Seen::default() });
        let mut carried =
            Tally { blocks: function(0).tally.blocks.iter().filter_map(moved).collect(), ..Tally::default() };
        carried.normalize();
        return vec![carried];
    }
    let before = old.join(|_, member| past.flow(member.function).scaled(member.share));
    let mut origins = vec![(0, None); new.blocks.len()];
    for ((origin, &count), block) in (0..).map(BlockIndex).zip(&before.counts).zip(blocks) {
        block.iter().for_each(|block| origins[block.get()] = origins[block.get()].max((count, Some(origin))));
    }
    let flow = before.carried(versions, is_cold);
    let edges = new.split(&flow.edges);
    let tallies = new.members.iter().zip(&edges).map(|(member, edges)| {
        let counts = &flow.counts[member.first as usize..][..member.shape.blocks.len()];
        let mut partners = FxHashMap::default();
        for sites in member.shape.sites.chunk_by(|left, right| left.block == right.block) {
            if let (_, Some(origin)) = origins[versions.originals[member.place(sites[0].block).get()].get()] {
                let (owner, origin) = old.owner(origin);
                let pairs = partner_sites(function(owner).shape.sites_in(origin), sites);
                partners.extend(pairs.map(|(partner, site)| (site.offset, (owner, partner.offset))));
            }
        }
        inferred(member.shape, edges, counts, |site, count| {
            let Some(&(owner, partner)) = partners.get(&site.offset) else { return Vec::new() };
            let branches = function(owner).tally.site(partner);
            let total: u64 = branches.iter().map(|branch| branch.count).sum();
            let share = |part: u64| (part as f64 * count as f64 / total as f64).round() as u64;
            let target = |branch: &Branch<u32>| match branch.target {
                Target::Block(block) => blocks[old.members[owner].place(block).get()]
                    .map_or(Target::Inner, |block| Target::Block(new.owner(block).1)),
                other => retarget(other),
            };
            branches.iter().map(|branch| (target(branch), share(branch.count), share(branch.mispredicted))).collect()
        })
    });
    let mut tallies: Vec<_> = tallies.collect();
    for (owner, run) in runs(past, versions, &edges) {
        tallies[owner].runs.push(run);
    }
    tallies.iter_mut().for_each(Tally::normalize);
    tallies
}

/// The old runs along the `edges` of each new member, with that member's position.
fn runs<F: Copy + Default>(past: &Past, versions: &Versions<F>, edges: &[Vec<Edge>]) -> Vec<(usize, Run)> {
    let Versions { old, new, blocks, .. } = versions;
    let falls = |from: BlockIndex, to: BlockIndex| {
        to.0 == from.0 + 1
            && new.blocks[from.get()].traits.has(Traits::FALLS_THROUGH)
            && new.owner(from).0 == new.owner(to).0
    };
    let has_edge = |from, to| {
        let ((owner, from), (other, to)) = (new.owner(from), new.owner(to));
        owner == other && edges[owner].binary_search_by_key(&(from, to), |edge| (edge.from, edge.to)).is_ok()
    };
    let runs = old.members.iter().flat_map(|member| {
        let runs = &past.functions[member.function as usize].tally.runs;
        recut(runs, |block| blocks[member.place(block).get()], has_edge, falls).into_iter().map(|run| {
            let ((owner, first), own) = (new.owner(run.first), |block| new.owner(block).1);
            let count = (run.count as f64 * member.share).round() as u64;
            (owner, Run { first, last: own(run.last), next: run.next.map(own), count, ..run })
        })
    });
    runs.filter(|(_, run)| run.count > 0).collect()
}

/// The tally of a function that runs with these counts. `recall` tells how a site's count was divided before:
/// each target, with its count and its mispredictions.
pub fn inferred<F: Copy + Default + Ord>(
    shape: &Shape<F>,
    edges: &[Edge],
    counts: &[u64],
    recall: impl Fn(&Site<F>, u64) -> Vec<(Target<F>, u64, u64)>,
) -> Tally<F> {
    let (mut tally, mut entries) = (Tally::default(), counts.to_vec());
    edges.iter().for_each(|edge| entries[edge.to.get()] = entries[edge.to.get()].saturating_sub(edge.count));
    for (block, &count) in (0..).map(BlockIndex).zip(counts).filter(|&(_, &count)| count > 0) {
        let mut out = with_key(edges, block, |edge| edge.from).to_vec();
        let mut exits = count.saturating_sub(out.iter().map(|edge| edge.count).sum());
        let fallthroughs = out.iter().filter(|edge| edge.kind == EdgeKind::Fallthrough).map(|edge| edge.count).sum();
        tally.blocks.push(Seen { block, fallthroughs, entries: entries[block.get()], points: 0 });
        for site @ &Site { offset, kind, target, .. } in shape.sites_in(block) {
            let mut take = |is_own: &dyn Fn(&Edge) -> bool| -> Vec<_> {
                out.extract_if(.., |edge| is_own(edge)).map(|edge| (Target::Block(edge.to), edge.count)).collect()
            };
            let is_named = matches!(kind, SiteKind::Call | SiteKind::Jump | SiteKind::Conditional);
            let (targets, is_sure) = match target {
                Target::Block(to) => (take(&|edge| (edge.to, edge.kind) == (to, EdgeKind::Jump)), true),
                Target::Inner => continue,
                _ if shape.is_switch(site) => (take(&|edge| edge.kind == EdgeKind::Indirect), true),
                _ if kind.is_call() => (vec![(target, count)], is_named),
                _ => (vec![(target, std::mem::take(&mut exits))], is_named),
            };
            let mut before = recall(site, targets.iter().map(|target| target.1).sum());
            before.retain(|&(target, ..)| is_sure || !matches!(target, Target::Block(_) | Target::Inner));
            before.sort_unstable();
            let missed = |target| before.binary_search_by_key(&target, |old| old.0).map_or(0, |found| before[found].2);
            let with_misses = |(target, count): (_, u64)| (target, count, count.min(missed(target)));
            let all =
                if is_sure || before.is_empty() { targets.into_iter().map(with_misses).collect() } else { before };
            let branch = |(target, count, mispredicted)| Branch { offset, block, kind, target, count, mispredicted };
            tally.branches.extend(all.into_iter().map(branch).filter(|branch| branch.count > 0));
        }
    }
    tally
}

/// Pairs the sites of two matched blocks: calls in their order, and the branches that end them.
pub fn partner_sites<'a, F, G>(
    old: &'a [Site<F>],
    new: &'a [Site<G>],
) -> impl Iterator<Item = (&'a Site<F>, &'a Site<G>)> {
    let is_aligned =
        old.iter().filter(|site| site.kind.is_call()).count() == new.iter().filter(|site| site.kind.is_call()).count();
    // Where calls came or went, only the indirect ones need partners: the others name their targets.
    let is_call = move |kind: SiteKind| kind == SiteKind::IndirectCall || (is_aligned && kind == SiteKind::Call);
    let calls =
        old.iter().filter(move |site| is_call(site.kind)).zip(new.iter().filter(move |site| is_call(site.kind)));
    calls.chain(old.iter().filter(|site| !site.kind.is_call()).zip(new.iter().filter(|site| !site.kind.is_call())))
}
