//! Cuts a text file into batches of whole lines.

use std::fs::File;
use std::os::unix::fs::FileExt;

use anyhow::{Context, Result};

/// The size of a batch, and so the longest line.
const BATCH_SIZE: u64 = 256 << 10;

pub struct Lines<'a> {
    file: &'a File,
    size: u64,
    position: u64,
    line_count: usize,
}

/// Whole lines.
#[derive(Default)]
pub struct Text {
    bytes: Vec<u8>,
    /// The lines before these.
    skipped: usize,
}

impl<'a> Lines<'a> {
    pub fn new(file: &'a File) -> Result<Lines<'a>> {
        Ok(Lines { file, size: file.metadata()?.len(), position: 0, line_count: 0 })
    }

    /// Returns false at the end.
    pub fn next(&mut self, text: &mut Text) -> Result<bool> {
        text.bytes.resize(self.remaining().min(BATCH_SIZE) as usize, 0);
        self.file.read_exact_at(&mut text.bytes, self.position)?;
        if self.remaining() > BATCH_SIZE {
            let end = memchr::memrchr(b'\n', &text.bytes);
            let end = end.with_context(|| {
                format!("line {} is over 256 KiB long; check that this is the recording", self.line_count + 1)
            })?;
            text.bytes.truncate(end + 1);
        }
        text.skipped = self.line_count;
        self.line_count += memchr::memchr_iter(b'\n', &text.bytes).count();
        self.position += text.bytes.len() as u64;
        Ok(!text.bytes.is_empty())
    }

    pub fn remaining(&self) -> u64 {
        self.size - self.position
    }
}

impl Text {
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Each line that says something, with its number in the file.
    pub fn lines(&self) -> impl Iterator<Item = (usize, &[u8])> {
        numbered(&self.bytes).map(|(number, line)| (self.skipped + number, line))
    }
}

/// The lines that are neither blank nor comments, trimmed and numbered from 1.
pub fn numbered(text: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    let mut rest = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    let lines = std::iter::from_fn(move || {
        rest.split_off(..memchr::memchr(b'\n', rest).map_or(rest.len().max(1), |end| end + 1))
    });
    (1..).zip(lines.map(<[u8]>::trim_ascii)).filter(|(_, line)| line.first().is_some_and(|&first| first != b'#'))
}

#[inline]
pub fn word_length(text: &[u8]) -> usize {
    text.iter().position(u8::is_ascii_whitespace).unwrap_or(text.len())
}

/// Takes a hexadecimal number, with or without `0x`, off the front of `text`.
#[inline]
pub fn take_hex(text: &mut &[u8]) -> Option<u64> {
    const DIGITS: [u8; 256] = {
        let (mut table, mut byte) = ([u8::MAX; 256], 0);
        while byte < 128 {
            if let Some(digit) = (byte as u8 as char).to_digit(16) {
                table[byte] = digit as u8;
            }
            byte += 1;
        }
        table
    };
    let digits = if let [b'0', b'x' | b'X', rest @ ..] = text { rest } else { *text };
    let (mut value, mut length) = (0u64, 0);
    for digit in digits.iter().map(|&byte| DIGITS[usize::from(byte)]).take_while(|&digit| digit < 16) {
        (value, length) = (value << 4 | u64::from(digit), length + 1);
    }
    *text = &digits[length..];
    (1..=16).contains(&length).then_some(value)
}

pub fn hex(mut word: &[u8]) -> Option<u64> {
    take_hex(&mut word).filter(|_| word.is_empty())
}

pub fn decimal<T: std::str::FromStr>(word: &[u8]) -> Option<T> {
    std::str::from_utf8(word).ok()?.parse().ok()
}
