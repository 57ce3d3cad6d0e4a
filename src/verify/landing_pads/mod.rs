//! Finds landing pads that the unwinder cannot reach.
//!
//! An exception table gives each call's landing pad as an offset from a base, and offset 0 means that there is none.
//! The base of a whole function is its entry, which is never a pad. The base of a split function is the start of the
//! part that holds its pads. LLVM puts a `nop` there if that part's first block is a pad, but can miss a pad that
//! follows an empty block. Exceptions then pass the function's handlers and destructors by.
//!
//! Our layouts avoid that, but a cluster that is applied to another function of the same name may not.

mod lsda;
mod parts;

use std::collections::BTreeMap;

use anyhow::Result;

use self::lsda::CallSite;
use self::parts::SplitPart;
use super::subject::Subject;
use crate::address::LinkAddress;
use crate::emit::split_symbol;

/// What the exception tables of one binary show.
#[derive(Default)]
pub struct LandingPads {
    /// The split functions with landing pads.
    pub functions: usize,
    /// Those with a pad at offset 0.
    pub lost: Vec<LostPad>,
    /// The entries of `.eh_frame` that could not be read, or whose exception tables could not.
    pub unreadable: usize,
}

/// A landing pad at offset 0.
pub struct LostPad {
    pub address: LinkAddress,
    /// Its function's name, unless the binary is stripped.
    pub function: Option<Vec<u8>>,
}

/// Checks every split function. It needs neither symbols nor an address map.
pub fn check(subject: &Subject) -> Result<LandingPads> {
    let (parts, unreadable) = parts::read(subject.linked)?;
    // The parts of one function share their base.
    let mut by_base: BTreeMap<LinkAddress, Vec<SplitPart>> = BTreeMap::new();
    for part in parts {
        by_base.entry(part.table.pad_base).or_default().push(part);
    }
    // BOLT writes such tables too, but lists its call sites in another way.
    let is_from_llvm = !subject.linked.has_section(".note.bolt_info");

    let mut result = LandingPads { functions: by_base.len(), lost: vec![], unreadable };
    for (&base, parts) in &by_base {
        let has_lost_cleanup = is_from_llvm && (has_no_pad(parts) || parts.iter().any(has_cleanup_without_pad));
        if has_handler_without_pad(parts) || has_lost_cleanup {
            result.lost.push(LostPad { address: base, function: function_name(subject, parts) });
        }
    }
    Ok(result)
}

fn call_sites(parts: &[SplitPart]) -> impl Iterator<Item = &CallSite> {
    parts.iter().flat_map(|part| &part.table.call_sites)
}

/// A call site with an action, such as a `catch`, must have a pad to run it.
fn has_handler_without_pad(parts: &[SplitPart]) -> bool {
    call_sites(parts).any(|site| site.pad == 0 && site.has_action)
}

/// LLVM writes a base only for a function that has a pad.
fn has_no_pad(parts: &[SplitPart]) -> bool {
    call_sites(parts).all(|site| site.pad == 0) && call_sites(parts).next().is_some()
}

/// A pad that only runs destructors has no action, so at offset 0 it reads just like no pad. But LLVM gives the calls
/// with no pad one call site that fills all the room between two with pads, or up to the part's edge.
fn has_cleanup_without_pad(part: &SplitPart) -> bool {
    let sites = &part.table.call_sites;
    sites.iter().enumerate().filter(|(_, site)| site.pad == 0).any(|(index, site)| {
        let previous = index.checked_sub(1).map(|index| &sites[index]);
        let room_start = previous.map_or(0, |previous| previous.code.end);
        let room_end = sites.get(index + 1).map_or(part.size, |next| next.code.start);
        site.code != (room_start..room_end) || previous.is_some_and(|previous| previous.pad == 0)
    })
}

/// A part's own symbol will do, but an empty part of another function may share its address.
fn function_name(subject: &Subject, parts: &[SplitPart]) -> Option<Vec<u8>> {
    let symbols = subject.symbols().iter().filter(|symbol| parts.iter().any(|part| part.start == symbol.address));
    // On aarch64, `$x` marks where code starts.
    let symbol = symbols.filter(|symbol| !symbol.name.starts_with(b"$")).max_by_key(|symbol| symbol.is_function)?;
    Some(split_symbol(symbol.name).0.into())
}
