//! What the unwind tables say of functions.

use anyhow::Result;
use gimli::{BaseAddresses, CallFrameInstruction, CieOrFde, EhFrame, LittleEndian, UnwindSection};
use object::{Object, ObjectSection};
use rustc_hash::FxHashSet;

use super::elf::Image;
use crate::address::LinkAddress;

/// Those of the `entries` whose functions may have synchronous unwind tables. These say once where the frame is, after
/// the prologue. Asynchronous ones say so at each step of the prologue and of the epilogues.
pub fn synchronous(image: &Image, entries: &FxHashSet<LinkAddress>) -> Result<FxHashSet<LinkAddress>> {
    let (elf, mut found) = (image.elf()?, FxHashSet::default());
    let Some(section) = elf.section_by_name(".eh_frame") else { return Ok(found) };
    let mut tables = EhFrame::new(section.data()?, LittleEndian);
    tables.set_vendor(gimli::Vendor::AArch64);
    let bases = BaseAddresses::default().set_eh_frame(section.address());
    let mut records = tables.entries(&bases);
    while let Some(record) = records.next()? {
        let CieOrFde::Fde(unparsed) = record else { continue };
        let Ok(description) = unparsed.parse(EhFrame::cie_from_offset) else { continue };
        let entry = LinkAddress(description.initial_address());
        if entries.contains(&entry) {
            let mut instructions = description.instructions(&tables, &bases);
            let instructions = std::iter::from_fn(|| instructions.next().ok()?);
            if instructions.filter(locates_frame).count() == 1 {
                found.insert(entry);
            }
        }
    }
    Ok(found)
}

fn locates_frame(instruction: &CallFrameInstruction<usize>) -> bool {
    use CallFrameInstruction::{DefCfa, DefCfaExpression, DefCfaOffset, DefCfaRegister};
    matches!(instruction, DefCfa { .. } | DefCfaOffset { .. } | DefCfaRegister { .. } | DefCfaExpression { .. })
}
