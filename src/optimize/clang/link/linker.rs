//! The linker that clang would have run, and the flags that suit it.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::process::{CommandExt, parent_id};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::binary::versions_after;
use crate::emit::Linker;
use crate::optimize::clang::{LOG_JOBS, OVERRIDE, log};
use crate::toolchain::flags::{self, FIRST_WITH_MAP_FLAG, LayoutFiles};

/// How deep response files may name each other.
const MAX_NESTING: usize = 16;

pub struct RealLinker {
    pub program: PathBuf,
    /// Nothing, if it is none that takes an order.
    pub kind: Option<Linker>,
    /// The version of the LLVM that generates code in it, if any can.
    llvm: Option<u32>,
    /// Why it is not the project's own.
    pub note: Option<String>,
}

impl RealLinker {
    /// Asks the clang that called us what it would run for the same command line, were we not there. `arguments` are
    /// those that it gave us.
    pub fn find(own_override: &OsStr, arguments: &[OsString]) -> Result<RealLinker> {
        let process = PathBuf::from(format!("/proc/{}", parent_id()));
        let (clang, line) = (process.join("exe").read_link()?, fs::read(process.join("cmdline"))?);
        let words =
            Vec::from_iter(line.strip_suffix(b"\0").unwrap_or(&line).split(|&byte| byte == 0).map(OsStr::from_bytes));
        let ask = |question: &str| {
            let mut command = Command::new(&clang);
            command.arg0(words[0]).arg(question).args(&words[1..]).env(OVERRIDE, own_override);
            command.env_remove(LOG_JOBS).stdin(Stdio::null()).output()
        };
        let answer = ask("-###")?.stderr;
        let link = log::commands(&answer).next_back().with_context(|| String::from_utf8_lossy(&answer).into_owned())?;
        let mut program = PathBuf::from(&link[0]);
        // The stand-in would call itself without end.
        ensure!(
            program.canonicalize().ok() != std::env::current_exe().ok(),
            "the build names hotblocks itself as its linker; configure it again, outside `hotblocks optimize`"
        );

        let (mut kind, mut banner) = identify(&program)?;
        let obstacle = match kind {
            Some(Linker::Mold) => Some("mold takes no order"),
            Some(Linker::Gold) if has(arguments, &["--gc-sections"]) => {
                Some("gold cannot link an address map with --gc-sections")
            }
            _ => None,
        };
        if let Some(obstacle) = obstacle {
            program = OsStr::from_bytes(ask("-print-prog-name=ld.lld")?.stdout.trim_ascii_end()).into();
            (kind, banner) = identify(&program).with_context(|| format!("{obstacle}, so lld is needed; install it"))?;
        }
        let llvm = match kind {
            Some(Linker::Lld) => versions_after(&banner, "LLD ").next(),
            _ => versions_after(&String::from_utf8_lossy(&answer), "clang version ")
                .next()
                .filter(|_| has(arguments, &["-plugin"])),
        };
        Ok(RealLinker {
            program,
            kind,
            llvm,
            note: obstacle.map(|it| format!("{it}, so both builds are linked by lld")),
        })
    }

    /// `arguments` with ours: those for an address map and a build id, and those for `layout`.
    pub fn complete(&self, arguments: &[OsString], layout: Option<&LayoutFiles>) -> Vec<OsString> {
        let (Some(kind), mut added) = (self.kind, Vec::new()) else { return arguments.into() };
        if let Some(llvm) = self.llvm {
            added.extend(flags::for_lto(llvm, kind, layout));
            if layout.is_some() && llvm >= FIRST_WITH_MAP_FLAG {
                added.extend(flags::for_lto(llvm, kind, None));
            }
        }
        if !is_partial(arguments) {
            let style = arguments.iter().rfind(|argument| argument.as_bytes().starts_with(b"--build-id"));
            if style.is_none_or(|style| style == "--build-id=none") {
                added.extend(flags::for_linker(kind, None));
            }
            added.extend(layout.into_iter().flat_map(|layout| flags::for_linker(kind, Some(layout))));
        }
        // GNU ld must read our script before one of the project's. Of other options, the last counts.
        let (scripts, added): (Vec<_>, Vec<_>) =
            added.into_iter().partition(|argument| argument.starts_with("--script="));
        let own = |words: Vec<String>| words.into_iter().map(OsString::from);
        own(scripts).chain(arguments.iter().cloned()).chain(own(added)).collect()
    }
}

