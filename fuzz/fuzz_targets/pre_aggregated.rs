#![no_main]

use hotblocks::samples::Format;
use libfuzzer_sys::{Corpus, fuzz_target};

fuzz_target!(|bytes: &[u8]| -> Corpus { hotblocks_fuzz::profile_example(bytes, Format::PreAggregated) });
