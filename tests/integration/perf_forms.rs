//! One recording, in each form of perf.data, gives the same counts and the same layout.

use crate::support::capture::{Capture, Map, What};
use crate::support::perf_data::{Event, Record, compressed, field, filter, words};
use crate::support::{Example, assert_has, repository};

#[test]
fn the_encoder_agrees_with_the_tracer() {
    let (example, original) = (Example::new(), std::fs::read(repository("testdata/example/perf.data")).unwrap());
    let counts = example.counts(&example.save(&original));
    assert!(counts.traces.len() > 30);
    assert_eq!(example.counts(&example.save(&Capture::read(&original).file())), counts);
}

#[test]
fn pipe_mode() {
    let (example, mut capture) = Example::with_capture();
    // Only the build id, which comes last, says which file this is.
    capture.rename("wordcount", "/elsewhere/other");
    let tracing_data = Record { payload: vec![9; 24], ..Record::new(66, 0, words(&[24])) };
    capture.items.insert(0, What::Other(tracing_data).at(0, 0));
    let pipe = capture.pipe_with(&capture.data());
    example.assert_same(&pipe);
    assert_eq!(example.recording(&pipe).inventory.events[0].name, "branches:u");
}

#[test]
fn standard_input_and_named_pipes() {
    let (example, capture) = Example::with_capture();
    example.write("pipe.data", capture.pipe_with(&capture.data()));
    for input in ["- < perf.data", "- < <(cat perf.data)", "- < <(cat pipe.data)", "<(cat pipe.data)"] {
        assert_eq!(example.layout(&format!("wordcount {input}")), example.layout("wordcount"));
    }
    example.run("{ echo a title; cat perf.data; } > titled; { read -r; hotblocks layout wordcount -; } < titled");
    assert_eq!(example.text("wordcount.clusters"), example.layout("wordcount")[0]);
}

#[test]
fn both_kinds_of_compressed_record() {
    let (example, capture) = Example::with_capture();
    for (kind, payload_size) in [(81, 1), (81, 301), (81, 60_000), (83, 301), (83, 60_000)] {
        let data = compressed(&capture.data(), kind, payload_size);
        example.assert_same(&capture.file_with(&data));
        example.assert_same(&capture.pipe_with(&data));
    }
}

#[test]
fn records_that_straddle_the_readers_chunks() {
    let (example, mut capture) = Example::with_capture();
    capture.repeat(150);
    let mut expected = example.counts("perf.data").traces;
    expected.iter_mut().for_each(|trace| trace.count *= 150);
    for data in [capture.data(), compressed(&capture.data(), 81, 9001), compressed(&capture.data(), 83, 65_000)] {
        assert!(example.counts(&example.save(&capture.file_with(&data))).traces == expected);
    }
}

#[test]
fn a_folder_with_a_file_for_each_thread() {
    let (example, mut capture) = Example::with_capture();
    let samples = capture.take_samples();
    let [first, second] = [0, 1].map(|side| samples.iter().skip(side).step_by(2).flat_map(|one| capture.record(one)));
    example.write("folder/data", capture.file_with(&Record::new(68, 0, vec![]).bytes()));
    example.write("folder/data.0", compressed(&first.collect::<Vec<u8>>(), 81, 500));
    example.write("folder/data.1", "");
    example.write("folder/data.10", compressed(&[capture.data(), second.collect()].concat(), 81, 500));
    example.write("folder/data.txt", "notes on this run");
    example.write("folder/kcore_dir/modules", "");
    example.assert_file_is_same("folder");
}

#[test]
fn build_ids_in_the_mappings() {
    let (example, mut capture) = Example::with_capture();
    capture.rename("wordcount", "/elsewhere/other");
    for (path, id) in std::mem::take(&mut capture.build_ids) {
        capture.maps().filter(|map| map.path == path).for_each(|map| map.build_id = Some(id.clone()));
    }
    example.assert_same(&capture.file());
    assert!(example.recording(&capture.file()).findings[0].is_verified);
}

#[test]
fn each_field_before_and_after_the_stack() {
    use field::*;
    let example = Example::new();
    let optional = [IDENTIFIER, ADDR, ID, STREAM_ID, CPU, READ, CALLCHAIN, RAW, REGS_USER, STACK_USER, LATER_WORDS];
    for toggled in optional.into_iter().chain([optional.iter().sum(), IP, TID, TIME, PERIOD]) {
        example.assert_same(&example.changed(|capture| capture.events[0].fields ^= toggled));
    }
}

#[test]
fn each_layout_of_counter_values() {
    let example = Example::new();
    let expected = example.counts("perf.data");
    for read_format in 0..32 {
        let event = Event { read_format, fields: Event::default().fields | field::READ, ..Event::default() };
        let recording = example.recording(&example.changed(|capture| capture.events = vec![event]));
        assert!(recording.findings[0].counts == expected, "read_format {read_format:#b}");
    }
}

#[test]
fn hardware_index_and_branch_counters() {
    let example = Example::new();
    for more in [filter::HW_INDEX, filter::COUNTERS, filter::HW_INDEX | filter::COUNTERS] {
        example.assert_same(&example.changed(|capture| {
            capture.events[0].filter |= more;
            capture.events[0].fields |= field::REGS_USER | field::STACK_USER;
        }));
    }
}