/// Whether a link with these arguments makes an object, for a later link.
pub fn is_partial(arguments: &[OsString]) -> bool {
    has(arguments, &["-r", "--relocatable", "-relocatable"])
}

pub fn has(arguments: &[OsString], flags: &[&str]) -> bool {
    arguments.iter().any(|argument| flags.iter().any(|flag| argument == flag))
}

/// `arguments`, with the words of each response file in its place.
pub fn expand(arguments: &[OsString]) -> Vec<OsString> {
    let mut arguments = arguments.to_vec();
    for _ in 0..MAX_NESTING {
        let words_of = |argument: OsString| {
            let text = argument.as_bytes().strip_prefix(b"@").and_then(|name| fs::read(OsStr::from_bytes(name)).ok());
            text.map_or(vec![argument], |text| words(&text))
        };
        arguments = arguments.into_iter().flat_map(words_of).collect();
    }
    arguments
}

/// The words of a response file. Unlike a shell's, it has no comments, and a backslash counts inside any quotes.
fn words(text: &[u8]) -> Vec<OsString> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<Vec<u8>>, None);
    let mut bytes = text.iter().copied();
    while let Some(byte) = bytes.next() {
        match (byte, quote) {
            (b'\\', _) => word.get_or_insert_default().extend(bytes.next()),
            (b'"' | b'\'', None) => (quote, _) = (Some(byte), word.get_or_insert_default()),
            _ if Some(byte) == quote => quote = None,
            (_, None) if byte.is_ascii_whitespace() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(byte),
        }
    }
    words.into_iter().chain(word).map(OsString::from_vec).collect()
}

/// The command that runs `program` on `arguments`. If they are long, they go through a response file in `folder`.
pub fn command(program: &Path, arguments: &[OsString], folder: &Path) -> Result<Command> {
    /// Well under the least that Linux allows.
    const MOST_BYTES: usize = 100_000;
    let mut command = Command::new(program);
    if arguments.iter().map(|argument| argument.len() + 9).sum::<usize>() <= MOST_BYTES {
        command.args(arguments);
        return Ok(command);
    }
    let (_, path) = tempfile::NamedTempFile::new_in(folder)?.keep()?;
    fs::write(&path, response_file(arguments))?;
    command.arg(format!("@{}", path.display()));
    Ok(command)
}

fn response_file(arguments: &[OsString]) -> Vec<u8> {
    let mut text = Vec::new();
    for argument in arguments {
        text.push(b'"');
        for &byte in argument.as_bytes() {
            text.extend(matches!(byte, b'"' | b'\\').then_some(b'\\').into_iter().chain([byte]));
        }
        text.extend(b"\"\n");
    }
    text
}

/// Which linker `program` is, and what it says of its version.
fn identify(program: &Path) -> Result<(Option<Linker>, String)> {
    let output = Command::new(program).arg("--version").output();
    let banner = String::from_utf8_lossy(&output.with_context(|| format!("cannot run {}", program.display()))?.stdout)
        .into_owned();
    // The first two call themselves compatible with GNU's. So does lld only for ELF.
    let known = [("mold ", Linker::Mold), ("LLD ", Linker::Lld), ("GNU gold", Linker::Gold), ("GNU ld", Linker::Bfd)];
    let kind = known.iter().find(|(word, _)| banner.contains(word) && banner.contains("GNU"));
    Ok((kind.map(|&(_, kind)| kind), banner))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_words_come_back_from_a_response_file() {
        for seed in 0..500 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut word =
                |_| OsString::from_vec((0..random.u8(..6)).map(|_| b"a \n'\"\\#\xff"[random.usize(..8)]).collect());
            let arguments = Vec::from_iter((0..4).map(&mut word));
            assert_eq!(words(&response_file(&arguments)), arguments);
        }
        assert_eq!(words(b"a\\ b 'c d'#e\r\n\"\""), ["a b", "c d#e", ""]);
    }
}
