//! Samples find their binary through forks, execs and changing mappings.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::support::Example;
use crate::support::capture::{Capture, Item, Map, What};
use crate::support::perf_data::{KERNEL_PID, Record, field};

const PID: u32 = Capture::PID;
const LATER: u64 = 100_000;

/// The example, with its samples and its binary's mapping taken out to be dealt anew.
struct Scene {
    example: Example,
    capture: Capture,
    map: Map,
    samples: Vec<Item>,
}

impl Scene {
    fn new() -> Scene {
        let (example, mut capture) = Example::with_capture();
        Scene { example, map: capture.map_of("wordcount").clone(), samples: capture.take_samples(), capture }
    }

    fn add(&mut self, what: What, pid: u32, time: u64) {
        self.capture.items.push(what.at(pid, time));
    }

    fn map(&mut self, pid: u32, time: u64, shift: u64) {
        self.add(What::Map(Map { start: self.map.start + shift, ..self.map.clone() }), pid, time);
    }

    fn map_other(&mut self, pid: u32, time: u64) {
        self.add(What::Map(Map { path: "/bin/other".into(), ..self.map.clone() }), pid, time);
    }

    /// Adds one of the two halves of the samples.
    fn sample(&mut self, half: usize, pid: u32, time: u64, shift: u64) {
        for sample in self.samples.iter().skip(half).step_by(2) {
            let mut sample = sample.what.clone().at(pid, time);
            sample.translate(|address| address + shift);
            self.capture.items.push(sample);
        }
    }

    /// Checks the items as they are, in reverse, and with no times to order them by.
    #[track_caller]
    fn check(mut self) {
        self.example.assert_same(&self.capture.file());
        self.capture.items.reverse();
        self.example.assert_same(&self.capture.file());
        self.capture.items.sort_by_key(|item| item.time);
        self.capture.events[0].fields &= !field::TIME;
        self.example.assert_same(&self.capture.file());
    }
}

#[test]
fn threads() {
    let mut scene = Scene::new();
    scene.sample(0, PID, 20, 0);
    scene.capture.samples().for_each(|sample| sample.tid = 101);
    scene.capture.items.push(Item { tid: 101, ..What::Fork { parent: PID }.at(PID, 10) });
    scene.sample(1, PID, 30, 0);
    scene.check();
}

#[test]
fn children_keep_the_mappings_that_their_parents_had() {
    let mut scene = Scene::new();
    scene.add(What::Fork { parent: PID }, 200, 10);
    scene.map_other(PID, 20);
    scene.add(What::Fork { parent: 200 }, 300, 30);
    scene.sample(0, 200, 40, 0);
    scene.sample(1, 300, 50, 0);
    scene.sample(0, PID, 60, 0);
    scene.check();
}

#[test]
fn exec_drops_the_mappings() {
    let mut scene = Scene::new();
    scene.sample(0, PID, 10, 0);
    scene.add(What::Exec, PID, 20);
    scene.sample(0, PID, 30, 0);
    scene.map(PID, 40, 1 << 30);
    scene.sample(1, PID, 50, 1 << 30);
    scene.check();
}

#[test]
fn a_reused_pid() {
    let mut scene = Scene::new();
    scene.sample(0, PID, 10, 0);
    scene.sample(1, PID, 10, 0);
    scene.add(What::Fork { parent: 1 }, PID, 20);
    scene.sample(0, PID, 30, 0);
    scene.check();
}

#[test]
fn one_binary_at_several_addresses() {
    let mut scene = Scene::new();
    scene.map(PID, 10, 1 << 30);
    scene.map(200, 20, 1 << 31);
    scene.sample(0, PID, 30, 1 << 30);
    scene.sample(1, 200, 40, 1 << 31);
    scene.sample(1, 200, 50, 0);
    scene.check();
}

#[test]
fn a_remapped_range() {
    let mut scene = Scene::new();
    scene.sample(0, PID, 10, 0);
    scene.map_other(PID, 20);
    scene.sample(0, PID, 30, 0);
    scene.map(PID, 40, 0);
    scene.sample(1, PID, 50, 0);
    scene.check();
}

