//! Deals a binary's counts out to its functions, so that each can be worked on by itself.

use crate::address::LinkAddress;
use crate::binary::{Binary, FunctionIndex};
use crate::profile::stats::BranchDrop;
use crate::samples::{Counts, Dropped, Frequency, Misprediction, Place, Trace, sum_by_key};

/// Branches from other code into a function.
#[derive(Clone, Copy)]
pub struct Arrival {
    pub to: LinkAddress,
    /// Whether they are frequencies, not parts of traces.
    pub is_frequency: bool,
    pub count: u64,
}

/// A share of one function's evidence. It has one for each of its parts and each kind.
pub enum Share<'a> {
    Traces(&'a [Trace]),
    Frequencies(&'a [Frequency]),
    Mispredictions(&'a [Misprediction]),
    Arrivals(&'a [Arrival]),
    Points(&'a [(LinkAddress, u64)]),
}

/// The branches whose source and target are not in one function, by target.
pub fn arrivals(binary: &Binary, counts: &Counts) -> Vec<Arrival> {
    let traces = counts.traces.chunk_by(|left, right| (left.from, left.to) == (right.from, right.to)).map(|traces| {
        // A trace that starts at its own target is a doubled entry, unless it is a loop.
        let counts = traces.iter().filter(|trace| trace.start != trace.to).map(|trace| trace.count);
        (traces[0].from, traces[0].to, false, counts.fold(0, u64::saturating_add))
    });
    let traces = traces.filter(|&(.., count)| count > 0);
    let taken = counts.frequencies.iter().filter_map(|branch| Some((branch.from, branch.to?, true, branch.count)));
    let mut finder = Finder::new(binary);
    let mut arrivals: Vec<Arrival> = (traces.chain(taken))
        .filter_map(|(from, to, is_frequency, count)| {
            let to = to.address()?;
            (finder.find(from).is_none() || !finder.holds(to)).then_some(Arrival { to, is_frequency, count })
        })
        .collect();
    let key = |arrival: &Arrival| u128::from(arrival.to.0) << 1 | u128::from(arrival.is_frequency);
    sum_by_key(&mut arrivals, key, |arrival| &mut arrival.count);
    arrivals
}

/// All shares, by function. What lies in no function is counted in `dropped`.
pub fn shares<'a>(
    binary: &Binary,
    counts: &'a Counts,
    arrivals: &'a [Arrival],
    dropped: &mut Dropped<BranchDrop>,
) -> Vec<(FunctionIndex, Share<'a>)> {
    let mut dealer = Dealer { finder: Finder::new(binary), shares: Vec::new(), unmapped: 0 };
    dealer.deal(
        &counts.traces,
        |trace| (trace.from, if trace.to == Place::UNKNOWN { 0 } else { trace.count }),
        Share::Traces,
    );
    dealer.deal(&counts.frequencies, |branch| (branch.from, branch.count), Share::Frequencies);
    dealer.deal(&counts.mispredictions, |miss| (miss.from, 0), Share::Mispredictions);
    dealer.deal(arrivals, |arrival| (arrival.to.into(), 0), Share::Arrivals);
    if !counts.has_branches() {
        dealer.deal(&counts.points, |&(address, count)| (address.into(), count), Share::Points);
    }
    dropped.add(BranchDrop::NoMap, dealer.unmapped);
    dealer.shares.sort_by_key(|&(function, _)| function);
    dealer.shares
}

struct Dealer<'a, 'b> {
    finder: Finder<'b>,
    shares: Vec<(FunctionIndex, Share<'a>)>,
    unmapped: u64,
}

impl<'a> Dealer<'a, '_> {
    /// `items` are sorted by the place that `weigh` gives.
    fn deal<T>(
        &mut self,
        mut items: &'a [T],
        weigh: impl Fn(&T) -> (Place, u64),
        share: impl Fn(&'a [T]) -> Share<'a>,
    ) {
        while let Some((place, weight)) = items.first().map(&weigh) {
            let Some(function) = self.finder.find(place) else {
                self.unmapped += if place.address().is_some() { weight } else { 0 };
                items = &items[1..];
                continue;
            };
            let length = items.iter().take_while(|item| self.finder.find(weigh(item).0) == Some(function)).count();
            let (own, rest) = items.split_at(length);
            self.shares.push((function, share(own)));
            items = rest;
        }
    }
}

/// Looks up addresses that come in order, and so are mostly in the part that was found last.
struct Finder<'a> {
    binary: &'a Binary,
    last: Option<(std::ops::Range<LinkAddress>, FunctionIndex)>,
}

impl<'a> Finder<'a> {
    fn new(binary: &'a Binary) -> Finder<'a> {
        Finder { binary, last: None }
    }

    #[inline]
    fn find(&mut self, place: Place) -> Option<FunctionIndex> {
        let address = place.address()?;
        if !self.last.as_ref().is_some_and(|(part, _)| part.contains(&address)) {
            self.last = self.binary.part_at(address);
        }
        self.last.as_ref().map(|&(_, function)| function)
    }

    /// Whether the function found last holds `address`.
    fn holds(&self, address: LinkAddress) -> bool {
        let is_in_other_part =
            |function| self.binary.is_laid_out() && self.binary.function_at(address) == Some(function);
        self.last.as_ref().is_some_and(|(part, function)| part.contains(&address) || is_in_other_part(*function))
    }
}
