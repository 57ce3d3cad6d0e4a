//! Propeller's protobuf of branch frequencies, by link-time address.
//!
//! The message is two repeated fields and nothing else, so any run of whole fields is a message too:
//!
//! ```text
//! 1: taken      { 1: source, 2: target, 3: count }
//! 2: not taken  { 1: address, 2: count }
//! ```

use std::fs::File;
use std::os::unix::fs::FileExt;

use anyhow::{Result, bail, ensure};

use super::aggregated::only_target;
use crate::address::LinkAddress;
use crate::samples::history::Change;
use crate::samples::sampler::Sampler;
use crate::samples::scan::Reader;
use crate::samples::table::{FREQUENCY, OUTSIDE, UNKNOWN};

const BATCH_SIZE: u64 = 256 << 10;
const DAMAGED: &str = "its branch frequencies are damaged or cut short; copy or write them again";
/// The first byte of a field of the message: its number, and that a length follows.
const TAKEN: u8 = 1 << 3 | 2;
const NOT_TAKEN: u8 = 2 << 3 | 2;

pub struct Frequencies<'a> {
    file: &'a File,
    size: u64,
    position: u64,
}

/// The first byte of either field is a line break or a control character; the third is a control character.
pub fn is_start(start: &[u8]) -> bool {
    matches!(start, [TAKEN | NOT_TAKEN, _, 0x08 | 0x10 | 0x18, ..])
}

impl<'a> Frequencies<'a> {
    pub fn new(file: &'a File) -> Result<Frequencies<'a>> {
        Ok(Frequencies { file, size: file.metadata()?.len(), position: 0 })
    }
}

impl Reader for Frequencies<'_> {
    type Batch = Vec<u8>;

    fn next(&mut self, batch: &mut Vec<u8>, _: &mut Vec<(u64, Change)>) -> Result<bool> {
        batch.resize(self.remaining().min(BATCH_SIZE) as usize, 0);
        self.file.read_exact_at(batch, self.position)?;
        let mut rest = &batch[..];
        while take_field(&mut rest).is_some() {}
        let length = batch.len() - rest.len();
        ensure!(length > 0 || batch.is_empty(), DAMAGED);
        batch.truncate(length);
        self.position += length as u64;
        Ok(length > 0)
    }

    fn count(batch: &Vec<u8>, sampler: &mut Sampler) -> Result<()> {
        let (targets, owner) = (sampler.targets, only_target(sampler.targets)?);
        let code = |address| owner.map_or(OUTSIDE, |owner| targets.code(owner, LinkAddress(address)));
        let mut rest = &batch[..];
        while let Some((key, body)) = take_field(&mut rest) {
            let (from, to, count) = match (key, numbers(body)) {
                (TAKEN, Some([source, target, count])) => (code(source), code(target), count),
                (NOT_TAKEN, Some([address, count, _])) => (code(address), UNKNOWN, count),
                _ => bail!(DAMAGED),
            };
            ensure!(count.cast_signed() >= 0, DAMAGED);
            sampler.summed([FREQUENCY, from, to], count)?;
        }
        Ok(())
    }

    fn remaining(&self) -> u64 {
        self.size - self.position
    }
}

/// Takes the key and the body of a whole field off the front of `bytes`.
#[inline]
fn take_field<'a>(bytes: &mut &'a [u8]) -> Option<(u8, &'a [u8])> {
    let (&key, mut rest) = bytes.split_first()?;
    let length = take_varint(&mut rest)?;
    let body = rest.split_off(..length.try_into().ok()?)?;
    *bytes = rest;
    Some((key, body))
}

/// The first three fields of a message of numbers. One that is zero may be left out.
#[inline]
fn numbers(mut body: &[u8]) -> Option<[u64; 3]> {
    let mut numbers = [0; 3];
    while !body.is_empty() {
        let (key, value) = (take_varint(&mut body).filter(|key| key % 8 == 0)?, take_varint(&mut body)?);
        if let 1..=3 = key / 8 {
            numbers[key as usize / 8 - 1] = value;
        }
    }
    Some(numbers)
}

#[inline]
fn take_varint(bytes: &mut &[u8]) -> Option<u64> {
    let mut value = 0;
    for position in 0..10 {
        let byte = *bytes.split_off_first()?;
        value |= u64::from(byte & 0x7f) << (7 * position);
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}
