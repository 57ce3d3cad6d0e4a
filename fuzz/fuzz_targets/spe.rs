//! The packets alone. The `perf_data` target has seeds that hold them in their container.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for operation in hotblocks::perf::spe::operations(&mut &bytes[..]) {
        std::hint::black_box((operation.address(), operation.outcome()));
    }
});
