//! The text of `perf script -G --show-mmap-events --show-task-events -F pid,ip,brstack`, with any other fields.
//!
//! perf prints in order of time, so a line's number serves as its time.

use std::fs::File;

use anyhow::{Context, Result, ensure};
use memchr::memmem;

use super::lines::{self, Lines, Text, decimal, hex, take_hex, word_length};
use crate::address::{BuildId, FileOffset, RuntimeAddress};
use crate::binary::Binary;
use crate::perf::{BranchEntry, Mapping};
use crate::samples::history::{ANY_PID, Change};
use crate::samples::sampler::Sampler;
use crate::samples::scan::Reader;
use crate::text::words;

/// The command that prints all that is needed.
pub const COMMAND: &str = "perf script -G --show-mmap-events --show-task-events -F pid,ip,brstack";
const RECORD: &[u8] = b"PERF_RECORD_";
/// The pid follows the program's name, which may be several words.
const PID_WITHIN: usize = 5;

pub struct Script<'a>(Lines<'a>);

pub fn is_start(start: &[u8]) -> bool {
    let mut stack = Vec::new();
    let says_so = |(_, line)| record(line).is_some() || read_stack(line, &mut stack).is_some_and(|_| !stack.is_empty());
    !start.contains(&0) && lines::numbered(start).any(says_so)
}

impl<'a> Script<'a> {
    pub fn new(file: &'a File) -> Result<Script<'a>> {
        Lines::new(file).map(Script)
    }
}

impl Reader for Script<'_> {
    type Batch = Text;

    fn next(&mut self, text: &mut Text, changes: &mut Vec<(u64, Change)>) -> Result<bool> {
        let has_more = self.0.next(text)?;
        if memmem::find(text.bytes(), RECORD).is_some() {
            for (number, record) in text.lines().filter_map(|(number, line)| Some((number, record(line)?))) {
                let note = |change| changes.push((number as u64, change));
                read_record(record, note).with_context(|| damaged(number))?;
            }
        }
        Ok(has_more)
    }

    fn count(text: &Text, sampler: &mut Sampler) -> Result<()> {
        let is_user_only = !sampler.targets.binaries().any(Binary::is_kernel_code);
        // A chain's frames are indented lines, whose addresses perf has made relative to their files.
        ensure!(
            memmem::find(text.bytes(), b"\n\t").is_none(),
            "it has call chains, which hide the sampled address; make the text again with `{COMMAND}`"
        );
        let mut stack = Vec::new();
        for (number, line) in text.lines() {
            let fields = read_stack(line, &mut stack).with_context(|| damaged(number))?;
            if record(fields).is_some() {
                continue;
            }
            // Which fields were printed is not said, but only a pid or a tid is a number that the history knows.
            let time = number as u64;
            let process =
                |word: &[u8]| sampler.history.process_of(decimal(word.split(|&byte| byte == b'/').next()?)?, time).0;
            let pid = (1..=PID_WITHIN).zip(words(fields)).find_map(|(count, word)| Some((process(word)?, count)));
            let ip = ip(words(fields).skip(pid.map_or(0, |(_, count)| count)));
            let ip = ip.or(stack.first().map(|newest| RuntimeAddress(newest.to.get())));
            if pid.is_some() || ip.is_some() {
                sampler.begin(0, pid.map_or(ANY_PID, |(pid, _)| pid), time, ip);
            }
            match ip {
                Some(ip) if stack.is_empty() => sampler.point(ip),
                _ => sampler.stack(&stack, is_user_only),
            }
        }
        Ok(())
    }

    fn remaining(&self) -> u64 {
        self.0.remaining()
    }
}

fn damaged(line: usize) -> String {
    format!("line {line} is not as perf prints it; make the text again with `{COMMAND}`")
}

/// The sampled address: the last number after the time and the event, which end in colons.
fn ip<'a>(fields: impl Iterator<Item = &'a [u8]>) -> Option<RuntimeAddress> {
    // No code is mapped so low that it has four digits, and a function may be called `add` or `decade`.
    let is_address = |word: &[u8]| word.len() > 4 && word.iter().any(u8::is_ascii_digit);
    let last =
        |last, word: &[u8]| if word.ends_with(b":") { None } else { hex(word).filter(|_| is_address(word)).or(last) };
    fields.fold(None, last).map(RuntimeAddress)
}

