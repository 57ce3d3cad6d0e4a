//! `perf script` text, as the real perf prints it, and BOLT's pre-aggregated text.

use hotblocks::samples::{EntryDrop, Place};

use crate::support::capture::{Capture, Item, What};
use crate::support::perf_data::field;
use crate::support::{Example, assert_has};

const SCRIPT: &str = "perf script --show-mmap-events --show-task-events";

/// Prints `capture` with `options`, and returns the text's name.
fn script(example: &Example, capture: &Capture, options: &str) -> String {
    let name = example.save(&capture.file());
    example.run(&format!("{SCRIPT} -i {name} {options} > {name}.script"));
    name + ".script"
}

#[test]
fn perf_script_with_any_fields() {
    let (example, mut capture) = Example::with_capture();
    capture.events[0].fields |= field::CPU;
    for fields in
        ["pid,ip,brstack", "brstack", "comm,pid,tid,cpu,time,period,event,ip,sym,dso,brstack", "tid,brstack,ip"]
    {
        let name = script(&example, &capture, &format!("-F {fields}"));
        example.assert_file_is_same(&name);
        assert_eq!(example.inspect(&name)["samples"], Example::SAMPLES);
    }
    example.assert_file_is_same(&script(&example, &capture, "--header -F pid,brstack"));
}

#[test]
fn perf_script_tells_processes_apart() {
    let (example, mut capture) = Example::with_capture();
    let strays: Vec<_> = capture.samples().map(|sample| sample.what.clone().at(300, 9000)).collect();
    capture.samples().for_each(|sample| (sample.pid, sample.tid) = (200, 201));
    let thread = Item { tid: 201, ..What::Fork { parent: 200 }.at(200, 11) };
    let forks = [200, 300].map(|pid| What::Fork { parent: Capture::PID }.at(pid, 10));
    capture.items.extend(forks.into_iter().chain([thread, What::Exec.at(300, 12)]).chain(strays));
    for fields in ["pid,ip,brstack", "comm,tid,brstack"] {
        example.assert_file_is_same(&script(&example, &capture, &format!("-F {fields}")));
    }
}

#[test]
fn perf_script_with_call_chains_is_told_to_hide_them() {
    let (example, mut capture) = Example::with_capture();
    capture.events[0].fields |= field::CALLCHAIN;
    let name = script(&example, &capture, "-F pid,ip,brstack");
    example.assert_refused(&format!("wordcount {name}"), &["call chains", "perf script -G"]);
    example.assert_file_is_same(&script(&example, &capture, "-G -F pid,ip,brstack"));
}

#[test]
fn perf_script_of_plain_samples() {
    let (example, mut capture) = Example::with_capture();
    capture.events[0].fields ^= field::BRANCH_STACK | field::CPU;
    let expected = example.counts(&example.save(&capture.file()));
    assert_eq!(expected.points.iter().map(|point| point.1).sum::<u64>(), Example::SAMPLES);
    for options in
        ["", "-F ip", "-F pid,ip", "-F comm,pid,tid,cpu,ip", "-F pid,period,ip,sym,dso", "-F pid,time,period,ip,sym"]
    {
        let name = script(&example, &capture, options);
        assert_eq!(example.counts(&name), expected, "{options}");
        // A function's name may look like a number.
        example.write(&name, example.text(&name).replace("[unknown]", "add"));
        assert_eq!(example.counts(&name), expected, "{options}");
    }
}

#[test]
fn perf_script_as_newer_releases_and_other_systems_write_it() {
    let (example, capture) = Example::with_capture();
    let text = example.text(&script(&example, &capture, "-F pid,ip,brstack"));
    assert_has(&text, &["/P/-/-/0/"]);
    example.assert_same(text.replace("/P/-/-/0/", "/P/-/-/12/COND/NON_SPEC_CORRECT_PATH").as_bytes());
    let missed = example.counts(&example.save(text.replace("/P/-/-/0/", "/M/-/-/12/COND/").as_bytes()));
    assert_eq!(missed.traces, example.counts("perf.data").traces);
    let misses: u64 = missed.mispredictions.iter().map(|miss| miss.count).sum();
    assert_eq!(misses, missed.traces.iter().map(|trace| trace.count).sum::<u64>());
    example.assert_same(format!("\u{feff}{}", text.replace('\n', "\r\n").trim_end()).as_bytes());
    for (flags, reason) in
        [("/P/-/-/0//SPEC_WRONG_PATH", EntryDrop::WrongPath), ("/-/-/-/0/IRQ/-", EntryDrop::Interrupt)]
    {
        let recording = example.recording(text.replacen("/P/-/-/0/", flags, 3).as_bytes());
        assert_eq!(recording.stats.dropped_entries.get(reason), 3);
    }
}

#[test]
fn perf_script_that_cannot_be_used() {
    let (example, capture) = Example::with_capture();
    example.run("perf script -F pid,ip,brstack > bare.script");
    example.assert_refused("wordcount bare.script", &["lacks its mappings", "--show-mmap-events"]);
    let text = example.text(&script(&example, &capture, "-F pid,ip,brstack"));
    example.write("cut.script", &text[..text.rfind("/0x").unwrap()]);
    example.assert_refused("wordcount cut.script", &["cut.script", &format!("line {}", text.lines().count())]);
}

