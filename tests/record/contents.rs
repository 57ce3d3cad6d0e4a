//! What a recording holds, and who can read it.

use crate::support::{METHODS, assert_measures, compile, folder_with, stacks_by, until_sampled};

#[test]
fn other_tools_read_it() {
    let folder = folder_with(&["phases.c"]);
    compile(&folder, "phases.c", "phases", "-g -fbasic-block-address-map -Wl,--emit-relocs");
    folder.run("hotblocks record --method run-ahead ./phases both");
    assert!(stacks_by(&folder, "sym")["first"] > 100.0);
    let id = folder.run("llvm-readelf-22 -n phases | sed -n 's/.*Build ID: //p'").stdout;
    assert!(folder.run("perf buildid-list").stdout.contains(id.trim()));

    let bolt = folder.run("perf2bolt-22 -p perf.data -o bolt.txt phases").stdout;
    assert!(bolt.contains("traces mismatching disassembled function contents: 0"), "{bolt}");
    assert!(folder.text("bolt.txt").contains("second"));
    folder.run("llvm-profgen-22 --binary phases --perfdata perf.data --format text --output sample.txt");
    assert!(folder.text("sample.txt").contains("second"));
    folder.run("hotblocks layout phases perf.data");
    assert!(folder.text("phases.order").contains("second"));
}

/// The two functions work equally long, one after the other, while the rate of sampling falls.
#[test]
fn early_and_late_work_weigh_the_same() {
    let folder = folder_with(&["phases.c"]);
    for (method, limit) in [("run-ahead", 500), ("ptrace-only", 500), ("run-ahead", 10)] {
        assert_measures(0.75..1.33, || {
            folder.run(&format!("hotblocks record --method {method} --max-size {limit} ./phases both"));
            assert!(folder.read("perf.data").len() <= limit * 1_000_000);
            let stacks = stacks_by(&folder, "sym");
            stacks["first"] / stacks["second"]
        });
    }
}

/// Between two system calls, and two readings of the clock, the two functions do the same work.
#[test]
fn bursts_go_on_beyond_system_calls_and_the_clock() {
    let folder = folder_with(&["phases.c"]);
    // Bursts that ended at the first call would give a third. They still tend to end at a later one, which gives 0.9.
    assert_measures(0.7..1.3, || {
        let report = folder.run("hotblocks record --method run-ahead --time ./phases calls").stderr;
        assert!(report.lines().nth(5).unwrap().ends_with("reaching full length"), "{report}");
        let stacks = stacks_by(&folder, "sym");
        stacks["first"] / stacks["second"]
    });
}

#[test]
fn density_sets_the_number_of_bursts() {
    let folder = folder_with(&["phases.c"]);
    let size_at = |density| {
        folder.run(&format!("hotblocks record --method run-ahead --density {density} ./phases exec"));
        folder.read("perf.data").len() as f64
    };
    assert_measures(5.0..80.0, || size_at(2.0) / size_at(0.1));
}

#[test]
fn on_standard_output_it_is_kept_apart_from_the_programs_own() {
    let folder = folder_with(&["phases.c"]);
    let said = folder.run("hotblocks record --method run-ahead -o - ./phases exec | cat >perf.data").stderr;
    assert!(said.starts_with("replaced\nhotblocks: wrote standard output"), "{said}");
    assert!(stacks_by(&folder, "sym")["first"] > 100.0 && !folder.path("-").exists());
}

#[test]
fn time_names_the_instruction_that_ends_bursts() {
    let folder = folder_with(&["phases.c"]);
    let report = folder.run("hotblocks record --method run-ahead --time ./phases x87").stderr;
    assert!(report.contains("branches in a burst: median") && report.contains("an unknown value after f"), "{report}");
}

#[test]
fn the_stacks_of_a_burst_lie_together_and_share_a_time() {
    let folder = folder_with(&["phases.c"]);
    let report = folder.run("hotblocks record --method run-ahead ./phases exec").stderr;
    let text = folder.run_cleanly("perf script --ns -F time,brstack");
    let stacks: Vec<Vec<&str>> = text.lines().map(|line| line.split_whitespace().collect()).collect();
    let bursts: Vec<_> = stacks.chunk_by(|a, b| a[0] == b[0]).collect();
    assert!(report.contains(&format!(" in {} bursts", bursts.len())), "{report}");
    let times: Vec<f64> = bursts.iter().map(|burst| burst[0][0].trim_end_matches(':').parse().unwrap()).collect();
    assert!(times.len() > 1 && times.is_sorted() && stacks.len() > 10 * times.len());
}

#[test]
fn it_follows_fork_exec_and_threads_and_can_keep_to_one_binary() {
    let folder = folder_with(&["phases.c"]);
    folder.run("cp phases one; cp phases two");
    for method in METHODS {
        let command = format!("--method {method} sh -c './one exec & ./two exec; wait'");
        folder.run(&format!("hotblocks record {command}"));
        let stacks = stacks_by(&folder, "dso");
        assert!(stacks["one"] > 100.0 && stacks["two"] > 100.0, "{stacks:?}");
        folder.run(&format!("hotblocks record --binary two {command}"));
        let stacks = stacks_by(&folder, "dso");
        assert!(!stacks.contains_key("one") && stacks["two"] > 100.0, "{stacks:?}");
    }
}

/// Two libraries, and then two pieces of generated code, take turns at one address.
#[test]
fn it_follows_libraries_and_generated_code() {
    let folder = folder_with(&["loader.c"]);
    for name in ["alpha", "beta"] {
        compile(&folder, "loader.c", &format!("{name}.so"), &format!("-shared -fPIC -DPLUGIN={name}"));
    }
    folder.run("hotblocks record --method run-ahead ./loader");
    let stacks = stacks_by(&folder, "sym");
    assert!(stacks["alpha"] > 100.0 && stacks["beta"] > 100.0, "{stacks:?}");
    let branches = folder.run_cleanly("perf script -F brstack");
    assert!(branches.contains("0x30000002/0x30000000/") && branches.contains("0x30000003/0x30000000/"));

    folder.run("hotblocks record --method run-ahead --binary beta.so ./loader");
    let stacks = stacks_by(&folder, "sym");
    assert!(!stacks.contains_key("alpha") && stacks["beta"] > 100.0, "{stacks:?}");
}

#[test]
fn it_attaches_to_a_process_and_its_children_and_leaves_them_running() {
    let folder = folder_with(&["brittle.c"]);
    // Through ptrace alone, a running thread's first stop is blind, and can cut a long transfer short.
    for (method, size) in [("run-ahead", 200_000), ("ptrace-only", 4096)] {
        let line = format!(
            "rm -f ready done; sh -c './brittle done {size}; echo $?' & until [ -e ready ]; do sleep 0.01; done
             trap 'touch done' EXIT
             hotblocks record --method {method} --pid $! --seconds 1.5; grep TracerPid /proc/$!/status
             touch done; wait $!"
        );
        until_sampled(|| {
            assert_eq!(folder.run(&line).stdout, "TracerPid:\t0\nundisturbed\n0\n");
            stacks_by(&folder, "dso").get("brittle") > Some(&100.0)
        });
    }
}
