//! Reads protobuf's text format, as far as `--propeller_options` needs it.

use anyhow::{Context, Result, bail, ensure};

/// Propeller's options nest one deep.
const MAX_DEPTH: usize = 8;

/// Each scalar field of the message, as its dotted path and its value.
pub fn fields(text: &str) -> Result<Vec<(String, String)>> {
    let (mut rest, mut path, mut fields) = (text, Vec::new(), Vec::new());
    while !skip(&mut rest, &[',', ';']).is_empty() {
        if let Some(after) = rest.strip_prefix(['}', '>']) {
            path.pop().context("a bracket closes that was never opened")?;
            rest = after;
            continue;
        }
        path.push(word(&mut rest)?);
        ensure!(path.len() <= MAX_DEPTH, "it nests too deeply");
        match skip(&mut rest, &[':']).strip_prefix(['{', '<']) {
            Some(after) => rest = after,
            None => {
                let value = if rest.starts_with(['"', '\'']) { string(&mut rest)? } else { word(&mut rest)?.into() };
                fields.push((path.join("."), value));
                path.pop();
            }
        }
    }
    ensure!(path.is_empty(), "the bracket of {} is never closed", path.join("."));
    Ok(fields)
}

/// Passes over space, comments and `marks`.
fn skip<'a>(rest: &mut &'a str, marks: &[char]) -> &'a str {
    loop {
        *rest = rest.trim_start_matches(|c: char| c.is_whitespace() || marks.contains(&c));
        let Some(comment) = rest.strip_prefix('#') else { return rest };
        *rest = comment.split_once(['\n', '\r']).map_or("", |(_, after)| after);
    }
}

fn word<'a>(rest: &mut &'a str) -> Result<&'a str> {
    let (word, after) =
        rest.split_at(rest.find(|c: char| !c.is_ascii_alphanumeric() && !"_-+.".contains(c)).unwrap_or(rest.len()));
    ensure!(!word.is_empty(), "expected a name or a value at {:?}", rest.chars().take(20).collect::<String>());
    *rest = after;
    Ok(word)
}

fn string(rest: &mut &str) -> Result<String> {
    let (mut characters, mut value) = (rest.chars(), String::new());
    let quote = characters.next();
    loop {
        match characters.next() {
            None => bail!("a string is never closed"),
            Some('\\') => value.push(
                characters
                    .next()
                    .filter(|&c| "\\\"'".contains(c))
                    .context("only quotes and backslashes may be escaped")?,
            ),
            end if end == quote => break,
            Some(other) => value.push(other),
        }
    }
    *rest = characters.as_str();
    Ok(value)
}
