#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| drop(hotblocks::cli::propeller::text_proto::fields(text)));
