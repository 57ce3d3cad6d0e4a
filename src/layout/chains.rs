//! Items in chains, where each item knows its chain and its offset, and chains are cheap to join.

/// The end of a list.
pub const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub struct Item {
    pub chain: u32,
    pub previous: u32,
    pub next: u32,
    /// At least 1, so that offsets order the items.
    pub size: u32,
    /// Only differences within a chain have a meaning, so the longest part of a join need not be renumbered.
    pub offset: i64,
}

#[derive(Clone, Copy)]
pub struct Chain {
    pub head: u32,
    pub tail: u32,
    /// How many items it has. Zero once it has been joined to another.
    pub length: u32,
    pub size: i64,
    pub weight: f64,
}

/// The stretches that a join puts in order.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stretch {
    /// The host up to the cut, or all of it.
    Front,
    /// The host from the cut on. It may be empty.
    Back,
    /// The other chain.
    Guest,
}

/// One way to make two chains one.
#[derive(Clone, Copy)]
pub struct Join {
    pub host: u32,
    pub guest: u32,
    /// The first item of the host's back, or [`NONE`].
    pub cut: u32,
    pub order: [Stretch; 3],
}

impl Join {
    /// `first`, then `second`.
    pub fn append(first: u32, second: u32) -> Join {
        Join { host: first, guest: second, cut: NONE, order: [Stretch::Front, Stretch::Guest, Stretch::Back] }
    }
}

/// Where items would be after a join.
pub struct Placement {
    guest: u32,
    cut: i64,
    /// By [`Stretch`].
    shifts: [i64; 3],
}

impl Placement {
    #[inline]
    pub fn offset(&self, item: &Item) -> i64 {
        item.offset + self.shifts[if item.chain == self.guest { 2 } else { usize::from(item.offset >= self.cut) }]
    }
}

pub struct Chains {
    pub items: Vec<Item>,
    pub chains: Vec<Chain>,
}

impl Chains {
    /// A chain for each item, from its size and its weight.
    pub fn new(items: impl Iterator<Item = (u32, f64)>) -> Chains {
        let (items, chains) = (0..)
            .zip(items)
            .map(|(index, (size, weight))| {
                let size = size.max(1);
                (
                    Item { chain: index, previous: NONE, next: NONE, size, offset: 0 },
                    Chain { head: index, tail: index, length: 1, size: size.into(), weight },
                )
            })
            .unzip();
        Chains { items, chains }
    }

    #[inline]
    pub fn item(&self, index: u32) -> &Item {
        &self.items[index as usize]
    }

    #[inline]
    pub fn chain(&self, index: u32) -> &Chain {
        &self.chains[index as usize]
    }

    /// The first and the last item of each stretch.
    #[inline]
    pub fn ends(&self, join: &Join, stretch: Stretch) -> Option<(u32, u32)> {
        let (host, guest) = (self.chain(join.host), self.chain(join.guest));
        match (stretch, join.cut) {
            (Stretch::Guest, _) => Some((guest.head, guest.tail)),
            (Stretch::Front, NONE) => Some((host.head, host.tail)),
            (Stretch::Back, NONE) => None,
            (Stretch::Front, cut) => Some((host.head, self.item(cut).previous)),
            (Stretch::Back, cut) => Some((cut, host.tail)),
        }
    }

    #[inline]
    pub fn placement(&self, join: &Join) -> Placement {
        let (host, guest) = (self.chain(join.host), self.chain(join.guest));
        let start = self.item(host.head).offset;
        let cut = if join.cut == NONE { start + host.size } else { self.item(join.cut).offset };
        let spans = [(start, cut - start), (cut, start + host.size - cut), (self.item(guest.head).offset, guest.size)];
        let (mut shifts, mut end) = ([0; 3], 0);
        for stretch in join.order {
            let (start, size) = spans[stretch as usize];
            shifts[stretch as usize] = end - start;
            end += size;
        }
        Placement { guest: join.guest, cut, shifts }
    }

    /// Carries out `join`. The result is the chain `survivor`, one of the two.
    pub fn join(&mut self, join: &Join, survivor: u32) {
        let (placement, ends) = (self.placement(join), join.order.map(|stretch| self.ends(join, stretch)));
        let kept = if survivor == join.guest { Stretch::Guest } else { Stretch::Front };
        let (host, guest) = (*self.chain(join.host), *self.chain(join.guest));
        let (mut head, mut tail) = (NONE, NONE);
        for (stretch, (first, last)) in
            join.order.into_iter().zip(ends).filter_map(|(stretch, ends)| Some((stretch, ends?)))
        {
            let shift = placement.shifts[stretch as usize] - placement.shifts[kept as usize];
            let mut index = if stretch == kept { NONE } else { first };
            while index != NONE {
                let item = &mut self.items[index as usize];
                (item.offset, item.chain) = (item.offset + shift, survivor);
                index = if index == last { NONE } else { item.next };
            }
            self.items[first as usize].previous = tail;
            match tail {
                NONE => head = first,
                _ => self.items[tail as usize].next = first,
            }
            tail = last;
        }
        self.items[tail as usize].next = NONE;
        self.chains[(join.host + join.guest - survivor) as usize].length = 0;
        self.chains[survivor as usize] = Chain {
            head,
            tail,
            length: host.length + guest.length,
            size: host.size + guest.size,
            weight: host.weight + guest.weight,
        };
    }

    /// Joins the chain that ends with the item `before` to the one that starts with `after`.
    pub fn link(&mut self, before: u32, after: u32) {
        let (first, second) = (self.item(before).chain, self.item(after).chain);
        let longer = if self.chain(first).length < self.chain(second).length { second } else { first };
        self.join(&Join::append(first, second), longer);
    }

    /// The items of a chain, in order.
    pub fn members(&self, chain: &Chain) -> impl Iterator<Item = u32> {
        std::iter::successors(Some(chain.head), |&index| Some(self.item(index).next).filter(|&next| next != NONE))
    }

    /// The chains, those with the most weight for each byte first.
    pub fn by_density(&self) -> Vec<&Chain> {
        let mut chains: Vec<&Chain> = self.chains.iter().filter(|chain| chain.length > 0).collect();
        chains.sort_by(|left, right| right.density().total_cmp(&left.density()).then(left.head.cmp(&right.head)));
        chains
    }
}

impl Chain {
    pub fn density(&self) -> f64 {
        self.weight / self.size as f64
    }
}
