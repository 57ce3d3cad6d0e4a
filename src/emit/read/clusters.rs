//! Reads a cluster file, in either dialect.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use rustc_hash::FxHashSet;

use super::{BYTE_ORDER_MARK, for_each_line, number, read_file};
use crate::binary::BlockId;
use crate::emit::Dialect;
use crate::layout::BlockName;
use crate::text::words;

/// What a cluster file asks of the compiler.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClusterFile {
    /// Its syntax.
    pub dialect: Dialect,
    /// Its functions, in its order.
    pub functions: Vec<ListedFunction>,
}

/// One function of a cluster file.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ListedFunction {
    /// The compile unit that it is bound to.
    pub unit: Option<Vec<u8>>,
    /// Aliases, of which any may be the compiler's name for it. There is at least one.
    pub names: Vec<Vec<u8>>,
    /// The paths to clone, in order. The first block of each is not copied.
    pub paths: Vec<Vec<BlockId>>,
    /// Its clusters. None is empty, and no block is in them twice.
    pub clusters: Vec<Vec<BlockName>>,
}

impl ClusterFile {
    /// Reads the file at `path`.
    pub fn read(path: &Path) -> Result<ClusterFile> {
        read_file(path, ClusterFile::parse)
    }

    /// Reads a file's text. Counts, hashes and prefetches are passed over.
    pub fn parse(text: &[u8]) -> Result<ClusterFile> {
        ensure!(
            !text.starts_with(BYTE_ORDER_MARK),
            "it starts with a byte-order mark, for which the compiler ignores all of it; save it without one"
        );
        let mut reader = Reader::default();
        for_each_line(text, |line| reader.line(line))?;
        ensure!(reader.unit.is_none(), "it ends after an `m` line, so it is cut short; write it again");
        Ok(ClusterFile { dialect: reader.dialect.unwrap_or(Dialect::V0), functions: reader.functions })
    }
}

#[derive(Default)]
struct Reader {
    /// Known from the first line on.
    dialect: Option<Dialect>,
    functions: Vec<ListedFunction>,
    /// The unit of the next function.
    unit: Option<Vec<u8>>,
    /// The blocks in the clusters of the last function.
    listed: FxHashSet<BlockName>,
}

impl Reader {
    fn line(&mut self, line: &[u8]) -> Result<()> {
        match (self.dialect, line) {
            (None, b"v0") => self.dialect = Some(Dialect::V0),
            (None, b"v1") => self.dialect = Some(Dialect::V1),
            (None, [b'v', version @ ..]) if number(version).is_some() => {
                bail!("version {} is unknown; write the file as `v1`", version.escape_ascii())
            }
            (_, [b'@', ..]) => drop(self.dialect.get_or_insert(Dialect::V0)),
            (Some(Dialect::V1), _) => self.v1_line(line)?,
            _ => {
                self.dialect = Some(Dialect::V0);
                self.v0_line(line)?
            }
        }
        Ok(())
    }

    fn v0_line(&mut self, line: &[u8]) -> Result<()> {
        match line {
            [b'!', b'!', blocks @ ..] => self.cluster(blocks),
            [b'!', heading @ ..] => {
                let mut words = words(heading);
                let names = words.next().unwrap_or_default().split(|&byte| byte == b'/');
                let unit = words.next().map(|word| word.strip_prefix(b"M=").context("only `M=UNIT` may follow a name"));
                self.unit = unit.transpose()?.map(Vec::from);
                self.function(names.filter(|name| !name.is_empty()))
            }
            [b'f' | b'm', b' ', ..] => {
                bail!(
                    "the header is missing, so the compiler ignores the file from here on; put `v1` in its first line"
                )
            }
            _ => bail!("it is not a line of a cluster file; check that this is not the symbol order"),
        }
    }

    fn v1_line(&mut self, line: &[u8]) -> Result<()> {
        let (letter, rest) = line.split_at(1);
        match letter[0] {
            b'm' => {
                ensure!(words(rest).count() == 1, "`m` takes one compile unit, with no space in its name");
                self.unit = Some(rest.trim_ascii().into());
            }
            b'f' => self.function(words(rest))?,
            b'c' => self.cluster(rest)?,
            b'p' => {
                let id = |word: &[u8]| number(word).map(BlockId).ok_or_else(|| not_a_block(word));
                let path: Vec<BlockId> = words(rest).map(id).collect::<Result<_>>()?;
                ensure!(!path.is_empty(), "the path is empty; remove the line");
                self.current()?.paths.push(path);
            }
            b'g' | b'h' | b'i' | b't' | b'u' => {}
            b'v' => bail!("a second header stands here; leave only the first"),
            _ => bail!("no line of a `v1` cluster file starts with `{}`; correct or remove it", letter.escape_ascii()),
        }
        Ok(())
    }

    fn function<'a>(&mut self, names: impl Iterator<Item = &'a [u8]>) -> Result<()> {
        let names: Vec<Vec<u8>> = names.map(Vec::from).collect();
        ensure!(!names.is_empty(), "the function has no name; add it");
        self.functions.push(ListedFunction { unit: self.unit.take(), names, ..Default::default() });
        // Clearing would cost each later function as much as the largest one so far.
        self.listed = FxHashSet::default();
        Ok(())
    }

    fn cluster(&mut self, blocks: &[u8]) -> Result<()> {
        let mut cluster = Vec::new();
        for word in words(blocks) {
            let block = block_name(word).ok_or_else(|| not_a_block(word))?;
            ensure!(self.listed.insert(block), "block {} is listed twice; keep one", word.escape_ascii());
            cluster.push(block);
        }
        ensure!(!cluster.is_empty(), "it lists no block; remove the line");
        self.current()?.clusters.push(cluster);
        Ok(())
    }

    fn current(&mut self) -> Result<&mut ListedFunction> {
        self.functions.last_mut().context("blocks come before any function; name the function first")
    }
}

/// `7` is a block, and `7.2` its second clone.
fn block_name(word: &[u8]) -> Option<BlockName> {
    let mut numbers = word.splitn(2, |&byte| byte == b'.').map(number);
    Some(BlockName { id: BlockId(numbers.next()??), copy: numbers.next().unwrap_or(Some(0))? })
}

fn not_a_block(word: &[u8]) -> anyhow::Error {
    const SHOWN: usize = 40;
    anyhow::anyhow!("`{}` is not a block id; correct or remove it", word[..word.len().min(SHOWN)].escape_ascii())
}
