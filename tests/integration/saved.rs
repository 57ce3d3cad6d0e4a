//! Saved profiles: what they hold, that they stand in for their recordings, and that damage is noticed.

use fastrand::Rng;
use hotblocks::profile::{FormatError, Profile, Saved, VERSION};

use crate::support::sums::{Exact, frequencies_proto};
use crate::support::{Example, Folder, Program, Toolchain, assert_has, maze, repository};

const HEADER_SIZE: usize = 28;

#[track_caller]
fn assert_stands_in(folder: &Folder, binary: &str, recordings: &str) {
    folder.run_cleanly(&format!("hotblocks save -q {binary} {recordings} -o saved.profile"));
    let stats = |inputs: &str| {
        let files = folder.layout(&format!("{binary} {inputs} --stats stats.json"));
        let mut stats = folder.json("stats.json");
        stats["outputs"][0]["binaries"][0]["matches"].take();
        (files, stats)
    };
    assert_eq!(stats("saved.profile"), stats(recordings), "{recordings}");
}

#[test]
fn the_layout_is_that_of_the_recording_in_every_format() {
    for toolchain in [Toolchain::x86_64(16), Toolchain::x86_64(22), Toolchain::aarch64(22)] {
        let program = maze(7, 40, 300).toolchain(toolchain);
        program.record();
        let (binary, exact) = (program.binary("app"), Exact::parse(&program.text("exact.txt")));
        program.write("app.frequencies", frequencies_proto(&exact.frequencies(&binary)));
        let points =
            exact.runs.iter().filter(|run| run[0] != 0).map(|[start, _, count]| format!("S {start:x} {count}\n"));
        program.write("points.txt", points.collect::<String>());
        for recordings in ["perf.data", "exact.txt", "app.frequencies", "points.txt", "perf.data exact.txt"] {
            assert_stands_in(&program, "app", recordings);
        }
    }
}

#[test]
fn shared_names_folded_twins_exceptions_and_rust_survive() {
    for source in ["twins.c", "folded.c", "exceptions.cpp", "panics.rs"] {
        let program = Program::new(source);
        program.record();
        assert_stands_in(&program, "app", "perf.data");
    }
}

#[test]
fn a_laid_out_binary_survives() {
    let program = maze(3, 20, 2000);
    program.record();
    program.relink("app", program.map_flags());
    program.trace("--perf-data second.data --period 211", "relinked");
    assert_stands_in(&program, "relinked", "second.data");
}

#[test]
fn it_holds_no_address() {
    let program = Program::new("branchy.c");
    let texts = ["0x200000", "0x7000000"].map(|base| {
        program.compile("app", &format!("-fbasic-block-address-map -no-pie -fno-pic -Wl,--image-base={base}"));
        program.trace("--counts exact.txt", "app");
        let text = program.run_cleanly("hotblocks save -q app exact.txt && hotblocks inspect --text app.profile");
        text[text.find("\nfunction ").unwrap()..].to_owned()
    });
    assert_eq!(texts[0], texts[1]);
}

