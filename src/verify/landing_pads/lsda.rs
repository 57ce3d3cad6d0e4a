//! Reads the call sites of an exception table (LSDA), as the Itanium C++ ABI's personality routines do.
//!
//! ```text
//! u8 encoding, [pointer]    the base of landing pads (LPStart); if omitted, the start of the function
//! u8 encoding, [uleb]       the type table
//! u8 encoding, uleb         the call sites' encoding, and their length in bytes
//! start, length, pad, uleb action    for each call site
//! ```
//!
//! LLVM gives each part of a split function a header and call sites. They share what follows, so the length in each
//! header also covers all the later parts. Once any part has had a call site, the later headers are aligned to 4 bytes.

use std::ops::Range;

use anyhow::{Result, bail};
use gimli::{DwEhPe, EndianSlice, LittleEndian, Reader, constants};

use crate::address::LinkAddress;

const HEADER_ALIGNMENT: u64 = 4;

/// The exception table of one part.
#[derive(Debug, PartialEq)]
pub struct Table {
    /// What the offsets of landing pads count from.
    pub pad_base: LinkAddress,
    pub call_sites: Vec<CallSite>,
}

/// A range of code whose calls may throw.
#[derive(Debug, PartialEq)]
pub struct CallSite {
    /// As offsets in the part.
    pub code: Range<u64>,
    /// The landing pad's offset, or 0 for none.
    pub pad: u64,
    /// Whether the pad does more than clean up.
    pub has_action: bool,
}

/// Reads the table with which `bytes`, linked at `address`, start. It is `None` if it has no base of its own.
pub fn read(bytes: &[u8], address: LinkAddress) -> Result<Option<Table>> {
    let end = address.0.wrapping_add(bytes.len() as u64);
    let mut input = Input { rest: EndianSlice::new(bytes, LittleEndian), end };
    let Some(pad_base) = input.pad_base()? else { return Ok(None) };
    if input.encoding()? != constants::DW_EH_PE_omit {
        input.rest.skip_leb128()?;
    }
    let encoding = input.encoding()?;
    let length = input.rest.read_uleb128()?;
    input.truncate(length)?;

    let mut call_sites = Vec::new();
    while !input.rest.is_empty() && !input.is_at_next_part(pad_base) {
        let start = input.number(encoding)?;
        let length = input.number(encoding)?;
        let pad = input.number(encoding)?;
        let has_action = input.rest.read_uleb128()? != 0;
        call_sites.push(CallSite { code: start..start.saturating_add(length), pad, has_action });
    }
    Ok(Some(Table { pad_base, call_sites }))
}

/// Bytes that know their address.
#[derive(Clone, Copy)]
struct Input<'a> {
    rest: EndianSlice<'a, LittleEndian>,
    /// The address after the last of them.
    end: u64,
}

