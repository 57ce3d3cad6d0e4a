//! The columns of a saved profile, in an envelope with the right checksum.
#![no_main]

use hotblocks::profile::{Profile, Saved};
use hotblocks_fuzz::{EXAMPLE, use_one_thread};

libfuzzer_sys::fuzz_target!(|columns: &[u8]| {
    use_one_thread();
    let frame = zstd::bulk::compress(columns, 1).unwrap();
    let (size, checksum) = (frame.len() as u64, xxhash_rust::xxh3::xxh3_64(&frame));
    let file = [&b"\x89hotpr\r\n\x01\0\0\0"[..], &size.to_le_bytes(), &checksum.to_le_bytes(), &frame].concat();
    if let Ok(saved) = Saved::from_bytes(&file) {
        Profile::weigh(&EXAMPLE, saved.resolve(&EXAMPLE).0, &Default::default());
        let _ = (saved.to_string(), saved.clone().merge(saved));
    }
});
