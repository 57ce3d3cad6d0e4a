//! Propeller's protobuf of branch frequencies, by link-time address.
//!
//! The message is two repeated fields and nothing else, so any run of whole fields is a message too.

use std::fs::File;
use std::os::unix::fs::FileExt;

use anyhow::{Context, Result, ensure};
use prost::Message;

use super::aggregated::only_target;
use crate::address::LinkAddress;
use crate::samples::history::Change;
use crate::samples::sampler::Sampler;
use crate::samples::scan::Reader;
use crate::samples::table::{FREQUENCY, OUTSIDE, UNKNOWN};

const BATCH_SIZE: u64 = 256 << 10;
const DAMAGED: &str = "its branch frequencies are damaged or cut short; copy or write them again";

#[derive(Message)]
struct BranchFrequencies {
    #[prost(message, repeated, tag = "1")]
    taken: Vec<Taken>,
    #[prost(message, repeated, tag = "2")]
    not_taken: Vec<NotTaken>,
}

#[derive(Message)]
struct Taken {
    #[prost(uint64, tag = "1")]
    source: u64,
    #[prost(uint64, tag = "2")]
    dest: u64,
    #[prost(int64, tag = "3")]
    count: i64,
}

#[derive(Message)]
struct NotTaken {
    #[prost(uint64, tag = "1")]
    address: u64,
    #[prost(int64, tag = "2")]
    count: i64,
}

pub struct Frequencies<'a> {
    file: &'a File,
    size: u64,
    position: u64,
}

/// The first byte of either field is a line break or a control character; the third is a control character.
pub fn is_start(start: &[u8]) -> bool {
    matches!(start, [0x0a | 0x12, _, 0x08 | 0x10 | 0x18, ..])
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
        while let Some(after) = after_field(rest) {
            rest = after;
        }
        let length = batch.len() - rest.len();
        ensure!(length > 0 || batch.is_empty(), DAMAGED);
        batch.truncate(length);
        self.position += length as u64;
        Ok(length > 0)
    }

    fn count(batch: &Vec<u8>, sampler: &mut Sampler) -> Result<()> {
        let message = BranchFrequencies::decode(&batch[..]).context(DAMAGED)?;
        let (targets, owner) = (sampler.targets, only_target(sampler.targets)?);
        let code = |address| owner.map_or(OUTSIDE, |owner| targets.code(owner, LinkAddress(address)));
        let taken = message.taken.iter().map(|branch| (code(branch.source), code(branch.dest), branch.count));
        let not_taken = message.not_taken.iter().map(|branch| (code(branch.address), UNKNOWN, branch.count));
        taken
            .chain(not_taken)
            .try_for_each(|(from, to, count)| sampler.summed([FREQUENCY, from, to], count.try_into().context(DAMAGED)?))
    }

    fn remaining(&self) -> u64 {
        self.size - self.position
    }
}

fn after_field(bytes: &[u8]) -> Option<&[u8]> {
    let mut rest = bytes.get(1..)?;
    let length = prost::decode_length_delimiter(&mut rest).ok()?;
    rest.get(length..)
}
