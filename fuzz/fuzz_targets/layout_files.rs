#![no_main]

use hotblocks::emit::{ClusterFile, OrderFile, split_symbol};

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    drop(ClusterFile::parse(text));
    for symbol in OrderFile::parse(text).unwrap_or_default().symbols {
        assert!(symbol.starts_with(split_symbol(&symbol).0));
    }
});
