//! Recorded programs give the results that they give alone.
//!
//! `HOTBLOCKS_RECORD_RUNS` sets how often each is recorded, in each way and as each user.

use std::os::unix::fs::{MetadataExt, PermissionsExt};

use crate::folder::Folder;
use crate::support::{METHODS, compile, folder_with, until_sampled};

/// Compares the output of `command`, recorded and not. Root also tries as an ordinary user.
fn check(folder: &Folder, command: &str) {
    let runs = std::env::var("HOTBLOCKS_RECORD_RUNS").map_or(1, |runs| runs.parse().unwrap());
    // The target folder may be closed to that user.
    let open = tempfile::tempdir().unwrap();
    std::fs::set_permissions(open.path(), PermissionsExt::from_mode(0o777)).unwrap();
    let is_root = open.path().metadata().unwrap().uid() == 0;
    let place = format!("'{}'", open.path().display());
    folder.run(&format!(r#"cp -r . "$(type -p hotblocks)" {place}; chmod -R a+rwX {place}"#));
    let expected = folder.run_cleanly(command);
    assert_ne!(expected, "");
    let users = ["", "setpriv --reuid 65534 --regid 65534 --clear-groups"];
    for (user, method) in users[..1 + usize::from(is_root)].iter().flat_map(|user| METHODS.map(|method| (user, method)))
    {
        let run = || {
            let printed = folder.run(&format!("cd {place}; {user} ./hotblocks record --method {method} -- {command}"));
            assert_eq!(printed.stdout, expected, "{user} {method}");
            let is_sampled = !printed.stderr.contains("nothing was sampled");
            let has_no_more = printed.stderr.lines().count() == if is_sampled { 1 } else { 2 };
            assert!(has_no_more && printed.stderr.contains("by run-ahead"), "{user} {method}: {}", printed.stderr);
            is_sampled
        };
        (0..runs).for_each(|_| until_sampled(run));
    }
}

#[test]
fn a_server_with_64_threads_under_load() {
    check(&folder_with(&["server.c"]), "./server");
}

#[test]
fn a_shell_pipeline() {
    check(&Folder::new(), "bash -o pipefail -c 'seq 300000 | sort -r | gzip | gunzip | tr 1 2 | md5sum'");
}

#[test]
fn a_parallel_make() {
    check(&folder_with(&["Makefile", "strings.c"]), "make -s -j8");
}

#[test]
fn a_rust_program() {
    check(&folder_with(&["tally.rs"]), "./tally 4 300000");
}

#[test]
fn a_static_binary() {
    let folder = folder_with(&["strings.c"]);
    compile(&folder, "strings.c", "strings", "-fno-builtin -static");
    check(&folder, "./strings 50000");
}

#[test]
fn system_calls_neither_fail_nor_stop_halfway() {
    check(&folder_with(&["brittle.c"]), "./brittle");
}

#[test]
fn an_exec_from_a_second_thread() {
    check(&folder_with(&["phases.c"]), "./phases exec");
}