#[test]
fn aarch64_fingerprints_see_fields_and_stores_but_no_addresses_or_frames() {
    let source = "struct S { long a, b, c, d; } s = {1}; char first[PAD] = {1}, last[9]; void (*volatile use)(void *);
        #define APART __attribute__((weak))
        APART char *place(void) { return last + 3; }
        APART long global(void) { return s.c; }
        APART long one(struct S *s) { return s->b + 1; }
        APART long other(struct S *s) { return s->d + 77; }
        APART long load(volatile long *p) { return *p; }
        APART void store(volatile long *p, long v) { *p = v; }
        APART void frame(void) { char room[FRAME]; use(room); use(room); }
        APART void keep(void *p) { __asm__ volatile(\"\" :: \"r\"(p)); }
        int main(void) { use = keep; keep(first); frame(); store(&s.a, 1); keep(place() + global() + one(&s) + other(&s) + load(&s.a)); }";
    let program = Program::from_text("app.c", source).toolchain(Toolchain::aarch64(22));
    let [small, large] = ["-DPAD=8 -DFRAME=64", "-DPAD=3000008 -DFRAME=128"].map(|flags| {
        program.compile("app", &format!("-fbasic-block-address-map {flags}"));
        program.trace("--counts exact.txt", "app");
        program.run_cleanly("hotblocks save -q app exact.txt && hotblocks inspect --text app.profile")
    });
    let code = |text: &str, name: &str| {
        let own = text.split(&format!("\nfunction \"{name}\"")).nth(1).unwrap().split(" code ").nth(1).unwrap();
        [own[..4].to_owned(), own[5..13].to_owned()]
    };
    ["place", "global"].iter().for_each(|name| assert_eq!(code(&small, name), code(&large, name), "{name}"));
    assert_eq!(code(&small, "frame")[1], code(&large, "frame")[1]);
    for (one, other) in [("one", "other"), ("load", "store")] {
        assert!(code(&small, one).iter().zip(code(&small, other)).all(|(left, right)| *left != right), "{one}");
    }
}

#[test]
fn the_text_form_lists_targets_by_name_in_falling_order_with_mispredictions() {
    let program = Program::new("branchy.c");
    program.record();
    let [settle, twice] = ["settle", "twice"].map(|name| program.binary("app").entry(program.function("app", name)).0);
    let exact = Exact::parse(&program.text("exact.txt"));
    let reaches = |from, to| exact.branches.iter().any(|branch| branch[..2] == [from, to]);
    let site =
        exact.branches.iter().map(|branch| branch[0]).find(|&from| reaches(from, settle) && reaches(from, twice));
    let site = site.unwrap();
    program.write("few.txt", format!("B {site:x} {settle:x} 3 0\nB {site:x} {twice:x} 70 9\n"));
    let text = program.run_cleanly("hotblocks save -q app few.txt && hotblocks inspect --text app.profile");
    let offset = site - program.binary("app").entry(program.function("app", "step")).0;
    let line = |rest| format!("    +{offset:#x} indirect-jump function {rest}\n");
    assert_has(&text, &[&(line("\"twice\" count 70 mispredicted 9") + &line("\"settle\" count 3"))]);

    let binary = program.binary("app");
    let (sampled, _) = Saved::from_bytes(&program.read("app.profile")).unwrap().resolve(&binary);
    let found = sampled.site(program.function("app", "step"), offset as u32);
    assert_eq!(found.iter().map(|branch| branch.count + branch.mispredicted).sum::<u64>(), 82);
}

#[test]
fn a_sample_of_each_format_version_opens_whole() {
    let folder = Folder::new();
    for (version, architecture) in (1..=VERSION).flat_map(|version| [(version, "x86_64"), (version, "aarch64")]) {
        let sample = repository(&format!("testdata/profiles/version-{version}/{architecture}"));
        let [binary, profile, text] = ["", "profile", "txt"].map(|extension| sample.with_extension(extension));
        let printed = folder.run_cleanly(&format!("hotblocks inspect --text '{}'", profile.display()));
        assert_eq!(printed, std::fs::read_to_string(text).unwrap());
        // Today's fingerprints must still be those that it holds.
        let saved = Saved::from_bytes(&std::fs::read(profile).unwrap()).unwrap();
        let (sampled, matched) = saved.resolve(&hotblocks::binary::Binary::open(&binary, &[]).unwrap());
        assert_eq!((matched.exact, sampled.functions.len()), (1.0, saved.hot_functions()));
    }
}

#[test]
fn damage_is_refused_with_its_cause() {
    let example = Example::new();
    example.run_cleanly("hotblocks save -q wordcount && hotblocks inspect --text wordcount.profile >text");
    let good = example.read("wordcount.profile");
    let changed = |at: usize, byte: u8| [&good[..at], &[byte], &good[at + 1..]].concat();
    let as_text: Vec<u8> = good.iter().copied().filter(|&byte| byte != b'\r').collect();
    for (bytes, cause) in [
        (good[..good.len() - 1].to_vec(), "cut short"),
        (good[..5].to_vec(), "cut short"),
        (changed(good.len() / 2, !good[good.len() / 2]), "checksum"),
        ([&good[..], b"\n"].concat(), "altered"),
        (changed(8, 2), "format version 2, and the newest known is 1; upgrade"),
        (as_text, "copied as text"),
        (example.read("text"), "text form"),
    ] {
        example.write("bad.profile", bytes);
        example.assert_refused("wordcount bad.profile", &["bad.profile", cause]);
        assert_has(
            &example.expect(1, "hotblocks merge bad.profile wordcount.profile -o wordcount.profile").stderr,
            &[cause],
        );
    }
    assert_eq!(example.read("wordcount.profile"), good);
    for at in 0..good.len() {
        assert!(Saved::from_bytes(&changed(at, good[at] ^ 1 << (at % 8))).is_err());
        assert_eq!(Saved::from_bytes(&good[..at]), Err(FormatError::Truncated));
    }
}

#[test]
fn nonsense_with_the_right_checksum_causes_no_panic() {
    let example = Example::new();
    example.run_cleanly("hotblocks save -q wordcount");
    let (good, binary) = (example.read("wordcount.profile"), example.binary("wordcount"));
    let original = zstd::decode_all(&good[HEADER_SIZE..]).unwrap();
    example.write("wordcount.columns", &original);
    let (mut rng, mut opened) = (Rng::with_seed(1), 0);
    for _ in 0..3000 {
        let mut columns = original.clone();
        for _ in 0..rng.u8(1..4) {
            columns[rng.usize(..original.len())] = if rng.bool() { rng.u8(..6) } else { rng.u8(..) };
        }
        let frame = zstd::bulk::compress(&columns, 1).unwrap();
        let (size, checksum) = (frame.len() as u64, xxhash_rust::xxh3::xxh3_64(&frame));
        let file = [&good[..12], &size.to_le_bytes(), &checksum.to_le_bytes(), &frame].concat();
        let Ok(saved) = Saved::from_bytes(&file) else { continue };
        opened += 1;
        Profile::weigh(&binary, saved.resolve(&binary).0, &Default::default());
        let mut sum = Saved::from_bytes(&good).unwrap();
        sum.merge(saved.clone()).unwrap();
        assert_eq!(Saved::from_bytes(&sum.clone().into_bytes()), Ok(sum));
        assert!(saved.to_string().starts_with("hotblocks profile"));
    }
    assert!((100..2900).contains(&opened), "{opened}");
}

#[test]
fn it_comes_through_a_pipe_adds_to_recordings_and_replaces_none() {
    let example = Example::new();
    example.run_cleanly("hotblocks save -q wordcount");
    assert_eq!(example.layout("wordcount - <wordcount.profile"), example.layout("wordcount"));
    assert_eq!(
        example.layout("wordcount <(cat wordcount.profile) perf.data"),
        example.layout("wordcount perf.data perf.data")
    );
    example.run_cleanly("hotblocks save -q wordcount wordcount.profile perf.data -o wordcount.profile");
    assert_eq!(example.inspect("wordcount.profile")["samples"], 2 * Example::SAMPLES);
    for input in ["perf.data", "wordcount"] {
        assert_has(&example.expect(1, &format!("hotblocks save wordcount -o {input}")).stderr, &["is an input"]);
    }
    example.assert_refused("wordcount wordcount.profile --min-samples 33", &["32 samples", "--min-samples"]);
    example.layout("wordcount wordcount.profile --min-samples 32 --min-match 100%");
}
