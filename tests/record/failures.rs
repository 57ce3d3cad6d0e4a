//! Denied system calls and bad arguments.

use nix::libc::{SYS_perf_event_open, SYS_ptrace};

use crate::folder::Folder;
use crate::support::{folder_with, stacks_by};

#[test]
fn without_perf_events_it_uses_ptrace_alone() {
    let folder = folder_with(&["deny.c", "phases.c"]);
    let printed = folder.run(&format!("./deny {SYS_perf_event_open} hotblocks record ./phases exec"));
    assert!(printed.stderr.contains("through ptrace alone"), "{}", printed.stderr);
    assert!(stacks_by(&folder, "sym")["first"] > 100.0);
}

#[test]
fn without_ptrace_it_gives_the_cure_and_runs_nothing() {
    let folder = folder_with(&["deny.c"]);
    folder.write("perf.data", "earlier");
    let printed = folder.expect(1, &format!("./deny {SYS_ptrace} hotblocks record --method run-ahead touch ran"));
    assert!(printed.stderr.contains("as root") && printed.stderr.contains("perf record"), "{}", printed.stderr);
    assert!(!folder.path("ran").exists());
    assert_eq!(folder.text("perf.data"), "earlier");
}

#[test]
fn bad_arguments_are_explained_and_leave_no_file() {
    let folder = Folder::new();
    for (status, arguments, message) in [
        (1, "./absent", "cannot run ./absent"),
        (1, "-o absent/perf.data touch ran", "cannot write absent/perf.data"),
        (1, "--binary absent touch ran", "cannot find absent"),
        (1, "--pid 2147483647", "there is no process"),
        (1, "--density 0 touch ran", "--density must be"),
        (1, "--time 5 touch ran", "takes no value"),
        (2, "", "COMMAND"),
        (2, "--pid 0", "--pid"),
        (2, "--pid 2147483647 --seconds 0", "positive number"),
        (2, "--seconds 1 true", "--seconds"),
        (2, "--max-size 0 true", "--max-size"),
    ] {
        let printed = folder.expect(status, &format!("hotblocks record {arguments}"));
        assert!(printed.stderr.contains(message), "{arguments}: {}", printed.stderr);
        assert_eq!(folder.run("ls -A").stdout, "");
    }
}

#[test]
fn an_idle_command_gives_a_warning() {
    let folder = Folder::new();
    let printed = folder.run("hotblocks record --method run-ahead --binary /bin/sh true");
    assert!(printed.stderr.contains("nothing was sampled"), "{}", printed.stderr);
}

#[test]
fn a_second_tracer_is_named() {
    let record = "hotblocks record --method run-ahead";
    let printed = Folder::new().expect(1, &format!("{record} {record} -o inner.data true"));
    assert!(printed.stderr.contains("traces it already"), "{}", printed.stderr);
}

#[test]
fn a_recording_with_no_samples_is_whole() {
    let folder = Folder::new();
    let file = std::fs::File::create(folder.path("perf.data")).unwrap();
    hotblocks::perf::Writer::new(file, 1).unwrap().finish("x86_64").unwrap();
    let found = folder.inspect("perf.data");
    assert_eq!((&found["samples"], &found["cut_short"]), (&0.into(), &false.into()), "{found}");
}

#[test]
fn the_output_never_replaces_a_program_or_an_input() {
    let folder = Folder::new();
    folder.run("cp /bin/true app; echo 'touch ran' >script; chmod +x script; ln script alias");
    let before = folder.run("cksum *").stdout;
    for arguments in [
        "-o app ./app",
        "-o app sh -c ./app",
        "-o script script",
        "-o alias sh script",
        "-o script --binary script true",
        "-o script dd if=script",
        "-o script sh <script",
    ] {
        let said = folder.expect(1, &format!("PATH=$PWD:$PATH hotblocks record {arguments}")).stderr;
        assert!(said.contains("give --output another name"), "{arguments}: {said}");
        assert_eq!(folder.run("cksum *").stdout, before);
    }
}

#[test]
fn only_its_owner_can_read_a_recording() {
    let record = "hotblocks record --method run-ahead true; stat -c %a perf.data";
    assert_eq!(Folder::new().run(&format!("umask 0; {record}; chmod 666 perf.data; {record}")).stdout, "600\n600\n");
}