/// The example's traces as text, with `line` writing each from its start, source, target and count.
fn aggregated(example: &Example, prefix: &str, line: impl Fn(Option<String>, String, String, u64) -> String) -> String {
    let place = |place: Place| place.address().map_or("X:7f00".into(), |address| format!("{prefix}{:x}", address.0));
    let traces = example.counts("perf.data").traces.into_iter();
    traces
        .map(|one| line(one.start.address().map(|_| place(one.start)), place(one.from), place(one.to), one.count))
        .collect()
}

#[test]
fn pre_aggregated_text_gives_the_same_profile() {
    let example = Example::new();
    let id = format!("{}:", example.binary("wordcount").build_id().unwrap());
    let prefixed_id = format!("0x{id}");
    let spellings = [("", "B", "F"), (&id, "B", "f"), (&prefixed_id, "B", "F"), ("0x", "T", "r")];
    for (number, (prefix, branch, run)) in spellings.into_iter().enumerate() {
        let text = aggregated(&example, prefix, |start, from, to, count| {
            let run = start.map_or(String::new(), |start| format!("{run} {start} {from} {count}\n"));
            run + &if branch == "B" {
                format!("B {from} {to} {count} 0\n")
            } else {
                format!("T {from} {to} -1 {count}\n")
            }
        });
        let name = format!("{number}.aggregated");
        example.write(&name, format!("# a comment\nE branches\n\nB abcd:1a00 abcd:1b00 99 0\n{text}"));
        assert_eq!(example.profile("wordcount", &name).graphs, example.profile("wordcount", "perf.data").graphs);
    }
}

#[test]
fn a_trace_line_is_a_branch_and_a_run() {
    let example = Example::new();
    let counts = |text: &str| example.counts(&example.save(text.as_bytes()));
    let at = example.binary("wordcount").segments()[0].address.0;
    let [a, b, c] = [at + 300, at + 310, at + 320].map(|address| format!("{address:x}"));
    let expected = counts(&format!("B {a} {b} 5 1\nF {b} {c} 2\nF {b} {c} 3\n"));
    assert_eq!(expected.traces.iter().map(|trace| trace.count).collect::<Vec<_>>(), [5, 5]);
    assert_eq!(counts(&format!("T {a} {b} {c} 5 1\n")), expected);
    assert_eq!(expected.mispredictions.iter().map(|miss| miss.count).collect::<Vec<_>>(), [1]);
    assert_eq!(counts(&format!("R {a} {b} {c} 5\n")).traces, expected.traces);
    assert_eq!(counts(&format!("T {a} {b} ffffffffffffffff 5\n")), counts(&format!("B {a} {b} 5 0\n")));
    assert_eq!(counts(&format!("B {a} {b} 9000000000 0\nB {a} {b} 1 0\n")).traces[0].count, 9_000_000_001);
    example.write("plain.aggregated", format!("E cycles\nS {a} 7\n"));
    assert_eq!(example.counts("plain.aggregated").points[0].1, 7);
}

#[test]
fn pre_aggregated_text_that_cannot_be_used() {
    let example = Example::new();
    let at = format!("{:x}", example.binary("wordcount").segments()[0].address.0 + 300);
    for bad in ["B 10 20 5", "F 10 20", "Q 1 2 3", "B 10 2g 5 0", "F 10 20 -5"] {
        example.write("bad.aggregated", format!("B {at} 0 5 0\n{bad}\n"));
        example.assert_refused("wordcount bad.aggregated", &["bad.aggregated", "line 2"]);
    }
    for line in [format!("F {at} {at} {}\n", 1u64 << 47), format!("B {at} 0 {} 0\n", 1u64 << 47)] {
        example.write("huge.aggregated", line.repeat(9));
        example.assert_refused("wordcount huge.aggregated", &["add up to over 2^48"]);
    }
    // No one thread meets too much of this.
    example.write("spread.aggregated", format!("B {at} 0 {} 0\n", 1u64 << 30).repeat((1 << 18) + 1));
    example.assert_refused("wordcount spread.aggregated --threads 4", &["add up to over 2^48"]);
}

#[test]
fn runs_need_their_branches() {
    let example = Example::new();
    let run =
        |start: Option<String>, from, _, count| start.map_or("".into(), |start| format!("F {start} {from} {count}\n"));
    example.write("runs", aggregated(&example, "", run));
    example.write("branches", aggregated(&example, "", |_, from, to, count| format!("B {from} {to} {count} 0\n")));
    example.assert_refused("wordcount runs", &["runs: it has straight runs", "`B` or `T` lines"]);
    example.run("cat runs branches >both; hotblocks save wordcount branches");
    assert_eq!(example.layout("wordcount runs branches"), example.layout("wordcount both"));
    assert_has(&example.expect(1, "hotblocks save wordcount runs").stderr, &["straight runs"]);
}

#[test]
fn lines_that_end_in_carriage_returns_alone_are_named() {
    let (example, capture) = Example::with_capture();
    let branches = aggregated(&example, "", |_, from, to, count| format!("B {from} {to} {count} 0\n"));
    for text in [example.text(&script(&example, &capture, "-F pid,ip,brstack")), branches] {
        for start in ["", "# a comment\n"] {
            example.write("old", format!("{start}{text}").replace('\n', "\r"));
            example.assert_refused("wordcount old", &["old: line 1", "carriage return"]);
        }
    }
    example.write("list", "# recordings\rperf.data\r");
    let line = "hotblocks generate_propeller_profiles --binary=wordcount --profile=@list --cc_profile=a --ld_profile=b";
    assert_has(&example.expect(1, line).stderr, &["@list", "carriage return"]);
}
