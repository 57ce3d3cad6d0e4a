//! Arm SPE inside perf.data. The packets are written here from Arm's format, and checked with `perf report -D`.

use hotblocks::address::RuntimeAddress;
use hotblocks::perf::spe::{self, Outcome};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::support::capture::{Capture, Item, What};
use crate::support::perf_data::{Event, Record, field, pair, words};
use crate::support::sums::{Exact, frequencies_proto};
use crate::support::{Example, Program, Toolchain, assert_has};

const PID: u32 = Capture::PID;
const ANY: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, Default)]
struct Operation {
    pc: u64,
    /// A load has none.
    target: Option<u64>,
    is_conditional: bool,
    is_not_taken: bool,
    is_speculative: bool,
    tid: Option<u32>,
    ticks: Option<u64>,
}

impl Operation {
    fn branch(pc: u64, target: Option<u64>) -> Operation {
        let is_not_taken = target.is_none();
        Operation { pc, target: target.or(Some(pc + 4)), is_conditional: true, is_not_taken, ..Operation::default() }
    }

    fn packets(&self) -> Vec<u8> {
        let packet = |header: u8, payload: u64| [&[header], &payload.to_le_bytes()[..1 << (header >> 4 & 3)]].concat();
        // Above 56 bits of address come the exception level and the non-secure bit.
        let address = |header, address: u64| packet(header, address << 8 >> 8 | (address >> 63) << 61 | 1 << 63);
        let events = u64::from(!self.is_speculative) << 1 | u64::from(self.is_not_taken) << 6;
        let parts = [
            address(0xb0, self.pc),
            self.tid.map_or(vec![], |tid| packet(0x64, tid.into())),
            self.target.map_or(packet(0x49, 0), |_| packet(0x4a, self.is_conditional.into())),
            packet(0x52, events),
            packet(0x99, 0x71),
            packet(0x98, 0x01),
            self.target.map_or([packet(0xb2, 0xb0b1), packet(0x43, 0)].concat(), |target| address(0xb1, target)),
            self.ticks.map_or(vec![0x01], |ticks| [vec![0; 3], packet(0x71, ticks)].concat()),
        ];
        parts.concat()
    }
}

fn buffer(operations: &[Operation], tid: u32, cpu: u32) -> Item {
    let mut payload: Vec<u8> = operations.iter().flat_map(Operation::packets).collect();
    payload.resize(payload.len().next_multiple_of(8), 0);
    let body = words(&[payload.len() as u64, 0, 0, pair(0, tid), cpu.into()]);
    What::Other(Record { payload, ..Record::new(71, 0, body) }).at(0, 0)
}

/// Turns a capture into one of SPE with no buffers yet. Its clock makes `ticks` into `1000 + ticks * 5 / 2`.
fn prepare(capture: &mut Capture) {
    const PMU: u32 = 8;
    capture.take_samples();
    let fields = field::IP | field::TID | field::TIME | field::CPU | field::IDENTIFIER;
    capture.events = vec![Event { name: "arm_spe_0//", kind: PMU, fields, filter: 0, ..Event::default() }];
    let start = [Record::new(79, 0, words(&[1, 5, 1000, 0, 0, 1])), Record::new(70, 0, words(&[4, PMU.into(), 1]))];
    capture.items.splice(0..0, start.map(|record| What::Other(record).at(0, 0)));
}

#[test]
fn perf_reads_the_packets_as_they_are_meant() {
    let (example, mut capture) = Example::with_capture();
    prepare(&mut capture);
    let operations = [
        Operation { tid: Some(0x65), ticks: Some(77), ..Operation::branch(0xaaaa_0000_1000, Some(0xaaaa_0000_2000)) },
        Operation::branch(0xffff_8000_0000_3000, None),
        Operation { pc: 0x4000, is_speculative: true, ..Operation::default() },
    ];
    capture.items.push(buffer(&operations, PID, ANY));
    let dump = example.run(&format!("perf report -D -i {}", example.save(&capture.file()))).stdout;
    let dump = dump.split_once("ARM SPE data").unwrap().1.lines().skip(1).take_while(|line| line.starts_with('.'));
    let packets: Vec<_> = dump.map(|line| line[61..].trim()).filter(|packet| *packet != "PAD").collect();
    let latencies = "LAT 113 ISSUE; LAT 1 TOT";
    let expected = format!(
        "PC 0xaaaa00001000 el0 ns=1; CONTEXT 0x65 el1; B COND; EV RETIRED; {latencies}; TGT 0xaaaa00002000 el0 ns=1; TS 77; \
         PC 0xff800000003000 el1 ns=1; B COND; EV RETIRED NOT-TAKEN; {latencies}; TGT 0xff800000003004 el1 ns=1; END; \
         PC 0x4000 el0 ns=1; LD GP-REG; EV; {latencies}; VA 0xb0b1; DATA-SOURCE 0; END"
    );
    assert_eq!(packets.join("; "), expected);
}

