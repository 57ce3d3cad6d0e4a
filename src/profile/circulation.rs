//! Changes the flows of a network as cheaply as possible, until as much leaves each node as enters it.
//!
//! ```text
//! seen:  a ─9─► b ─0─► c ─10─► d        b has 9 too many and c lacks 10: the edge between them must have run.
//! ```
//!
//! This is minimum-cost flow by successive shortest paths. The measured flows are nearly balanced already, so a node
//! with too much finds one with too little close by, and each search stops there.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// The node that stands for all the world outside: every node must be able to reach it, and be reached from it.
pub const HUB: u32 = 0;

/// How many arcs the searches may look at, for each arc of the network. What is left then goes through the hub.
const VISITS_PER_ARC: usize = 100;

#[derive(Clone, Copy, Debug)]
pub struct Arc {
    pub from: u32,
    pub to: u32,
    /// The measured flow, and after [`balance`] the result.
    pub flow: u64,
    /// The least flow allowed.
    pub floor: u64,
    /// The cost of each unit by which the result differs from the measurement.
    pub cost: u32,
}

/// An arc, used forwards to raise its flow or backwards to lower it.
#[derive(Clone, Copy)]
struct Step {
    arc: u32,
    is_forward: bool,
    next: u32,
}

struct Network<'a> {
    arcs: &'a mut [Arc],
    measured: Vec<u64>,
    /// The steps from each node are `steps[starts[node]..starts[node + 1]]`.
    starts: Vec<u32>,
    steps: Vec<Step>,
    excess: Vec<i64>,
    potentials: Vec<i64>,
    distances: Vec<i64>,
    arrived_by: Vec<Step>,
    reached: Vec<u32>,
    /// Each distance above its node, as one number, which compares with no branch.
    queue: BinaryHeap<Reverse<i128>>,
    visits: usize,
}

/// Balances the flows, and adds the least that joins every flow to the hub.
pub fn balance(nodes: usize, arcs: &mut [Arc]) {
    let mut network = Network::new(nodes, arcs);
    let budget = VISITS_PER_ARC * network.arcs.len();
    let mut settled = Vec::new();
    for node in 0..nodes as u32 {
        while network.excess[node as usize] > 0 && network.visits < budget && network.drain(node, &mut settled) {}
    }
    network.route_through_hub();
}

