//! The tracer's exact counts, and the branch frequencies that follow from them.

use hotblocks::binary::{Binary, Flow};

/// Each is a pair of link-time addresses and a count. Address 0 is outside the binary.
pub struct Exact {
    pub branches: Vec<[u64; 3]>,
    pub runs: Vec<[u64; 3]>,
}

/// A branch, where it went if it was taken, and how often.
pub type Frequency = (u64, Option<u64>, u64);

impl Exact {
    pub fn parse(text: &str) -> Exact {
        let lines = |letter| {
            let numbers = |line: &str| {
                let words: Vec<_> = line.split(' ').collect();
                [(1, 16), (2, 16), (3, 10)].map(|(index, radix)| u64::from_str_radix(words[index], radix).unwrap())
            };
            text.lines().filter(|line| line.starts_with(letter)).map(numbers).collect()
        };
        Exact { branches: lines('B'), runs: lines('F') }
    }

    /// How often the instruction at `address` ran.
    pub fn executions(&self, address: u64) -> u64 {
        self.runs.iter().filter(|&&[start, end, _]| (start..=end).contains(&address)).map(|run| run[2]).sum()
    }

    pub fn frequencies(&self, binary: &Binary) -> Vec<Frequency> {
        let mut all: Vec<_> = self.branches.iter().map(|&[from, to, count]| (from, Some(to), count)).collect();
        for body in binary.functions().map(|function| binary.body(function)) {
            for (_, branch) in body.instructions().filter(|(_, one)| matches!(one.flow, Flow::Conditional(_))) {
                let passing = self.runs.iter().filter(|&&[start, end, _]| (start..end).contains(&branch.address.0));
                all.push((branch.address.0, None, passing.map(|run| run[2]).sum()));
            }
        }
        all.retain(|frequency| frequency.2 > 0);
        all
    }
}

/// Propeller's `BranchFrequenciesProto`.
pub fn frequencies_proto(frequencies: &[Frequency]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for &(from, to, count) in frequencies {
        let mut message = Vec::new();
        // Protobuf leaves out a field that is zero.
        for (tag, mut value) in (1..).zip([Some(from), to, Some(count)].into_iter().flatten()).filter(|one| one.1 != 0)
        {
            message.push(tag << 3);
            while value >= 0x80 {
                message.push(value as u8 | 0x80);
                value >>= 7;
            }
            message.push(value as u8);
        }
        bytes.extend([if to.is_some() { 0x0a } else { 0x12 }, message.len() as u8]);
        bytes.extend(message);
    }
    bytes
}