impl Input<'_> {
    fn address(&self) -> u64 {
        self.end.wrapping_sub(self.rest.len() as u64)
    }

    fn truncate(&mut self, length: u64) -> Result<()> {
        self.end = self.address().wrapping_add(length);
        Ok(self.rest.truncate(length.try_into()?)?)
    }

    fn encoding(&mut self) -> Result<DwEhPe> {
        Ok(DwEhPe(self.rest.read_u8()?))
    }

    fn number(&mut self, encoding: DwEhPe) -> Result<u64> {
        Ok(match encoding.format() {
            constants::DW_EH_PE_absptr | constants::DW_EH_PE_udata8 | constants::DW_EH_PE_sdata8 => {
                self.rest.read_u64()?
            }
            constants::DW_EH_PE_uleb128 => self.rest.read_uleb128()?,
            constants::DW_EH_PE_udata2 => self.rest.read_u16()?.into(),
            constants::DW_EH_PE_udata4 => self.rest.read_u32()?.into(),
            constants::DW_EH_PE_sleb128 => self.rest.read_sleb128()? as u64,
            constants::DW_EH_PE_sdata2 => self.rest.read_i16()? as u64,
            constants::DW_EH_PE_sdata4 => self.rest.read_i32()? as u64,
            _ => bail!("unknown encoding {:#x}", encoding.0),
        })
    }

    fn pad_base(&mut self) -> Result<Option<LinkAddress>> {
        let encoding = self.encoding()?;
        if encoding == constants::DW_EH_PE_omit {
            return Ok(None);
        }
        let origin = match encoding.application() {
            constants::DW_EH_PE_absptr if !encoding.is_indirect() => 0,
            constants::DW_EH_PE_pcrel if !encoding.is_indirect() => self.address(),
            _ => bail!("unknown encoding {:#x}", encoding.0),
        };
        Ok(Some(LinkAddress(origin.wrapping_add(self.number(encoding)?))))
    }

    /// Whether the header of the function's next part follows. Its FDE cannot tell, as linkers drop those of empty parts.
    fn is_at_next_part(self, pad_base: LinkAddress) -> bool {
        let padding = self.address().wrapping_neg() % HEADER_ALIGNMENT;
        self.has_header_after(0, pad_base) || self.has_header_after(padding as usize, pad_base)
    }

    fn has_header_after(mut self, padding: usize, pad_base: LinkAddress) -> bool {
        // LLVM writes all 8 bytes of the base, which call sites cannot match by chance.
        self.rest.skip(padding).is_ok()
            && self.rest.first().is_some_and(|&first| DwEhPe(first).format() == constants::DW_EH_PE_absptr)
            && self.pad_base().is_ok_and(|base| base == Some(pad_base))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ADDRESS: u64 = 0x2000;
    const BASE: u64 = 0x1234;

    /// The tables of a function with these call sites in each part, and where each starts.
    fn write(parts: &[Vec<[u8; 4]>], is_relative: bool) -> (Vec<u8>, Vec<usize>) {
        let (mut bytes, mut starts, mut length_fields) = (Vec::new(), Vec::new(), Vec::new());
        for (index, sites) in parts.iter().enumerate() {
            if parts[..index].iter().any(|earlier| !earlier.is_empty()) {
                bytes.resize(bytes.len().next_multiple_of(4), 0);
            }
            starts.push(bytes.len());
            bytes.push(if is_relative { 0x10 } else { 0 });
            let origin = if is_relative { ADDRESS + bytes.len() as u64 } else { 0 };
            bytes.extend(BASE.wrapping_sub(origin).to_le_bytes());
            bytes.extend([0x9b, 0x7f, 0x01, 0]);
            length_fields.push(bytes.len() - 1);
            bytes.extend(sites.iter().flatten());
        }
        for field in length_fields {
            bytes[field] = (bytes.len() - field - 1) as u8;
        }
        bytes.extend([1, 0]);
        (bytes, starts)
    }

    #[test]
    fn each_part_gets_its_own_call_sites_and_damage_causes_no_panic() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let mut parts = vec![Vec::new(); random.usize(1..4)];
            for sites in &mut parts {
                sites.extend((0..random.usize(..5)).map(|_| [(); 4].map(|()| random.u8(..4) * 16)));
            }
            let (mut bytes, starts) = write(&parts, random.bool());
            for (sites, start) in parts.iter().zip(starts) {
                let call_sites = Vec::from_iter(sites.iter().map(|site| {
                    let [start, length, pad, action] = site.map(u64::from);
                    CallSite { code: start..start + length, pad, has_action: action != 0 }
                }));
                let table = read(&bytes[start..], LinkAddress(ADDRESS + start as u64)).unwrap();
                assert_eq!(table, Some(Table { pad_base: LinkAddress(BASE), call_sites }));
            }
            let damaged = random.usize(..bytes.len());
            bytes[damaged] = random.u8(..);
            let _ = read(&bytes[..random.usize(..=bytes.len())], LinkAddress(u64::MAX - random.u64(..64)));
        }
    }
}