impl<'a> Network<'a> {
    fn new(nodes: usize, arcs: &'a mut [Arc]) -> Network<'a> {
        let (mut starts, mut excess) = (vec![0u32; nodes + 1], vec![0; nodes]);
        for arc in arcs.iter() {
            starts[arc.from as usize] += 1;
            starts[arc.to as usize] += 1;
            excess[arc.from as usize] -= arc.flow as i64;
            excess[arc.to as usize] += arc.flow as i64;
        }
        (0..nodes).for_each(|node| starts[node + 1] += starts[node]);
        let none = Step { arc: 0, is_forward: true, next: 0 };
        let mut steps = vec![none; 2 * arcs.len()];
        for (index, arc) in arcs.iter().enumerate() {
            for (node, next, is_forward) in [(arc.from, arc.to, true), (arc.to, arc.from, false)] {
                starts[node as usize] -= 1;
                steps[starts[node as usize] as usize] = Step { arc: index as u32, is_forward, next };
            }
        }
        let (measured, potentials, distances) =
            (arcs.iter().map(|arc| arc.flow).collect(), vec![0; nodes], vec![i64::MAX; nodes]);
        let (arrived_by, reached, queue) = (vec![none; nodes], Vec::new(), BinaryHeap::new());
        Network { arcs, measured, starts, steps, excess, potentials, distances, arrived_by, reached, queue, visits: 0 }
    }

    fn steps_from(&self, node: u32) -> std::ops::Range<usize> {
        self.starts[node as usize] as usize..self.starts[node as usize + 1] as usize
    }

    /// The cost of a unit along `step`, and for how many units it holds. Undoing a change pays back.
    #[inline]
    fn price(&self, step: Step) -> (i64, u64) {
        let (arc, measured) = (&self.arcs[step.arc as usize], self.measured[step.arc as usize]);
        let cost = i64::from(arc.cost);
        match step.is_forward {
            true if arc.flow < measured => (-cost, measured - arc.flow),
            true => (cost, u64::MAX),
            false if arc.flow > measured => (-cost, arc.flow - measured),
            false => (cost, arc.flow - arc.floor),
        }
    }

    /// Dijkstra's search from `source` over the steps that have a `length`, until a node `is_goal`.
    /// Leaves the settled nodes in `settled`, in order.
    #[inline]
    fn search(
        &mut self,
        source: u32,
        settled: &mut Vec<u32>,
        length: impl Fn(&Self, u32, Step) -> Option<i64>,
        is_goal: impl Fn(&Self, u32) -> bool,
    ) -> Option<u32> {
        self.reached.drain(..).for_each(|node| self.distances[node as usize] = i64::MAX);
        self.queue.clear();
        settled.clear();
        self.queue.push(Reverse(source.into()));
        self.reached.push(source);
        self.distances[source as usize] = 0;
        while let Some(Reverse(first)) = self.queue.pop() {
            let (distance, node) = ((first >> 32) as i64, first as u32);
            if distance > self.distances[node as usize] {
                continue;
            }
            settled.push(node);
            if is_goal(self, node) {
                return Some(node);
            }
            self.visits += self.steps_from(node).len();
            for index in self.steps_from(node) {
                let step = self.steps[index];
                if let Some(total) = length(self, node, step).map(|length| distance + length)
                    && total < self.distances[step.next as usize]
                {
                    self.reached.push(step.next);
                    (self.distances[step.next as usize], self.arrived_by[step.next as usize]) =
                        (total, Step { next: node, ..step });
                    self.queue.push(Reverse(i128::from(total) << 32 | i128::from(step.next)));
                }
            }
        }
        None
    }

    /// Moves flow from `source` to the nearest node that lacks some.
    fn drain(&mut self, source: u32, settled: &mut Vec<u32>) -> bool {
        let length = |network: &Self, node: u32, step: Step| {
            let (cost, room) = network.price(step);
            (room > 0).then(|| cost + network.potentials[node as usize] - network.potentials[step.next as usize])
        };
        let Some(sink) = self.search(source, settled, length, |network, node| network.excess[node as usize] < 0) else {
            return false;
        };
        // The potentials keep every length from being negative.
        settled.iter().for_each(|&node| {
            self.potentials[node as usize] += self.distances[node as usize] - self.distances[sink as usize]
        });
        let back = |step: &Step| (step.next != source).then(|| self.arrived_by[step.next as usize]);
        let path = std::iter::successors(Some(self.arrived_by[sink as usize]), back);
        let wanted = self.excess[source as usize].min(-self.excess[sink as usize]) as u64;
        let amount = path.clone().fold(wanted, |amount, step| amount.min(self.price(step).1));
        for step in path {
            let flow = &mut self.arcs[step.arc as usize].flow;
            *flow = if step.is_forward { *flow + amount } else { *flow - amount };
        }
        self.excess[source as usize] -= amount as i64;
        self.excess[sink as usize] += amount as i64;
        true
    }

    /// Feeds what still lacks flow from the hub, and drains what has too much to it. A loop that was seen with neither
    /// its entry nor its exit is balanced already, so it gets one unit each way.
    fn route_through_hub(&mut self) {
        let mut needs: Vec<[u64; 2]> =
            self.excess.iter().map(|&excess| [(-excess).max(0) as u64, excess.max(0) as u64]).collect();
        let mut is_joined = vec![false; needs.len()];
        for node in 0..needs.len() as u32 {
            if !is_joined[node as usize] && self.flood(node, &mut is_joined) && node != HUB {
                needs[node as usize] = needs[node as usize].map(|need| need + 1);
            }
        }
        if needs.iter().all(|&need| need == [0, 0]) {
            return;
        }
        for (side, is_forward) in [(0, true), (1, false)] {
            let mut settled = Vec::new();
            let length = |network: &Self, _, step: Step| {
                (step.is_forward == is_forward).then(|| network.arcs[step.arc as usize].cost.into())
            };
            let waiting = std::cell::Cell::new(needs.iter().filter(|need| need[side] > 0).count());
            self.search(HUB, &mut settled, length, |_, node| {
                waiting.set(waiting.get() - usize::from(needs[node as usize][side] > 0));
                waiting.get() == 0
            });
            for &node in settled[1..].iter().rev() {
                let (step, need) = (self.arrived_by[node as usize], needs[node as usize][side]);
                self.arcs[step.arc as usize].flow += need;
                needs[step.next as usize][side] += need;
            }
        }
    }

    /// Marks all that flow joins to `start`. Returns whether there is any.
    fn flood(&self, start: u32, is_joined: &mut [bool]) -> bool {
        let (mut pending, mut has_flow, mut node) = (Vec::new(), false, start);
        is_joined[start as usize] = true;
        loop {
            for step in self.steps[self.steps_from(node)].iter().filter(|step| self.arcs[step.arc as usize].flow > 0) {
                has_flow = true;
                if !std::mem::replace(&mut is_joined[step.next as usize], true) {
                    pending.push(step.next);
                }
            }
            let Some(next) = pending.pop() else { return has_flow };
            node = next;
        }
    }
}
