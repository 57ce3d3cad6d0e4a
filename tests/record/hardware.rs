//! The way through `perf record`. A wrapper stands in for branch hardware: it gives the real perf a timer instead.

use crate::folder::Folder;
use crate::support::{folder_with, stacks_by};

/// A line of shell that puts the wrapper in perf's place. It accepts only `event`, and its trials find `stacks`.
fn with_wrapper(folder: &Folder, event: &str, stacks: &str) -> String {
    let real = folder.run("type -p perf").stdout;
    let wrapper = format!(
        r#"#!/bin/bash
        [ "$1" = record ] || exec echo '{stacks}'
        [ "${{*:3:6}}" = '-e {event} -c 400009 -j any,u' ] || {{ echo no such event >&2; exit 255; }}
        exec {} record "$2" -e cpu-clock:u -c 100000 "${{@:9}}""#,
        real.trim()
    );
    // A file that this process wrote could still be open in another test's child, and then would not run.
    folder.write("wrapper.sh", wrapper);
    folder.run("install -D wrapper.sh wrapper/perf");
    "PATH=$PWD/wrapper:$PATH".into()
}

#[test]
fn it_records_a_command_with_the_first_event_that_works() {
    let folder = folder_with(&["phases.c"]);
    let path = with_wrapper(&folder, "branches:u", "0x1/0x2/P");
    let printed = folder.expect(3, &format!("{path} hotblocks record --method hardware sh -c './phases exec; exit 3'"));
    assert!(printed.stderr.contains("from branch hardware, by perf with branches:u"), "{}", printed.stderr);
    assert!(stacks_by(&folder, "sym")["first"] > 10.0);
}

#[test]
fn it_records_a_running_process() {
    let folder = folder_with(&["listener.c"]);
    let path = with_wrapper(&folder, "cycles:u", "0x1/0x2/P");
    folder.run(&format!(
        "./listener & trap 'kill $!' EXIT; {path} hotblocks record --method hardware --pid $! --seconds 1.5"
    ));
    assert!(stacks_by(&folder, "dso")["listener"] > 10.0);
}

#[test]
fn hardware_that_delivers_no_branches_is_refused() {
    let folder = Folder::new();
    let path = with_wrapper(&folder, "cycles:u", "");
    let printed = folder.expect(1, &format!("{path} hotblocks record --method hardware touch ran"));
    assert!(printed.stderr.contains("hold no branches") && printed.stderr.contains("--method run-ahead"));
    assert!(!folder.path("ran").exists());
}