#[test]
fn several_events() {
    let example = Example::new();
    // Events may differ in their first fields only if they have an identifier.
    for (id, different) in [(field::IDENTIFIER, field::ADDR | field::CPU), (field::ID, field::RAW)] {
        let mut capture = example.capture();
        let fields = Event::default().fields | id;
        capture.events = vec![
            Event { name: "dummy", fields: fields & !field::BRANCH_STACK, ..Event::default() },
            Event { name: "cpu_core/branches/", fields, ..Event::default() },
            Event {
                name: "cpu_atom/branches/",
                fields: fields | different,
                filter: 9 | filter::HW_INDEX,
                ..Event::default()
            },
        ];
        capture.items.iter_mut().enumerate().for_each(|(index, item)| item.event = 1 + index % 2);
        capture.items.push(What::Sample { ip: 0x1000, stack: vec![] }.at(Capture::PID, 5000));
        for bytes in [capture.file(), capture.pipe_with(&capture.data())] {
            example.assert_same(&bytes);
            let events = example.recording(&bytes).inventory.events;
            let seen: Vec<_> =
                events.iter().map(|event| (&event.name[..], event.samples, event.branch_stacks)).collect();
            assert_eq!(seen, [("dummy", 1, false), ("cpu_core/branches/", 8, true), ("cpu_atom/branches/", 8, true)]);
        }
    }
}

#[test]
fn an_old_perf() {
    let (example, mut capture) = Example::with_capture();
    capture.events = vec![Event { attribute_size: 80, stamps_all: false, ..Event::default() }];
    capture.maps().for_each(|map| map.is_old = true);
    example.assert_same(&capture.file());
}

#[test]
fn a_future_perf() {
    let (example, mut capture) = Example::with_capture();
    (capture.events[0].attribute_size, capture.surplus) = (256, 16);
    capture.events[0].fields |= 1 << 40;
    capture.events[0].filter |= 1 << 40;
    capture.stacks().flatten().for_each(|entry| entry[2] |= u64::MAX << 26);
    for kind in [0, 45, 99, u32::MAX] {
        capture.items.insert(6, What::Other(Record::new(kind, u16::MAX, vec![0xff; 40])).at(Capture::PID, 5));
    }
    example.assert_same(&capture.file());
    example.assert_same(&capture.pipe_with(&capture.data()));
}

#[test]
fn another_kind_of_hardware_trace_is_passed_over() {
    let (example, mut capture) = Example::with_capture();
    let payload = capture.data();
    let trace = Record::new(71, 0, words(&[payload.len() as u64, 0, 0, 0, 0]));
    let records = [Record::new(70, 0, words(&[1])), Record { payload, ..trace }];
    capture.items.splice(6..6, records.map(|record| What::Other(record).at(0, 0)));
    example.assert_same(&capture.file());
}

#[test]
fn a_data_mapping_of_the_binary_is_no_code() {
    let (example, mut capture) = Example::with_capture();
    let data = Map { start: 0x7000_0000, offset: 0, is_data: true, ..capture.map_of("wordcount").clone() };
    capture.items.push(What::Map(data).at(Capture::PID, 3));
    capture.items.push(What::Sample { ip: 0x7000_0900, stack: vec![] }.at(Capture::PID, 4));
    example.assert_same(&capture.file());
}

#[test]
fn damaged_features() {
    let example = Example::new();
    let whole = example.read("perf.data");
    let table = whole.len() - (example.capture().file_with(&[]).len() - 256);
    for (range, byte) in [(0..8, 0xff), (8..16, 0x7f), (32..48, 0xff), (48..whole.len() - table, 0xff), (48..64, 0)] {
        let mut bytes = whole.clone();
        bytes[table..][range].fill(byte);
        example.assert_same(&bytes);
    }
    example.assert_same(&whole[..table]);
    example.assert_same(&whole[..whole.len() - 30]);
}

#[test]
fn a_killed_perf() {
    let (example, capture) = Example::with_capture();
    let unfinished = &capture.record(capture.items.last().unwrap())[..100];
    let data = [&capture.data(), unfinished].concat();
    for data in [compressed(&data, 81, 400), data] {
        let mut file = capture.file_with(&data)[..256 + data.len()].to_vec();
        let cut_copy = [&file[..48], &words(&[1 << 40]), &file[56..]].concat();
        file[48..56].fill(0);
        let pipe = Capture { build_ids: vec![], ..capture.clone() }.pipe_with(&data);
        for bytes in [file, cut_copy, pipe] {
            let name = example.save(&bytes);
            example.assert_file_is_same(&name);
            assert_has(&example.run(&format!("hotblocks layout wordcount {name}")).stderr, &[&name, "cut short"]);
        }
    }
    assert_eq!(example.inspect("perf.data")["cut_short"], false);
}

#[test]
fn lost_samples_are_counted_once() {
    let (example, mut capture) = Example::with_capture();
    let mut lost_after = |record| {
        capture.items.push(What::Other(record).at(Capture::PID, 9000));
        example.recording(&capture.file()).inventory.lost_samples
    };
    assert_eq!(lost_after(Record::new(2, 0, words(&[700, 30]))), 30);
    assert_eq!(lost_after(Record::new(2, 0, words(&[700, 12]))), 42);
    // At its end, perf writes the total again, with what the kernel had not yet reported.
    assert_eq!(lost_after(Record::new(13, 0, words(&[45]))), 45);
}
