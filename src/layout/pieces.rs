//! The pieces of all functions, and the branches between them.

use std::ops::Range;

use super::chains::Chains;
use super::cost::Model;
use super::draft::COLD;
use super::function::Shape;
use crate::profile::{Site, Transfer};

/// The bytes at each end of a piece that are likely to share a cache line with its neighbour.
const END_SIZE: u32 = 24;

/// Blocks of one function that stay together.
#[derive(Clone)]
pub struct Piece {
    pub function: u32,
    /// Its blocks, in the function's order.
    pub stretch: Range<usize>,
    pub size: u32,
    /// The sum of the heat of its bytes.
    pub weight: f64,
    /// How often its first bytes run, and its last.
    pub end_counts: [f64; 2],
}

impl Piece {
    /// Whether it starts with its function's entry.
    pub fn is_entry(&self) -> bool {
        self.stretch.start == 0
    }
}

#[derive(Clone, Copy, Default)]
pub struct Spot {
    pub piece: u32,
    pub offset: u32,
}

/// Branches from one piece to another.
pub struct Crossing {
    pub from: Spot,
    pub to: Spot,
    pub count: f64,
    /// Whether they are direct jumps inside a function, which are shorter inside one section.
    pub is_jump: bool,
}

/// Numbers the blocks of all drafts, one function after another.
pub struct Numbers<'a> {
    shapes: &'a [Shape],
    firsts: Vec<u32>,
}

impl<'a> Numbers<'a> {
    pub fn new(shapes: &'a [Shape]) -> Numbers<'a> {
        let sizes = shapes.iter().map(|shape| shape.draft.blocks.len() as u32);
        Numbers { shapes, firsts: sizes.scan(0, |next, size| Some(std::mem::replace(next, *next + size))).collect() }
    }

    pub fn first(&self, function: u32) -> u32 {
        self.firsts[function as usize]
    }

    /// A cold block has no number.
    pub fn of(&self, site: Site) -> Option<u32> {
        let position = self.shapes[site.graph as usize].draft.positions[site.block.get()];
        (position != COLD).then(|| self.first(site.graph) + position)
    }
}

#[derive(Default)]
pub struct Pieces {
    pub pieces: Vec<Piece>,
    pub crossings: Vec<Crossing>,
    /// The numbers of the blocks at the start and at the end of each piece, and where each such list ends.
    end_blocks: Vec<u32>,
    end_limits: Vec<usize>,
}

impl Pieces {
    pub fn new(shapes: &[Shape], numbers: &Numbers, transfers: &[Transfer], model: &Model) -> Pieces {
        let (mut all, mut spots) = (Pieces { end_limits: vec![0], ..Pieces::default() }, Vec::new());
        for (function, shape) in (0..).zip(shapes) {
            spots.resize(spots.len() + shape.draft.blocks.len(), Spot::default());
            all.add(function, shape, numbers.first(function), &mut spots[numbers.first(function) as usize..], model);
        }
        for transfer in transfers {
            let spot = |site| numbers.of(site).map(|block| spots[block as usize]);
            if let Some((from, to)) = spot(transfer.from).zip(spot(transfer.to)) {
                all.cross(Crossing { from, to, count: transfer.count as f64, is_jump: false });
            }
        }
        all
    }

    /// A chain for each piece.
    pub fn chains(&self) -> Chains {
        Chains::new(self.pieces.iter().map(|piece| (piece.size, piece.weight)))
    }

    /// The blocks at the start of each piece and at its end, in turn.
    pub fn ends(&self) -> impl Iterator<Item = &[u32]> {
        self.end_limits.windows(2).map(|limits| &self.end_blocks[limits[0]..limits[1]])
    }

    fn cross(&mut self, crossing: Crossing) {
        self.crossings
            .extend(Some(crossing).filter(|crossing| crossing.from.piece != crossing.to.piece && crossing.count > 0.0));
    }

    /// Adds one function's pieces and the jumps between them, and notes in `spots` where each of its blocks is.
    fn add(&mut self, function: u32, shape: &Shape, first: u32, spots: &mut [Spot], model: &Model) {
        let blocks = &shape.draft.blocks;
        for stretch in &shape.pieces {
            let (piece, order) = (self.pieces.len() as u32, &shape.order[stretch.clone()]);
            let (mut size, mut weight) = (0u32, 0.0);
            for &block in order {
                spots[block as usize] = Spot { piece, offset: size };
                size = size.saturating_add(blocks[block as usize].size);
                weight += f64::from(blocks[block as usize].size.max(1)) * model.heat(blocks[block as usize].count);
            }
            let head = order.partition_point(|&block| spots[block as usize].offset < END_SIZE);
            let tail =
                order.partition_point(|&block| size - spots[block as usize].offset >= END_SIZE).saturating_sub(1);
            let end_counts = [&order[..head], &order[tail..]].map(|end| {
                self.end_blocks.extend(end.iter().map(|block| first + block));
                self.end_limits.push(self.end_blocks.len());
                end.iter().map(|&block| blocks[block as usize].count).fold(0.0, f64::max)
            });
            self.pieces.push(Piece { function, stretch: stretch.clone(), size, weight, end_counts });
        }
        for jump in shape.draft.jumps.iter().take_while(|_| shape.pieces.len() > 1) {
            let (from, to) = (spots[jump.from as usize], spots[jump.to as usize]);
            let from = Spot { offset: from.offset.saturating_add(blocks[jump.from as usize].size), ..from };
            self.cross(Crossing { from, to, count: jump.count, is_jump: jump.can_fall });
        }
    }
}
