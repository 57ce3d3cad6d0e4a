//! BOLT's pre-aggregated text: sums by link-time address.
//!
//! ```text
//! B from to count mispredicts     a taken branch
//! F start end count               a straight run; also f and r
//! T from to end count             a branch, then a run from its target; also R
//! S address count                 a plain sample
//! E name                          the event of the samples that follow
//! ```
//!
//! An address may start with `BUILD_ID:`, or with `X:` for other code.

use std::fs::File;

use anyhow::{Context, Result, ensure};

use super::lines::{self, Lines, Text, decimal, hex, words};
use crate::address::{BuildId, LinkAddress};
use crate::samples::history::Change;
use crate::samples::sampler::Sampler;
use crate::samples::scan::Reader;
use crate::samples::table::{Code, OUTSIDE, POINT, UNKNOWN};
use crate::samples::targets::Targets;

pub struct Aggregated<'a>(Lines<'a>);

#[derive(Clone, Copy)]
struct Address<'a> {
    build_id: Option<&'a [u8]>,
    value: u64,
}

enum Line<'a> {
    /// A branch, and perhaps the end of the run after it.
    Branch(Address<'a>, Address<'a>, Option<Address<'a>>),
    Run(Address<'a>, Address<'a>),
    Point(Address<'a>),
    Event,
}

pub fn is_start(start: &[u8]) -> bool {
    lines::numbered(start).take(3).any(|(_, line)| parse(line).is_some_and(|(line, _)| !matches!(line, Line::Event)))
}

impl<'a> Aggregated<'a> {
    pub fn new(file: &'a File) -> Result<Aggregated<'a>> {
        Lines::new(file).map(Aggregated)
    }
}

impl Reader for Aggregated<'_> {
    type Batch = Text;

    fn next(&mut self, text: &mut Text, _: &mut Vec<(u64, Change)>) -> Result<bool> {
        self.0.next(text)
    }

    fn count(text: &Text, sampler: &mut Sampler) -> Result<()> {
        let mut owners = Owners { targets: sampler.targets, last: None };
        for (number, line) in text.lines() {
            let expected = || {
                format!("line {number} is not BOLT's pre-aggregated text; expected a line such as `B 4b19 4b40 12 0`")
            };
            let (line, count) = parse(line).with_context(expected)?;
            match line {
                Line::Branch(from, to, end) => {
                    let to = owners.code(to)?;
                    sampler.summed([UNKNOWN, owners.code(from)?, to], count)?;
                    // BOLT marks an unknown end with values near -1.
                    if let Some(end) = end.filter(|end| end.value < u64::MAX - 2) {
                        sampler.summed([to, owners.code(end)?, UNKNOWN], count)?;
                    }
                }
                Line::Run(start, end) => sampler.summed([owners.code(start)?, owners.code(end)?, UNKNOWN], count)?,
                Line::Point(address) => sampler.summed([POINT, owners.code(address)?, UNKNOWN], count)?,
                Line::Event => {}
            }
        }
        Ok(())
    }

    fn remaining(&self) -> u64 {
        self.0.remaining()
    }
}

fn parse(line: &[u8]) -> Option<(Line<'_>, u64)> {
    let mut words = words(line).take_while(|word| !word.starts_with(b"#"));
    let &[letter] = words.next()? else { return None };
    let fields: [_; 6] = std::array::from_fn(|_| words.next());
    let place = |word| address(word);
    let (line, count) = match (letter.to_ascii_uppercase(), fields) {
        (b'E', [Some(_), ..]) => return Some((Line::Event, 0)),
        (b'S', [Some(at), Some(count), None, ..]) => (Line::Point(place(at)?), count),
        (b'F' | b'R', [Some(start), Some(end), Some(count), None, ..]) => {
            (Line::Run(place(start)?, place(end)?), count)
        }
        (b'B', [Some(from), Some(to), Some(count), Some(mispredicts), None, _])
            if decimal::<u64>(mispredicts).is_some() =>
        {
            (Line::Branch(place(from)?, place(to)?, None), count)
        }
        (b'T' | b'R', [Some(from), Some(to), Some(end), Some(count), _, None]) => {
            (Line::Branch(place(from)?, place(to)?, Some(place(end)?)), count)
        }
        _ => return None,
    };
    Some((line, decimal(count)?))
}

fn address(word: &[u8]) -> Option<Address<'_>> {
    let colon = word.iter().position(|&byte| byte == b':');
    let number = &word[colon.map_or(0, |colon| colon + 1)..];
    let value = if number == b"-1" { u64::MAX } else { hex(number)? };
    Some(Address { build_id: colon.map(|colon| &word[..colon]), value })
}

/// Finds the binary that an address is in.
struct Owners<'a> {
    targets: &'a Targets<'a>,
    /// The last build id seen, and its target.
    last: Option<(&'a [u8], Option<usize>)>,
}

impl<'a> Owners<'a> {
    fn code(&mut self, address: Address<'a>) -> Result<Code> {
        let owner = match (address.build_id, self.last) {
            (None, _) => only_target(self.targets)?,
            (Some(id), Some((last, owner))) if id == last => owner,
            (Some(id), _) => {
                let parsed = hex::decode(id).ok().map(BuildId);
                let is_it = |own: Option<&BuildId>| own.zip(parsed.as_ref()).is_some_and(|(own, id)| own.matches(id));
                self.last.insert((id, self.targets.binaries().position(|binary| is_it(binary.build_id())))).1
            }
        };
        Ok(owner.map_or(OUTSIDE, |owner| self.targets.code(owner, LinkAddress(address.value))))
    }
}

/// The binary that bare link-time addresses belong to.
pub fn only_target(targets: &Targets) -> Result<Option<usize>> {
    let count = targets.binaries().len();
    ensure!(count <= 1, "its addresses do not say which binary they are in; lay out one binary at a time");
    Ok((count == 1).then_some(0))
}
