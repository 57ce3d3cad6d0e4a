//! Finds the parts of split functions that have landing pads, through `.eh_frame`.

use anyhow::Result;
use gimli::{BaseAddresses, EhFrame, EhFrameOffset, EndianSlice, LittleEndian, Pointer, UnwindSection};

use super::lsda::{self, Table};
use crate::address::LinkAddress;
use crate::binary::{Linked, LoadedSections};

/// A part of a function whose exception table has a base of its own for landing pads.
pub struct SplitPart {
    pub start: LinkAddress,
    pub size: u64,
    pub table: Table,
}

/// Those parts, and the number of entries that could not be read.
pub fn read(linked: &Linked) -> Result<(Vec<SplitPart>, usize)> {
    let sections = linked.loaded_sections()?;
    let Some((address, contents)) = sections.named(".eh_frame") else { return Ok((vec![], 0)) };
    let mut frames = EhFrame::new(contents, LittleEndian);
    frames.set_address_size(size_of::<u64>() as u8);
    let bases = BaseAddresses::default().set_eh_frame(address.0);

    let (mut parts, mut unreadable) = (Vec::new(), 0);
    for offset in frame_offsets(contents) {
        match read_part(&frames, &bases, offset, &sections) {
            Ok(part) => parts.extend(part),
            Err(_) => unreadable += 1,
        }
    }
    Ok((parts, unreadable))
}

/// Where each FDE starts. Gimli's own iterator stops for good at the first CIE that it does not know.
fn frame_offsets(contents: &[u8]) -> Vec<usize> {
    let word = |offset: usize| Some(u32::from_le_bytes(*contents.get(offset..)?.first_chunk()?));
    let (mut offsets, mut offset) = (Vec::new(), 0);
    // An entry starts with the length of its rest. A CIE's next word is 0.
    while let Some(length) = word(offset) {
        if length > 0 && word(offset + 4) != Some(0) {
            offsets.push(offset);
        }
        offset += 4 + length as usize;
    }
    offsets
}

fn read_part(
    frames: &EhFrame<EndianSlice<LittleEndian>>,
    bases: &BaseAddresses,
    offset: usize,
    sections: &LoadedSections,
) -> Result<Option<SplitPart>> {
    let frame = frames.fde_from_offset(bases, EhFrameOffset(offset), EhFrame::cie_from_offset)?;
    let Some(Pointer::Direct(address)) = frame.lsda() else { return Ok(None) };
    // A null pointer, which stands for no table, leads nowhere.
    let Some(bytes) = sections.starting_at(LinkAddress(address)) else { return Ok(None) };
    let table = lsda::read(bytes, LinkAddress(address))?;
    Ok(table.map(|table| SplitPart { start: LinkAddress(frame.initial_address()), size: frame.len(), table }))
}
