//! What branch hardware adds to a stack, and leaves out of it.

use hotblocks::profile::BranchDrop;
use hotblocks::samples::EntryDrop;

use crate::support::capture::{Capture, Entry, Item, What};
use crate::support::perf_data::filter;
use crate::support::{Example, assert_has};

const KERNEL: u64 = 0xffff_ffff_8100_0000;
const GAP: usize = 13;

/// The recording with each stack cut in two at [`GAP`].
fn cut_in_two(example: &Example) -> Vec<u8> {
    example.changed(|capture| {
        let older: Vec<_> = capture.stacks().map(|stack| stack.split_off(GAP)).collect();
        let item = |stack: Vec<Entry>| -> Item { What::Sample { ip: stack[0][1], stack }.at(Capture::PID, 9000) };
        capture.items.extend(older.into_iter().map(item));
    })
}

/// Checks that entries put into each stack are dropped for `reason`, with the runs beside them and nothing else.
#[track_caller]
fn assert_dropped(reason: EntryDrop, words: &str, intruders: impl Fn(&[Entry]) -> Vec<Entry>) {
    let example = Example::new();
    let mut added = 0;
    let name = example.save(&example.changed(|capture| {
        for stack in capture.stacks() {
            let intruders = intruders(stack);
            added += intruders.len() as u64;
            stack.splice(GAP..GAP, intruders);
        }
    }));
    let profile = example.profile("wordcount", &name);
    assert_eq!(profile, example.profile("wordcount", &example.save(&cut_in_two(&example))));
    assert_ne!(profile, example.profile("wordcount", "perf.data"));
    assert_eq!(example.recording(&example.read(&name)).stats.dropped_entries.get(reason), added);
    let summary = example.run(&format!("hotblocks layout wordcount {name}")).stderr;
    assert_has(summary.lines().find(|line| line.starts_with("entries:")).unwrap(), &[&format!("{added} {words}")]);
}

#[test]
fn amds_wrong_path_entries() {
    assert_dropped(EntryDrop::WrongPath, "on a wrong path", |stack| vec![[stack[2][0], stack[2][1], 1 << 24]]);
}

#[test]
fn amds_right_path_entries_are_kept() {
    let example = Example::new();
    for speculation in [2, 3] {
        example.assert_same(&example.changed(|all| all.stacks().flatten().for_each(|one| one[2] |= speculation << 24)));
    }
}

#[test]
fn kernel_addresses_in_a_stack_of_user_code() {
    let there_and_back = |stack: &[Entry]| vec![[KERNEL + 64, stack[GAP][1], 0], [stack[GAP][1], KERNEL, 0]];
    assert_dropped(EntryDrop::Interrupt, "from interrupts", there_and_back);
}

#[test]
fn brbes_half_records_of_an_interrupt() {
    let halves = |stack: &[Entry]| vec![[0, stack[GAP][1], 11 << 20], [stack[GAP][1], 0, 12 << 20]];
    assert_dropped(EntryDrop::Interrupt, "from interrupts", halves);
}

#[test]
fn an_aborted_transaction() {
    assert_dropped(EntryDrop::Interrupt, "from interrupts", |stack| vec![[stack[GAP][1], stack[3][1], 1 << 3]]);
}

#[test]
fn a_zeroed_entry_inside_a_stack() {
    assert_dropped(EntryDrop::Zeroed, "zeroed", |_| vec![[0; 3]]);
}

#[test]
fn zeroed_entries_at_either_end() {
    let example = Example::new();
    example.assert_same(&example.changed(|capture| capture.stacks().for_each(|stack| stack.resize(40, [0; 3]))));
    example.assert_same(&example.changed(|capture| capture.stacks().for_each(|stack| stack.insert(0, [0; 3]))));
}

#[test]
fn half_records_with_no_type() {
    assert_dropped(EntryDrop::Zeroed, "zeroed", |stack| vec![[0, stack[GAP - 1][0], 0], [stack[GAP][1], 0, 0]]);
}

#[test]
fn intels_doubled_newest_entry() {
    let (example, mut capture) = Example::with_capture();
    let map = capture.map_of("wordcount").clone();
    let mut doubled = 0;
    // A doubled backward jump looks like one more turn of its loop, so only the others can be told.
    for stack in capture.stacks().filter(|stack| stack[0][0] < stack[0][1] && stack[0][0] >= map.start) {
        doubled += 1;
        stack.insert(0, stack[0]);
    }
    let name = example.save(&capture.file());
    let (profile, original) = (example.profile("wordcount", &name), example.profile("wordcount", "perf.data"));
    assert!(doubled > 3);
    assert_eq!(profile.stats.dropped.get(BranchDrop::Doubled), doubled);
    assert_eq!((profile.graphs, profile.transfers), (original.graphs, original.transfers));
    assert_eq!(example.layout(&format!("wordcount {name}")), example.layout("wordcount"));
}

#[test]
fn call_stacks_and_filtered_stacks_are_refused() {
    let example = Example::new();
    for kinds in [filter::CALL_STACK, filter::ANY_CALL] {
        let name = example.save(&example.changed(|capture| capture.events[0].filter = filter::USER | kinds));
        example.assert_refused(&format!("wordcount {name}"), &[&name, "--call-graph lbr", "perf record -j any,u"]);
    }
}
