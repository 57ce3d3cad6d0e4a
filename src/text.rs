//! What the readers of text files have in common.

use anyhow::{Result, bail, ensure};

/// Refuses text that was saved in a form whose lines would be misread.
pub fn check(text: &[u8]) -> Result<()> {
    ensure!(!matches!(text, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]), "it is UTF-16 text; save it as UTF-8");
    let is_text = memchr::memchr(0, text).is_none();
    if let Some(index) =
        text.split(|&byte| byte == b'\n').position(|line| is_text && line.trim_ascii().contains(&b'\r'))
    {
        bail!("line {} ends in a bare carriage return; save the file with LF or CRLF line ends", index + 1);
    }
    Ok(())
}

pub fn words(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty())
}
