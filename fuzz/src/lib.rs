//! What the fuzz targets share. They look only for panics, hangs and runaway memory: an error is a right answer.

use std::io::Write;
use std::sync::{LazyLock, Once};

use hotblocks::binary::Binary;
use hotblocks::profile::Profile;
use hotblocks::samples::{Format, Recording};
use libfuzzer_sys::Corpus;
use tempfile::NamedTempFile;

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../testdata/example/wordcount");
/// The example's binary.
pub static EXAMPLE: LazyLock<Binary> = LazyLock::new(|| Binary::open(PATH.as_ref(), &[]).unwrap());

/// Keeps all work on the fuzzer's thread, so that an input's coverage repeats.
pub fn use_one_thread() {
    static DONE: Once = Once::new();
    DONE.call_once(|| rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().unwrap());
}

/// A temporary file that holds `bytes`.
pub fn file(bytes: &[u8]) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    file
}

/// Profiles the example with `bytes`. An input that has turned into another format is left to that format's target.
pub fn profile_example(bytes: &[u8], format: Format) -> Corpus {
    use_one_thread();
    match Recording::read(file(bytes).path(), &[(&*EXAMPLE).into()], &|_, _| {}) {
        Ok(recording) if recording.inventory.format != format => return Corpus::Reject,
        Ok(recording) => drop(Profile::new(&EXAMPLE, &recording.findings[0].counts, &Default::default())),
        Err(_) => {}
    }
    Corpus::Keep
}