/// Reads a line's branch entries, and returns the fields before them.
fn read_stack<'a>(line: &'a [u8], stack: &mut Vec<BranchEntry>) -> Option<&'a [u8]> {
    stack.clear();
    let (mut rest, mut fields) = (line, line);
    while !rest.is_empty() {
        let is_numeric = matches!(rest, [b'0', b'x' | b'X', ..]);
        match Some(rest).filter(|_| is_numeric).and_then(read_entry) {
            Some((entry, after)) => {
                fields = &fields[..fields.len().min(line.len() - rest.len())];
                stack.push(entry);
                rest = after;
            }
            // An entry that is cut short would join its neighbours into a run that never was.
            None if is_numeric && !stack.is_empty() => return None,
            None => rest = &rest[word_length(rest)..],
        }
        rest = rest.trim_ascii_start();
    }
    Some(fields)
}

/// `0xFROM/0xTO/P/-/-/CYCLES/TYPE/SPECULATION`. Each address may be followed by its file in brackets.
#[inline]
fn read_entry(mut rest: &[u8]) -> Option<(BranchEntry, &[u8])> {
    let mut address = || {
        let address = take_hex(&mut rest)?;
        if rest.starts_with(b"(") {
            rest = &rest[memmem::find(rest, b")/")? + 1..];
        }
        (rest.split_off_first() == Some(&b'/')).then_some(address)
    };
    let (from, to) = (address()?, address()?);
    let (details, rest) = rest.split_at(word_length(rest));
    let is_mispredicted = u64::from(matches!(details, [b'M' | b'm', ..]));
    let is_plain = details.iter().skip(2).all(|byte| !byte.is_ascii_alphabetic());
    Some((BranchEntry::new(from, to, is_mispredicted | if is_plain { 0 } else { flags(details) }), rest))
}

fn flags(details: &[u8]) -> u64 {
    let flag = |field: &[u8]| match &field.to_ascii_uppercase()[..] {
        b"A" => BranchEntry::ABORT,
        b"SPEC_WRONG_PATH" => BranchEntry::WRONG_PATH,
        b"IRQ" | b"ERET" | b"SERROR" => BranchEntry::INTERRUPT,
        other if other.starts_with(b"FAULT_") => BranchEntry::INTERRUPT,
        _ => 0,
    };
    details.split(|&byte| byte == b'/').map(flag).fold(0, |all, one| all | one)
}

/// What follows `PERF_RECORD_` in a line that is no sample.
fn record(line: &[u8]) -> Option<&[u8]> {
    memmem::find(line, RECORD).map(|start| &line[start + RECORD.len()..])
}

fn read_record(record: &[u8], mut note: impl FnMut(Change)) -> Option<()> {
    let numbers = |text: &[u8]| -> Vec<u32> {
        let parts = text.split(|byte| b"():/ \t".contains(byte));
        parts.filter_map(|part| decimal::<i64>(part).map(|number| number as u32)).collect()
    };
    if let Some(rest) = record.strip_prefix(b"MMAP") {
        // MMAP2 PID/TID: [0xSTART(0xLENGTH) @ OFFSET DEVICE INODE GENERATION]: r-xp PATH
        let (owner, rest) = rest.split_at(memchr::memchr(b'[', rest)?);
        let (place, rest) = rest.split_at(memmem::find(rest, b"]:")?);
        let rest = rest[2..].trim_ascii_start();
        let (access, path) = rest.split_at(word_length(rest));
        let mut place = place.split(|byte| b"[()@ \t".contains(byte)).filter(|part| !part.is_empty());
        let (start, length, offset) = (hex(place.next()?)?, hex(place.next()?)?, hex(place.next()?)?);
        let id = place.next().and_then(|id| hex::decode(id.strip_prefix(b"<")?.strip_suffix(b">")?).ok());
        let [.., pid, tid] = numbers(owner)[..] else { return None };
        if access.contains(&b'x') {
            let (start, offset, path) = (RuntimeAddress(start), FileOffset(offset), path.trim_ascii().into());
            note(Change::Map(Mapping { pid, start, length, offset, path, build_id: id.map(BuildId) }));
            note(Change::Thread { pid, tid });
        }
    } else if let Some(rest) = record.strip_prefix(b"FORK") {
        // FORK(PID:TID):(PARENT:ITS_THREAD)
        let [pid, tid, parent, ..] = numbers(rest)[..] else { return None };
        note(if pid == parent { Change::Thread { pid, tid } } else { Change::Fork { pid, parent } });
    } else if let Some(rest) = record.strip_prefix(b"COMM") {
        // COMM exec: NAME:PID/TID
        let [.., pid, tid] = numbers(rest)[..] else { return None };
        note(if rest.trim_ascii_start().starts_with(b"exec") {
            Change::Exec { pid }
        } else {
            Change::Thread { pid, tid }
        });
    }
    Some(())
}