#[test]
fn a_system_wide_recording() {
    let mut scene = Scene::new();
    let kernel =
        Map { start: u64::MAX << 31, length: 1 << 24, path: "[kernel.kallsyms]_text".into(), ..Map::default() };
    scene.add(What::Map(kernel), KERNEL_PID, 0);
    // More processes than the reader keeps address spaces for.
    for pid in 1000..2100 {
        scene.map_other(pid, 10);
        scene.capture.items.push(scene.samples[0].what.clone().at(pid, 20));
        scene.add(What::Sample { ip: u64::MAX << 31, stack: vec![] }, pid, 30);
    }
    scene.sample(0, PID, 15, 0);
    scene.sample(1, PID, 40, 0);
    let files = scene.example.recording(&scene.capture.file()).inventory.binaries;
    let files: Vec<_> = files.iter().map(|file| (&file.path[..], file.samples)).collect();
    assert_eq!(files, [("/bin/other", 1100), ("[kernel.kallsyms]", 1100), (&scene.map.path, Example::SAMPLES)]);
    scene.check();
}

#[test]
fn a_mapping_written_long_after_its_samples() {
    let mut scene = Scene::new();
    scene.sample(0, 200, 20, 0);
    scene.sample(1, 300, 40, 0);
    (0..200).for_each(|_| scene.sample(0, 400, LATER, 0));
    scene.add(What::Fork { parent: 200 }, 300, 30);
    scene.map(200, 10, 0);
    scene.check();
}

#[derive(Clone, Debug)]
enum Action {
    Map { first: u64, pages: u64, is_wanted: bool },
    Fork { parent: u32 },
    Exec,
    Sample { page: u64 },
}

/// The model keeps a table of pages for each process. Its pages are small, so that the example's code has several.
#[test]
fn address_spaces_agree_with_a_table_of_pages() {
    const PAGE: u64 = 64;
    const BASE: u64 = 0x10_0000;
    let (example, mut capture) = Example::with_capture();
    let (path, code) = (capture.map_of("wordcount").path.clone(), example.binary("wordcount").segments()[0]);
    let action = prop_oneof![
        3 => (0..8u64, 1..8u64, any::<bool>()).prop_map(|(first, pages, is_wanted)| Action::Map { first, pages, is_wanted }),
        1 => (0..3u32).prop_map(|parent| Action::Fork { parent }),
        1 => Just(Action::Exec),
        6 => (0..16u64).prop_map(|page| Action::Sample { page }),
    ];
    let histories = prop::collection::vec((0..3u32, action, any::<u8>()), 1..60);
    let config = Config { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let outcome = TestRunner::new(config).run(&histories, |history| {
        let (mut tables, mut expected, mut items) = ([[None; 16]; 3], std::collections::BTreeMap::new(), Vec::new());
        for (time, (pid, action, place_in_file)) in (1..).zip(history) {
            let own = pid as usize;
            let what = match action {
                Action::Map { first, pages, is_wanted } => {
                    (0..pages).for_each(|page| tables[own][(first + page) as usize] = is_wanted.then_some(page));
                    let path = if is_wanted { path.clone() } else { "/bin/other".into() };
                    let (start, length) = (BASE + first * PAGE, pages * PAGE);
                    What::Map(Map { start, length, offset: code.offset.0, path, ..Map::default() })
                }
                Action::Fork { parent } => {
                    tables[own] = tables[parent as usize];
                    What::Fork { parent }
                }
                Action::Exec => {
                    tables[own] = [None; 16];
                    What::Exec
                }
                Action::Sample { page } => {
                    if let Some(page) = tables[own][page as usize] {
                        *expected.entry(code.address.0 + page * PAGE).or_insert(0) += 1;
                    }
                    What::Sample { ip: BASE + page * PAGE, stack: vec![] }
                }
            };
            items.push((place_in_file, what.at(pid, time)));
        }
        items.sort_by_key(|item| item.0);
        let capture = Capture { items: items.into_iter().map(|item| item.1).collect(), ..capture.clone() };
        // Each file of a folder is a batch of its own, so changes come both before and after they are needed.
        example.write("folder/data", capture.file_with(&Record::new(68, 0, vec![]).bytes()));
        let mut parts = capture.items.chunks(10);
        for index in 0..6 {
            let records = parts.next().unwrap_or_default().iter().flat_map(|item| capture.record(item));
            example.write(&format!("folder/data.{index}"), records.collect::<Vec<u8>>());
        }
        let points = example.counts("folder").points;
        prop_assert_eq!(Vec::from_iter(points.iter().map(|point| (point.0.0, point.1))), Vec::from_iter(expected));
        Ok(())
    });
    outcome.unwrap();
}