#[test]
fn any_operations_read_back() {
    let folder = crate::support::Folder::new();
    let address =
        || any::<(u64, bool)>().prop_map(|(bits, is_kernel)| if is_kernel { bits | 0xffff << 48 } else { bits >> 16 });
    let operation = (address(), prop::option::of(address()), any::<([bool; 3], Option<u32>, Option<u64>)>()).prop_map(
        |(pc, target, ([is_conditional, is_not_taken, is_speculative], tid, ticks))| Operation {
            pc,
            target,
            is_conditional,
            is_not_taken,
            is_speculative,
            tid,
            ticks,
        },
    );
    // Padding, packets with a long header, and packets of a later architecture.
    let fillers = [
        vec![],
        vec![0; 9],
        vec![0; 150],
        vec![0x21, 0x98, 0x71, 0x01],
        vec![0x23, 0xb0, 1, 1, 1, 1, 1, 1, 1, 1],
        vec![0xb4; 9],
    ];
    let filler = prop_oneof![3 => Just(vec![]), 1 => prop::sample::select(fillers.to_vec())];
    let config = Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let outcome = TestRunner::new(config).run(&prop::collection::vec((filler, operation), 1..60), |parts| {
        let bytes: Vec<u8> = parts.iter().flat_map(|(filler, one)| [filler.clone(), one.packets()].concat()).collect();
        folder.write(&format!("{}.spe", parts.len()), &bytes);
        let expected = parts.iter().map(|(_, one)| {
            let outcome =
                one.target.filter(|_| !one.is_speculative).map(|target| match one.is_conditional && one.is_not_taken {
                    true => Outcome::NotTaken,
                    false => Outcome::Taken(RuntimeAddress(target)),
                });
            (Some(RuntimeAddress(one.pc)), outcome, one.tid, one.ticks)
        });
        let read = |mut bytes: &[u8]| -> Vec<_> {
            spe::operations(&mut bytes).map(|one| (one.address(), one.outcome(), one.tid, one.ticks)).collect()
        };
        prop_assert_eq!(read(&bytes), Vec::from_iter(expected));
        prop_assert_eq!(read(&bytes[..bytes.len() - 1]).len(), parts.len() - 1);
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn it_gives_the_counts_of_the_same_frequencies_and_gains() {
    let program = Program::new("branchy.c").toolchain(Toolchain::aarch64(22));
    let before = program.record();
    let (binary, mut capture) = (program.binary("app"), Capture::read(&program.read("perf.data")));
    let mut frequencies = Exact::parse(&program.text("exact.txt")).frequencies(&binary);
    frequencies.iter_mut().for_each(|frequency| frequency.2 = frequency.2.div_ceil(10));
    program.write("same.frequencies", frequencies_proto(&frequencies));

    let (map, code) = (capture.map_of("app"), binary.segments()[0]);
    let shift = map.start - map.offset + code.offset.0 - code.address.0;
    let place = |address: u64| if address == 0 { 0x1000 } else { address + shift };
    let repeated = |&(from, to, count): &(u64, Option<u64>, u64)| {
        vec![Operation::branch(place(from), to.map(place)); count as usize]
    };
    let mut operations: Vec<_> = frequencies.iter().flat_map(repeated).collect();
    operations
        .extend([Operation { is_speculative: true, ..operations[99] }, Operation { target: None, ..operations[99] }]);
    prepare(&mut capture);
    capture.items.extend(operations.chunks(20_000).map(|part| buffer(part, PID, ANY)));
    program.write("spe.data", capture.file());
    let [from_spe, from_proto] =
        ["spe.data", "same.frequencies"].map(|name| program.recording("app", name).findings.remove(0).counts);
    assert!(from_spe == from_proto);
    assert_has(&program.run("hotblocks layout app spe.data").stderr, &["2 with no branch"]);
    program.relink("app spe.data", "");
    assert!(program.gain(&before) > 0.1);
}

#[test]
fn operations_find_their_process() {
    const SHELL: u32 = 50;
    let (example, mut capture) = Example::with_capture();
    let entry = capture.stacks().next().unwrap()[0];
    let branch = Operation::branch(entry[0], Some(entry[1]));
    prepare(&mut capture);
    let switch_in = |pid, time| Item { cpu: 3, ..What::Other(Record::new(14, 0, vec![])).at(pid, time) };
    capture.items.extend([
        What::Exec.at(SHELL, 1),
        Item { tid: 101, ..What::Fork { parent: PID }.at(PID, 5) },
        switch_in(SHELL, 900),
        switch_in(PID, 2000),
        switch_in(SHELL, 3000),
        What::Exec.at(PID, 6000),
    ]);
    let used = |operations: &[Operation], tid, cpu| {
        let bytes =
            Capture { items: [&capture.items[..], &[buffer(operations, tid, cpu)]].concat(), ..capture.clone() }.file();
        example.recording(&bytes).stats.used
    };
    let at = |ticks| Operation { ticks: Some(ticks), ..branch };
    // By the thread in the context packet, by the buffer's thread, and by who was on the buffer's processor.
    assert_eq!(used(&[101, SHELL, PID].map(|tid| Operation { tid: Some(tid), ..at(10) }), SHELL, 3), 2);
    assert_eq!(used(&[at(10), at(1999), at(2000)], 101, ANY), 2);
    assert_eq!(used(&[at(10)], SHELL, ANY), 0);
    assert_eq!(used(&[at(399), at(400), at(799), at(800)], ANY, 3), 2);
    assert_eq!(used(&[at(399), at(400), at(799), at(800)], SHELL, 3), 2);
}

#[test]
fn long_padding_and_a_buffer_that_is_cut_short() {
    let (example, mut capture) = Example::with_capture();
    let entry = capture.stacks().next().unwrap()[0];
    prepare(&mut capture);
    capture.build_ids.clear();
    let packets = Operation::branch(entry[0], Some(entry[1])).packets();
    let payload = [&packets[..], &vec![0; (128 << 10) - 9 - packets.len()], &packets, &packets.repeat(3)].concat();
    let header = words(&[payload.len() as u64, 0, 0, pair(0, PID), ANY.into()]);
    capture.items.push(What::Other(Record { payload, ..Record::new(71, 0, header) }).at(0, 0));
    let pipe = capture.pipe_with(&capture.data());
    for (end, is_cut_short, used) in [(pipe.len(), false, 5), (pipe.len() - 5, true, 4)] {
        let recording = example.recording(&pipe[..end]);
        assert_eq!((recording.inventory.cut_short, recording.stats.used), (is_cut_short, used));
    }
}
