//! The hazards of symbols and sections: names that the linker changes or a crash report needs, and places
//! that the program relies on.

use anyhow::Result;
use rustc_hash::FxHashSet;

use super::Hazard;
use crate::address::LinkAddress;
use crate::binary::{Binary, Body, FunctionIndex};
use crate::emit::CFI_CHECK;
use crate::part_names::{AfterLink, NamesAtRisk};

/// What holds for a whole binary.
pub struct Facts<'a> {
    binary: &'a Binary,
    /// The entries of the functions that `.symver` may have renamed.
    renamed: FxHashSet<LinkAddress>,
    /// The names of the functions in named sections, in any binary that gets the same symbol order.
    fixed_names: FxHashSet<&'a [u8]>,
    names_at_risk: NamesAtRisk,
}

impl<'a> Facts<'a> {
    pub fn new(binary: &'a Binary, build: &[&'a Binary], after_link: AfterLink) -> Result<Facts<'a>> {
        let fixed_names = build.iter().flat_map(|binary| binary.names_in_special_sections()).collect();
        let names_at_risk = NamesAtRisk::new(binary, after_link)?;
        Ok(Facts { binary, renamed: binary.possibly_renamed(), fixed_names, names_at_risk })
    }

    pub fn hazards(&self, function: FunctionIndex, body: &Body) -> Vec<Hazard> {
        let binary = self.binary;
        let has_lost_its_name = binary.names(function).next().is_some() && binary.own_names(function).next().is_none();
        let shares_fixed_name = binary.names(function).any(|name| self.fixed_names.contains(name));
        let crash_report =
            if self.names_at_risk.would_gain_from_types() { Hazard::UntypedParts } else { Hazard::UnexportedParts };
        let tests = [
            (has_lost_its_name || self.renamed.contains(&binary.entry(function)), Hazard::Renamed),
            (body.parts().iter().any(|part| binary.has_entry_inside(part.start..part.end())), Hazard::SeveralEntries),
            (binary.is_in_special_section(function) || shares_fixed_name, Hazard::NamedSection),
            (binary.names(function).any(|name| name == CFI_CHECK), Hazard::CfiCheck),
            (self.names_at_risk.must_stay_whole(function), crash_report),
        ];
        tests.into_iter().filter_map(|(holds, hazard)| holds.then_some(hazard)).collect()
    }
}
