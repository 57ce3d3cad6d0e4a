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

use anyhow::{Result, bail, ensure};

use super::lines::{self, Lines, Text, hex, take_hex, word_length};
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
    /// A branch, perhaps the end of the run after it, and its mispredictions.
    Branch(Address<'a>, Address<'a>, Option<Address<'a>>, u64),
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
            let Some((line, count)) = parse(line) else {
                bail!("line {number} is not BOLT's pre-aggregated text; expected a line such as `B 4b19 4b40 12 0`");
            };
            match line {
                Line::Branch(from, to, end, mispredicted) => {
                    let (from, to) = (owners.code(from)?, owners.code(to)?);
                    sampler.summed([UNKNOWN, from, to], count)?;
                    sampler.mispredicted(from, to, mispredicted.min(count));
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

#[inline(always)]
fn parse(line: &[u8]) -> Option<(Line<'_>, u64)> {
    let (&letter, rest) = line.split_first()?;
    let mut fields = Fields(rest);
    let mut line = match letter {
        b'E' => return fields.advance().map(|()| (Line::Event, 0)),
        b'S' => Line::Point(fields.address()?),
        b'F' | b'f' | b'r' => Line::Run(fields.address()?, fields.address()?),
        b'B' => Line::Branch(fields.address()?, fields.address()?, None, 0),
        b'T' | b'R' => Line::Branch(fields.address()?, fields.address()?, Some(fields.address()?), 0),
        _ => return None,
    };
    let count = fields.count()?;
    if let Line::Branch(.., mispredicted) = &mut line
        && (letter == b'B' || !fields.is_at_end())
    {
        *mispredicted = fields.count()?;
    }
    fields.is_at_end().then_some((line, count))
}

/// The rest of a line, from the end of a field.
struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    /// Passes over the space before the next field.
    #[inline]
    fn advance(&mut self) -> Option<()> {
        self.0 = self.0.split_first().filter(|(first, _)| first.is_ascii_whitespace())?.1.trim_ascii_start();
        Some(())
    }

    #[inline]
    fn is_at_end(&self) -> bool {
        matches!(self.0.trim_ascii_start(), [] | [b'#', ..])
    }

    #[inline(always)]
    fn address(&mut self) -> Option<Address<'a>> {
        self.advance()?;
        let start = self.0;
        match take_hex(&mut self.0) {
            Some(value) if self.0.first() != Some(&b':') => Some(Address { build_id: None, value }),
            _ => {
                self.0 = &start[word_length(start)..];
                any_address(&start[..start.len() - self.0.len()])
            }
        }
    }

    #[inline]
    fn count(&mut self) -> Option<u64> {
        self.advance()?;
        let digits = self.0.split_off(..self.0.iter().take_while(|byte| byte.is_ascii_digit()).count())?;
        let add = |count: u64, digit: &u8| count.saturating_mul(10).saturating_add((digit - b'0').into());
        (!digits.is_empty()).then(|| digits.iter().fold(0, add))
    }
}

fn any_address(word: &[u8]) -> Option<Address<'_>> {
    let colon = memchr::memchr(b':', word);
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
    #[inline(always)]
    fn code(&mut self, address: Address<'a>) -> Result<Code> {
        let owner = match (address.build_id, self.last) {
            (None, _) => only_target(self.targets)?,
            (Some(id), Some((last, owner))) if id == last => owner,
            (Some(id), _) => self.last.insert((id, target_with_id(self.targets, id))).1,
        };
        Ok(owner.map_or(OUTSIDE, |owner| self.targets.code(owner, LinkAddress(address.value))))
    }
}

#[inline(never)]
fn target_with_id(targets: &Targets, id: &[u8]) -> Option<usize> {
    // simpleperf writes it with `0x`.
    let id = BuildId(hex::decode(id.strip_prefix(b"0x").or(id.strip_prefix(b"0X")).unwrap_or(id)).ok()?);
    targets.binaries().position(|binary| binary.build_id().is_some_and(|own| own.matches(&id)))
}

/// The binary that bare link-time addresses belong to.
#[inline]
pub fn only_target(targets: &Targets) -> Result<Option<usize>> {
    let count = targets.binaries().len();
    ensure!(count <= 1, "its addresses do not say which binary they are in; lay out one binary at a time");
    Ok((count == 1).then_some(0))
}
