//! Numbers in columns: like values stand together, which halves their compressed size.
//!
//! Each call writes its value or reads it, so that the format is spelled out only once.

use gimli::leb128;

/// In their order in the file.
#[derive(Clone, Copy)]
pub enum Column {
    Totals,
    Lengths,
    Names,
    Ids,
    Sizes,
    Traits,
    Fingerprints,
    Offsets,
    Blocks,
    Kinds,
    Jumps,
    Functions,
    Counts,
    RareCounts,
}

const COLUMNS: usize = Column::RareCounts as usize + 1;

pub enum Columns<'a> {
    Writing([Vec<u8>; COLUMNS]),
    Reading {
        rest: [&'a [u8]; COLUMNS],
        /// How many more items the bytes can hold, so that a false length allocates nothing.
        room: usize,
        has_failed: bool,
    },
}

impl<'a> Columns<'a> {
    pub fn for_writing() -> Self {
        Columns::Writing(Default::default())
    }

    /// Each column after its length.
    pub fn join(self) -> Vec<u8> {
        let Columns::Writing(columns) = self else { unreachable!("only what was written is joined") };
        let mut joined = Vec::new();
        for column in columns {
            joined.extend((column.len() as u64).to_le_bytes());
            joined.extend(column);
        }
        joined
    }

    pub fn for_reading(mut joined: &'a [u8]) -> Option<Self> {
        let (mut rest, room) = ([&[][..]; COLUMNS], joined.len());
        for column in &mut rest {
            let length = u64::from_le_bytes(joined.split_off(..8)?.try_into().ok()?);
            *column = joined.split_off(..length as usize)?;
        }
        Some(Columns::Reading { rest, room, has_failed: !joined.is_empty() })
    }

    pub fn is_read_whole(&self) -> bool {
        matches!(self, Columns::Reading { rest, has_failed: false, .. } if rest.iter().all(|column| column.is_empty()))
    }

    /// Notes that what was read is impossible.
    pub fn fail(&mut self) {
        if let Columns::Reading { has_failed, .. } = self {
            *has_failed = true;
        }
    }

    #[inline(always)]
    pub fn number<T: Copy + Into<u64> + TryFrom<u64>>(&mut self, column: Column, value: &mut T) {
        match self {
            Columns::Writing(columns) => write_number(&mut columns[column as usize], (*value).into()),
            Columns::Reading { rest, has_failed, .. } => {
                match read_number(&mut rest[column as usize]).and_then(|number| number.try_into().ok()) {
                    Some(number) => *value = number,
                    None => *has_failed = true,
                }
            }
        }
    }

    /// A number as its distance from `base`, with the sign in the lowest bit. Returns the number.
    #[inline]
    pub fn near(&mut self, column: Column, value: &mut u32, base: u32) -> u32 {
        let distance = value.wrapping_sub(base) as i32;
        let mut zigzag = (distance << 1 ^ distance >> 31) as u32;
        self.number(column, &mut zigzag);
        *value = base.wrapping_add(zigzag >> 1 ^ (zigzag & 1).wrapping_neg());
        *value
    }

    /// One of `choices`, by its position among them.
    #[inline]
    pub fn choice<T: Copy + PartialEq>(&mut self, column: Column, value: &mut T, choices: &[T]) {
        let mut position = choices.iter().position(|choice| choice == value).unwrap_or(0) as u64;
        self.number(column, &mut position);
        match choices.get(position as usize) {
            Some(&choice) => *value = choice,
            None => self.fail(),
        }
    }

    #[inline]
    pub fn bytes(&mut self, column: Column, bytes: &mut [u8]) {
        match self {
            Columns::Writing(columns) => columns[column as usize].extend(&*bytes),
            Columns::Reading { rest, has_failed, .. } => match rest[column as usize].split_off(..bytes.len()) {
                Some(found) => bytes.copy_from_slice(found),
                None => *has_failed = true,
            },
        }
    }

    /// The length of a list. Returns its items, which are blank if they are yet to be read.
    pub fn list<'b, T: Clone + Default>(&mut self, items: &'b mut Vec<T>) -> &'b mut [T] {
        let mut length = items.len() as u64;
        self.number(Column::Lengths, &mut length);
        if let Columns::Reading { room, has_failed, .. } = self {
            match room.checked_sub(length as usize).filter(|_| !*has_failed) {
                Some(left) => (*room, *items) = (left, vec![T::default(); length as usize]),
                None => *has_failed = true,
            }
        }
        items
    }
}

/// Nine numbers in ten take one byte.
#[inline(always)]
fn read_number(bytes: &mut &[u8]) -> Option<u64> {
    if *bytes.first()? < 0x80 {
        return bytes.split_off_first().map(|&byte| byte.into());
    }
    let mut reader = gimli::EndianSlice::new(bytes, gimli::LittleEndian);
    let number = leb128::read::unsigned(&mut reader).ok();
    *bytes = reader.slice();
    number
}

fn write_number(bytes: &mut Vec<u8>, number: u64) {
    bytes.extend(leb128::write::Leb128::unsigned(number).bytes());
}
