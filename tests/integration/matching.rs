//! Finding the binary in a recording, and refusing another build's.

use crate::support::capture::Capture;
use crate::support::{Example, Program};

#[test]
fn a_renamed_moved_or_linked_binary() {
    let example = Example::new();
    example.run("mkdir moved; cp wordcount moved/renamed; ln -s moved/renamed link");
    for binary in ["moved/renamed", "link"] {
        assert_eq!(example.layout(binary), example.layout("wordcount"));
    }
}

#[test]
fn by_name_when_the_recording_has_no_build_id() {
    let (example, mut capture) = Example::with_capture();
    capture.build_ids.clear();
    example.assert_same(&capture.file());
    capture.map_of("wordcount").path += " (deleted)";
    example.assert_same(&capture.file());
    example.run("cp wordcount renamed; ln -s wordcount link");
    let expected = example.layout("wordcount");
    assert_eq!(example.layout("link 0.data"), expected);
    example.assert_refused("renamed 0.data", &["no sample", "--recorded-as", "/opt/wordcount/wordcount"]);
    assert_eq!(example.layout("renamed 0.data --recorded-as wordcount"), expected);
    assert_eq!(example.layout("renamed 0.data --recorded-as /opt/wordcount/wordcount"), expected);
    example.assert_refused("renamed 0.data --recorded-as /bin/wordcount", &["no sample"]);
}

#[test]
fn any_build_id_and_any_alignment_of_segments() {
    let program = Program::new("branchy.c");
    program.record();
    let expected = program.layout("app");
    let long_id = format!("--build-id=0x{}", "5a".repeat(32));
    for flag in
        ["--build-id=none", "--build-id=md5", &long_id, "-z,max-page-size=65536", "-z,separate-code", "--no-rosegment"]
    {
        program.compile("app", &format!("{} -Wl,{flag}", program.map_flags()));
        program.trace("--perf-data other.data --period 211", "app");
        program.write("padded.data", Capture::read(&program.read("other.data")).file());
        let verified = ["other.data", "padded.data"].map(|name| program.recording("app", name).findings[0].is_verified);
        assert_eq!(verified, [flag != "--build-id=none"; 2], "{flag}");
        // The loader's work differs, and with it where the samples fall, so only the set of hot functions must agree.
        let hot = |[_, order]: &[String; 2]| -> std::collections::BTreeSet<String> {
            order.lines().filter(|name| !name.contains('.')).map(String::from).collect()
        };
        assert_eq!(hot(&program.layout("app padded.data")), hot(&expected), "{flag}");
        assert_eq!(program.profile("app", "padded.data").stats.fit(), 1.0, "{flag}");
    }
}

#[test]
fn another_build_is_named_with_both_ids() {
    let (example, mut capture) = Example::with_capture();
    capture.build_ids.iter_mut().for_each(|entry| entry.1 = vec![0xab; 20]);
    let (name, own) = (example.save(&capture.file()), example.binary("wordcount").build_id().unwrap().to_string());
    example.assert_refused(&format!("wordcount {name}"), &["another build", &"ab".repeat(20), &own]);
    example.assert_refused(&format!("wordcount perf.data {name}"), &[&name, "another build"]);
    assert_eq!(example.layout(&format!("wordcount {name} --ignore-build-id")), example.layout("wordcount"));
}

#[test]
fn another_build_with_no_id_does_not_fit() {
    let program = Program::new("branchy.c").flags("-Wl,--build-id=none");
    program.record();
    program.run("mv perf.data old.data; mv exact.txt old.txt");
    program.compile("app", &format!("{} -O1", program.map_flags()));
    program.trace("--perf-data perf.data --period 23", "app");
    for recordings in ["old.data", "old.txt", "perf.data old.data"] {
        program.assert_refused(&format!("app {recordings}"), &["old.", "another build", "record this binary"]);
    }
}

#[test]
fn no_sample_lists_what_was_recorded() {
    let (example, mut capture) = Example::with_capture();
    capture.rename("wordcount", "/bin/other");
    capture.build_ids.iter_mut().for_each(|entry| entry.1 = vec![0xab; 20]);
    let name = example.save(&capture.file());
    let listed = example.run(&format!("hotblocks inspect {name}")).stdout;
    let listed = listed.lines().find_map(|line| line.strip_prefix("binary")).unwrap().trim();
    example.assert_refused(&format!("wordcount {name}"), &["no sample is in this binary", "/bin/other", listed]);
    capture.take_samples();
    example.assert_refused(
        &format!("wordcount {}", example.save(&capture.file())),
        &["no sample", "a longer run", "has 0 samples"],
    );
}
