//! Bad input gives the cause and the cure, exit status 1, and leaves earlier outputs as they were.

use hotblocks::Job;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::support::capture::What;
use crate::support::perf_data::{Record, compressed, words};
use crate::support::sums::frequencies_proto;
use crate::support::{Example, Program, Toolchain, assert_has};

#[test]
fn a_binary_with_no_map_is_told_its_compilers_flag() {
    for (version, flag) in [(16, "-fbasic-block-sections=labels"), (22, "-fbasic-block-address-map")] {
        let program = Program::new("branchy.c").toolchain(Toolchain::x86_64(version));
        program.compile("app", "");
        program.assert_refused("app", &["app", "no basic-block address map", flag]);
    }
    let program = Program::from_text("empty.rs", "fn main() {}");
    program.compile("app", "");
    program.assert_refused("app", &["-Cllvm-args=-basic-block-address-map"]);
    program.run("echo 'int main(void) {}' | gcc -xc - -o app");
    program.assert_refused("app", &["GCC cannot", "clang"]);
    // A vendor's clang may have no number, and start-up code names GCC in every binary.
    program.run("echo 'asm(\".ident \\\"clang version trunk\\\"\"); int main(void) {}' | gcc -xc - -o app");
    program.assert_refused("app", &["build it with -fbasic-block-address-map"]);
}

#[test]
fn lto_without_the_linkers_flag() {
    let program = Program::new("branchy.c");
    program.compile("app", "-flto=thin -fbasic-block-address-map");
    program.assert_refused("app", &["-Wl,--lto-basic-block-address-map"]);
}

#[test]
fn samples_only_in_code_with_no_map() {
    let program = Program::new("branchy.c");
    program.run("echo 'int idle(int x) { return x; }' | clang-22 -xc - -c -fbasic-block-address-map -o idle.o");
    program.compile("app", "idle.o");
    program.trace("--perf-data perf.data", "app");
    program.assert_refused("app", &["code with no address map", "-fbasic-block-address-map"]);
}

#[test]
fn files_that_are_no_binary() {
    let example = Example::new();
    example.run("mkdir folder; : > empty; head -c 3000 wordcount > cut; llvm-objcopy-22 -O elf32-i386 wordcount i386");
    for (name, cause) in [
        ("missing", "cannot open"),
        ("folder", "not a file"),
        ("empty", "not an ELF file"),
        ("perf.data", "not an ELF file"),
        ("cut", "damaged"),
        ("i386", "x86-64 or aarch64"),
    ] {
        example.assert_refused(name, &[name, cause]);
    }
    example.run("mkfifo fifo");
    assert_has(&example.expect(1, "timeout 20 hotblocks layout fifo").stderr, &["fifo", "not a file"]);
}

#[test]
fn files_that_are_no_recording() {
    let example = Example::new();
    example.run("mkdir folder; : > empty; echo hello > text; zstd -q perf.data; head -c 50 perf.data > cut");
    example.write("big-endian", b"2ELIFREP\0\0\0\0\0\0\0\x68");
    for (name, cause) in [
        ("missing", "cannot open"),
        ("folder", "perf did not write"),
        ("empty", "it is empty"),
        ("text", "perf record -b"),
        ("wordcount", "--binary"),
        ("perf.data.zst", "decompress"),
        ("cut", "damaged"),
        ("big-endian", "big-endian machine"),
    ] {
        example.assert_refused(&format!("wordcount {name}"), &[name, cause]);
        example.assert_refused(&format!("wordcount perf.data {name}"), &[name, cause]);
        assert_has(&example.expect(1, &format!("hotblocks inspect {name}")).stderr, &[name, cause]);
    }
    example.assert_refused("wordcount - < empty", &["standard input", "it is empty"]);
}

#[test]
fn an_endless_stream_that_is_no_recording_is_refused_at_once() {
    let printed = Example::new().expect(1, "ulimit -f 10000; hotblocks inspect - < <(yes)");
    assert_has(&printed.stderr, &["standard input", "not a recording"]);
}

#[test]
fn lengths_beyond_the_file_or_the_record() {
    let (example, capture) = Example::with_capture();
    let whole = capture.file();
    let first_sample = 256 + capture.items[..4].iter().map(|item| capture.record(item).len()).sum::<usize>();
    // The size of an attribute, their table, the data's start, the event's ids, and a stack's length.
    for at in [16, 24, 32, 40, 240, 248, first_sample + 40] {
        let name = example.save(&[&whole[..at], &words(&[1 << 60]), &whole[at + 8..]].concat());
        example.assert_refused(&format!("wordcount {name}"), &[&name, "record it again"]);
    }
    let records = [Record::new(10, 0, vec![1; 8]), Record::new(81, 0, vec![1; 8]), Record::new(83, 0, words(&[99]))];
    let damaged = records.map(|record| example.changed(|capture| capture.items.push(What::Other(record).at(1, 1))));
    for bytes in damaged.into_iter().chain([capture.file_with(&[capture.data(), vec![0; 64]].concat())]) {
        example.assert_refused(&format!("wordcount {}", example.save(&bytes)), &["record it again"]);
    }
}

#[test]
fn outputs_that_cannot_be_written() {
    let example = Example::new();
    example.write("old", "earlier");
    for (flags, cause) in [
        ("--order missing/order", "writable folder"),
        ("--order .", "is a folder"),
        ("--order ./old", "named twice"),
        ("--order perf.data", "is an input"),
        ("--stats wordcount", "is an input"),
        ("--order /dev/full", "cannot write /dev/full"),
    ] {
        assert_has(&example.expect(1, &format!("hotblocks layout wordcount --clusters old {flags}")).stderr, &[cause]);
        assert_eq!(example.run("cat old; ls -A").stdout, "earlierold\nperf.data\nwordcount\n");
    }
}

/// A quick cousin of the fuzzers: a few changed bytes, or an early end, give an error or a layout, and never a panic.
#[test]
fn damage_anywhere_is_survived() {
    let (example, capture) = Example::with_capture();
    let code = example.binary("wordcount").segments()[0].address.0 + 300;
    let recordings = [
        capture.file(),
        capture.pipe_with(&compressed(&capture.data(), 83, 700)),
        example.run("perf script --show-mmap-events --show-task-events -F pid,ip,brstack").stdout.into(),
        format!("B {code:x} 0 5 0\nF {code:x} {code:x} 9\nT 0 {code:x} {code:x} 7\nS {code:x} 1\n").into(),
        frequencies_proto(&[(code, Some(code + 9), 5), (code, None, 3)]),
    ];
    let damage = (prop::collection::vec(any::<(Index, u8)>(), 1..6), prop::option::weighted(0.2, any::<Index>()));
    let binary = (example.read("wordcount"), Job::new(example.path("damaged"), example.path("perf.data")));
    let job = Job::new(example.path("wordcount"), example.path("damaged"));
    for (original, job) in recordings.map(|bytes| (bytes, job.clone())).into_iter().chain([binary]) {
        let config = Config { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
        let outcome = TestRunner::new(config).run(&damage, |(changes, end)| {
            let mut bytes = original.clone();
            changes.iter().for_each(|(place, byte)| *place.get_mut(&mut bytes) = *byte);
            example.write("damaged", &bytes[..end.map_or(bytes.len(), |end| end.index(bytes.len()))]);
            match job.run(&|_, _, _| {}) {
                Ok(outcome) => prop_assert!(outcome.files[0].binaries[0].layout.hot_functions > 0),
                Err(error) => prop_assert!(format!("{error:#}").contains("damaged"), "no file is named: {error:#}"),
            }
            Ok(())
        });
        outcome.unwrap();
    }
}
