//! Reading and writing vectors, with masks and broadcasts, and mapping over their lanes.

use crate::record::emulator::Stop;
use crate::record::emulator::cpu::{Register, Vector};
use crate::record::emulator::op::Kind;
use crate::record::emulator::step::{Outcome, Step};

/// Lane `index` of a vector whose lanes have `size` bytes.
#[inline(always)]
pub(in crate::record::emulator) fn lane(vector: &Vector, size: usize, index: usize) -> u64 {
    match size {
        1 => vector[index].into(),
        2 => u16::from_le_bytes(vector.as_chunks().0[index]).into(),
        4 => u32::from_le_bytes(vector.as_chunks().0[index]).into(),
        _ => u64::from_le_bytes(vector.as_chunks().0[index]),
    }
}

#[inline(always)]
pub(super) fn set_lane(vector: &mut Vector, size: usize, index: usize, value: u64) {
    match size {
        1 => vector[index] = value as u8,
        2 => vector.as_chunks_mut().0[index] = (value as u16).to_le_bytes(),
        4 => vector.as_chunks_mut().0[index] = (value as u32).to_le_bytes(),
        _ => vector.as_chunks_mut().0[index] = value.to_le_bytes(),
    }
}

/// A word whose bit n says whether `holds(n)`.
#[inline(always)]
pub(super) fn gather_bits(count: usize, holds: impl Fn(usize) -> bool) -> u64 {
    (0..count).fold(0, |bits, index| bits | u64::from(holds(index)) << index)
}

impl Step<'_, '_> {
    pub(super) fn lane_size(&self) -> usize {
        self.op.lanes.size.into()
    }

    /// The size of an operand in bytes.
    pub(super) fn width(&self, position: usize) -> usize {
        self.op.operands[position].size.into()
    }

    /// The position of the last source. The one before it is the destination in SSE, and a separate register in AVX.
    pub(super) fn last(&self) -> usize {
        self.op.lanes.last.into()
    }

    /// An operand. Beyond its width, a register shows its other bytes, and anything else zeros.
    pub(super) fn vector(&mut self, position: usize) -> Result<Vector, Stop> {
        let (operand, mut vector) = (self.op.operands[position], [0; 64]);
        match (operand.kind, operand.size) {
            (Kind::Vector, size) => {
                self.unknown |= size > 16 && self.machine.cpu.unknown_upper >> operand.number & 1 != 0;
                vector = self.note(self.machine.cpu.vectors[operand.number]);
            }
            (Kind::Memory, 16) => self.load(self.address(), &mut vector[..16])?,
            (Kind::Memory, size) => self.load(self.address(), &mut vector[..size.min(64).into()])?,
            _ => set_lane(&mut vector, 8, 0, self.get(position)?),
        }
        Ok(vector)
    }

    /// A source of a lane-by-lane operation, for which one lane in memory stands for all.
    pub(super) fn source(&mut self, position: usize) -> Result<Vector, Stop> {
        let (vector, size) = (self.vector(position)?, self.lane_size());
        Ok(if self.width(position) == size { std::array::from_fn(|byte| vector[byte % size]) } else { vector })
    }

    /// The last two sources.
    pub(super) fn sources(&mut self) -> Result<(Vector, Vector), Stop> {
        Ok((self.vector(self.last() - 1)?, self.source(self.last())?))
    }

    /// The lanes that the instruction's mask picks.
    pub(super) fn picked(&mut self) -> u64 {
        if self.op.lanes.mask == 0 { u64::MAX } else { self.note(self.machine.cpu.masks[self.op.lanes.mask]) }
    }

    /// Writes the destination.
    pub(super) fn put(&mut self, mut result: Vector) -> Outcome {
        let (destination, width) = (self.op.operands[0], self.width(0));
        if self.op.lanes.mask != 0 {
            let (picked, size) = (self.picked(), self.lane_size());
            let old = if self.op.lanes.zeroing { [0; 64] } else { self.vector(0)? };
            result =
                std::array::from_fn(|byte| if picked >> (byte / size) & 1 != 0 { result[byte] } else { old[byte] });
        }
        match destination.kind {
            Kind::Vector => {
                let register = &mut self.machine.cpu.vectors[destination.number];
                if self.op.lanes.keeps_upper {
                    register.value[..16].copy_from_slice(&result[..16]);
                    self.machine.cpu.unknown_upper |= u32::from(register.unknown) << destination.number;
                    self.machine.cpu.vectors[destination.number].unknown = self.unknown;
                } else {
                    result[width..].fill(0);
                    *register = Register { value: result, unknown: self.unknown };
                    self.machine.cpu.unknown_upper &= !(1 << destination.number);
                }
                Ok(())
            }
            Kind::Memory if width == 16 => self.store(self.address(), &result[..16]),
            Kind::Memory => self.store(self.address(), &result[..width]),
            _ => self.set(0, lane(&result, 8, 0)),
        }
    }

    /// Writes the destination, with lanes of `size` bytes that `make` gives by their index.
    #[inline(always)]
    pub(super) fn put_lanes(&mut self, size: usize, make: impl Fn(usize) -> u64) -> Outcome {
        let mut result = [0; 64];
        for index in 0..self.width(0) / size {
            set_lane(&mut result, size, index, make(index));
        }
        self.put(result)
    }

    /// Applies `operation` to each pair of lanes and their width in bits.
    #[inline(always)]
    pub(super) fn lanewise(&mut self, operation: impl Fn(u64, u64, u32) -> u64) -> Outcome {
        let ((a, b), size) = (self.sources()?, self.lane_size());
        self.put_lanes(size, |index| operation(lane(&a, size, index), lane(&b, size, index), size as u32 * 8))
    }

    /// Tests each pair of lanes. The outcomes go to the bits of a mask register, or fill the lanes of a vector.
    #[inline(always)]
    pub(super) fn compare(&mut self, holds: impl Fn(u64, u64, u32) -> bool) -> Outcome {
        if self.op.operands[0].kind != Kind::Mask {
            return self.lanewise(|a, b, bits| u64::from(holds(a, b, bits)).wrapping_neg());
        }
        let ((a, b), size, picked) = (self.sources()?, self.lane_size(), self.picked());
        let test = |index| holds(lane(&a, size, index), lane(&b, size, index), size as u32 * 8);
        self.set(0, gather_bits(self.width(1) / size, test) & picked)
    }
}
