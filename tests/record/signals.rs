//! Exit statuses, signals, job control, and the recorder's death.

use crate::folder::Folder;
use crate::support::{METHODS, folder_with, stacks_by};

const UNTIL_READY: &str = "until [ -e ready ]; do sleep 0.01; done";

#[test]
fn it_ends_as_the_command_does() {
    let folder = Folder::new();
    let printed = folder.expect(7, "echo in | hotblocks record sh -c 'cat; echo \"$0\"; exit 7' '$a b'");
    assert_eq!(printed.stdout, "in\n$a b\n");
    let script =
        "import subprocess; print(subprocess.run(['hotblocks', 'record', 'sh', '-c', 'kill -SEGV $$']).returncode)";
    folder.write("run.py", script);
    assert_eq!(folder.run("ulimit -c 0; python3 run.py").stdout, "-11\n");
}

#[test]
fn the_command_inherits_what_it_would_have() {
    let folder = Folder::new();
    let show = r#"bash -c 'trap -p; ls /proc/self/fd; ulimit -n; grep SigBlk /proc/self/status; env | grep -v ^_='"#;
    let [alone, recorded] = ["", "hotblocks record"]
        .map(|prefix| folder.run(&format!("ulimit -Sn 200; trap '' HUP; {prefix} {show}; true")).stdout);
    assert_eq!(recorded, alone);
}

#[test]
fn a_signal_arrives_once_whether_sent_to_the_recorder_or_to_the_group() {
    let folder = folder_with(&["listener.c"]);
    for target in ["$!", "-$!"] {
        // The pause gives a second copy its time to arrive.
        folder.run(&format!(
            "rm -f ready; set -m; hotblocks record --method run-ahead ./listener >output & {UNTIL_READY}
             kill -USR1 -- {target}; while ! grep -q User output && kill -0 $!; do sleep 0.01; done
             sleep 0.3; kill -TERM $!; wait $!"
        ));
        assert_eq!(folder.text("output"), "ready\nUser defined signal 1\nTerminated\n");
    }
}

#[test]
fn ctrl_z_and_ctrl_c_work_at_a_terminal() {
    let folder = folder_with(&["listener.c", "terminal.py"]);
    for method in METHODS {
        folder.run(&format!("rm -f perf.data; python3 terminal.py hotblocks record --method {method} ./listener"));
        assert!(stacks_by(&folder, "dso")["listener"] > 10.0);
    }
}

#[test]
fn the_program_runs_on_if_the_recorder_is_killed() {
    let folder = folder_with(&["tally.rs"]);
    let expected = folder.run("./tally 3 1000000").stdout;
    for (method, pause) in METHODS.into_iter().flat_map(|method| [(method, 0), (method, 5)]) {
        let printed = folder.run(&format!(
            "rm -f ready; hotblocks record --method {method} sh -c ': >ready; ./tally 3 1000000' & {UNTIL_READY}
             sleep 0.0{pause}; kill -KILL $! || true"
        ));
        assert_eq!(printed.stdout, expected);
    }
}

/// The recorder is frozen first, so the program is certain to be stopped for a burst when it dies.
#[test]
fn a_program_that_waits_for_the_recorder_runs_on_too() {
    let folder = folder_with(&["listener.c"]);
    let printed = folder.run(&format!(
        "hotblocks record --method run-ahead ./listener >output & {UNTIL_READY}; program=$(cat ready)
         sleep 0.1; kill -STOP $!; sleep 0.2; kill -KILL $!; wait $! || kill -TERM $program
         timeout 60 sh -c 'until grep Terminated output; do sleep 0.01; done'"
    ));
    assert_eq!(printed.stdout, "Terminated\n");
}
