//! Runs single instructions on random operands, in the emulator and on this processor.
//!
//! The instructions come from decoding random bytes, so no list needs to be kept in step with the emulator's. Those
//! that it does not know are tried too, and so are unknown inputs: whatever it then claims to know must be right.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::process::Command;

use hotblocks::record::emulator::Emulator;
use hotblocks::record::run_ahead::ProcessMemory;
use iced_x86::{Code, Decoder, DecoderOptions, Instruction, Mnemonic, OpKind, Register};
use nix::libc::{self, user_regs_struct};

use crate::stepper::Stepper;
use crate::support::{Random, folder_with};

// As `scratch.c` maps them.
const CODE: u64 = 0x1000_0000;
const DATA: u64 = 0x2000_0000;
/// The bytes that operands lie in. They straddle two pages.
const WINDOW: std::ops::Range<u64> = DATA + 4096 - 512..DATA + 4096 + 512;

const ENCODINGS_FOR_EACH_FORM: usize = 48;
const TRIES_IF_NOT_EMULATED: usize = 4;
/// The forms that every x86-64 processor has are more than this.
const LEAST_FORMS: usize = 600;

fn random_encoding(random: &mut Random) -> Vec<u8> {
    let [a, b, c, ..] = random.word().to_le_bytes();
    // Most instructions need unused fields to hold these values.
    let no_source = if random.one_in(2) { 0x78 } else { 0 };
    let mut bytes = random.pick(&[&[][..], &[], &[], &[], &[], &[], &[0x67], &[0x64]]).to_vec();
    match random.below(4) {
        0 => bytes.extend([0xc4, a & 0xe0 | random.pick(&[1, 2, 3]), b | no_source]),
        1 | 2 => bytes.extend([
            0x62,
            a & 0xf0 | random.pick(&[1, 2, 3]),
            b | 4 | no_source,
            c & random.pick(&[0x68, 0xef, 0xff]) | no_source & 8,
        ]),
        _ => {
            bytes.extend(random.pick(&[&[][..], &[], &[0x66], &[0x66], &[0xf2], &[0xf3]]));
            bytes.extend(random.one_in(2).then_some(0x40 | a & 15));
            bytes.extend(random.pick(&[&[][..], &[], &[0x0f], &[0x0f], &[0x0f, 0x38], &[0x0f, 0x3a]]));
        }
    }
    bytes.extend([random.word() as u8, random.word() as u8 | random.pick(&[0, 0xc0])]);
    let tail = random.pick(&[0xff, 0xff, 0x1f, 0x03]);
    bytes.extend((0..12).map(|_| random.word() as u8 & tail));
    bytes
}

fn encodings_by_form(random: &mut Random) -> BTreeMap<Code, Vec<(Instruction, Vec<u8>)>> {
    use Mnemonic::*;
    let mut forms = BTreeMap::<_, Vec<_>>::new();
    for _ in 0..8_000_000 {
        let bytes = random_encoding(random);
        let instruction = Decoder::with_ip(64, &bytes, CODE, DecoderOptions::NONE).decode();
        // The time differs, and the kernel may emulate the others without a single-step trap.
        let cannot_compare = matches!(instruction.mnemonic(), Rdtsc | Rdtscp | Sgdt | Sidt | Sldt | Smsw | Str | Cpuid);
        let has_address = !has_memory(&instruction) || base_of(&instruction).is_some() || instruction.mnemonic() == Lea;
        if !instruction.is_invalid() && !cannot_compare && has_address {
            let encodings = forms.entry(instruction.code()).or_default();
            if encodings.len() < ENCODINGS_FOR_EACH_FORM {
                encodings.push((instruction, bytes[..instruction.len()].to_vec()));
            }
        }
    }
    forms
}

fn has_memory(instruction: &Instruction) -> bool {
    instruction.op_kinds().any(|kind| kind == OpKind::Memory)
}

/// The register by which the memory operand can be aimed.
fn base_of(instruction: &Instruction) -> Option<usize> {
    let (base, index) = (instruction.memory_base(), instruction.memory_index());
    (base.is_gpr() && base != index && !index.is_vector_register()).then(|| base.number())
}

/// Edge cases of every width, small numbers, floats, text and noise.
fn operand(random: &mut Random) -> u64 {
    let small = random.below(80);
    match random.below(9) {
        0 => 0,
        1 => small,
        2 => small.wrapping_neg(),
        3 => (1u64 << random.pick(&[7, 8, 15, 16, 31, 32, 63])).wrapping_sub(random.below(2)),
        4 => ((small as f64 - 40.0) / 4.0).to_bits(),
        5 => u64::from((small as f32 / 2.0 - 9.0).to_bits()) * 0x1_0000_0001,
        6 => random.word() & 0x0303_0303_0303_0303 | 0x6060_6060_6060_6060,
        _ => random.word(),
    }
}

struct Bench {
    stepper: Stepper,
    memory: File,
    pages: ProcessMemory,
    emulator: Emulator,
    registers: user_regs_struct,
    xsave: Vec<u8>,
    random: Random,
}

enum Verdict {
    Agrees { is_emulated: bool },
    NotOnThisProcessor,
    Faults,
    EndsBurst,
}

impl Bench {
    fn new() -> Bench {
        let stepper = Stepper::start(&mut Command::new(folder_with(&["scratch.c"]).path("scratch")));
        stepper.request(libc::PTRACE_CONT, 0, 0);
        assert_eq!(stepper.wait(), libc::SIGTRAP);
        let memory = File::options().read(true).write(true).open(format!("/proc/{}/mem", stepper.tracee.0)).unwrap();
        let (pages, registers) = (ProcessMemory::new(stepper.tracee), stepper.registers());
        let mut xsave = vec![0; 1 << 15];
        let length = transfer_xsave(&stepper, libc::PTRACE_GETREGSET, &mut xsave);
        xsave.truncate(length);
        Bench { stepper, memory, pages, emulator: Emulator::default(), registers, xsave, random: Random(4) }
    }

    fn load(&mut self, instruction: &Instruction, bytes: &[u8]) {
        let random = &mut self.random;
        // Drawing from a few values makes operands equal now and then.
        let pool: Vec<u64> = (0..random.pick(&[2, 6, 40])).map(|_| operand(random)).collect();
        let fill = |random: &mut Random, bytes: &mut [u8]| {
            bytes.as_chunks_mut().0.iter_mut().for_each(|word| *word = random.pick(&pool).to_le_bytes());
        };
        let mut data = vec![0; WINDOW.count()];
        fill(random, &mut data);
        self.memory.write_all_at(&data, WINDOW.start).unwrap();
        self.memory.write_all_at(&[bytes, &[0xcc]].concat(), CODE).unwrap();

        fill(random, &mut self.xsave[160..416]);
        self.xsave[512] |= 2;
        let (avx, avx512) = (is_x86_feature_detected!("avx"), is_x86_feature_detected!("avx512f"));
        for (component, _) in [(2, avx), (5, avx512), (6, avx512), (7, avx512)].into_iter().filter(|&(_, has)| has) {
            let place = std::arch::x86_64::__cpuid_count(0xd, component);
            fill(random, &mut self.xsave[place.ebx as usize..][..place.eax as usize]);
            self.xsave[512] |= 1 << component;
        }
        // Now and then, round downwards and flush denormals.
        self.xsave[24..26].copy_from_slice(&if random.one_in(16) { 0xbfc0u16 } else { 0x1f80 }.to_le_bytes());
        transfer_xsave(&self.stepper, libc::PTRACE_SETREGSET, &mut self.xsave);

        let inside = |random: &mut Random| (WINDOW.start + 384 + random.below(256)) & random.pick(&[!0, !63, !63]);
        let mut general: [u64; 16] = std::array::from_fn(|_| random.pick(&pool));
        let mut r = user_regs_struct { rip: CODE, orig_rax: u64::MAX, fs_base: 0x1000, ..self.registers };
        r.eflags = 0x202 | random.word() & 0xcd5;
        if instruction.is_stack_instruction() {
            (general[4], general[5]) = (inside(random), inside(random));
        }
        if instruction.is_string_instruction() {
            (general[1], general[6], general[7]) = (random.below(24), inside(random), inside(random));
        }
        if let Some(base) = base_of(instruction).filter(|_| has_memory(instruction)) {
            general[base] = 0;
            let position = instruction.op_kinds().position(|kind| kind == OpKind::Memory).unwrap() as u32;
            let value = |register: Register, _, _| match register {
                Register::FS => Some(r.fs_base),
                _ => Some(if register.is_gpr() { general[register.number()] } else { 0 }),
            };
            general[base] = inside(random).wrapping_sub(instruction.virtual_address(position, 0, value).unwrap_or(0));
        }
        [
            r.rax, r.rcx, r.rdx, r.rbx, r.rsp, r.rbp, r.rsi, r.rdi, r.r8, r.r9, r.r10, r.r11, r.r12, r.r13, r.r14,
            r.r15,
        ] = general;
        self.stepper.request(libc::PTRACE_SETREGS, 0, &raw const r as usize);
    }

    fn try_once(&mut self, instruction: &Instruction, bytes: &[u8], hide_inputs: bool) -> Result<Verdict, String> {
        self.load(instruction, bytes);
        let (mut cpu, random) = (self.stepper.cpu(), &mut self.random);
        for number in (0..32).filter(|_| hide_inputs) {
            if random.one_in(3) {
                (cpu.vectors[number].value, cpu.vectors[number].unknown) = ([random.word() as u8; 64], true);
            }
            for (bank, count) in [(&mut cpu.general, 16), (&mut cpu.masks, 8)] {
                if number < count && random.one_in(3) {
                    (bank[number].value, bank[number].unknown) = (random.word(), true);
                }
            }
        }
        let mut run = self.emulator.run(cpu, &mut self.pages, 1, &mut Vec::new());
        if run.instructions == 0 {
            return Ok(Verdict::EndsBurst);
        }
        // The emulator fetches memory lazily, so it must be asked before the processor changes any.
        let predicted: Vec<Option<u8>> = WINDOW.map(|address| run.machine.memory.byte(address)).collect();
        match self.stepper.step(CODE, || instruction.is_string_instruction()) {
            Ok(_) => {}
            Err(libc::SIGILL) => return Ok(Verdict::NotOnThisProcessor),
            Err(_) => return Ok(Verdict::Faults),
        }
        let mut real = vec![0; predicted.len()];
        self.memory.read_exact_at(&mut real, WINDOW.start).unwrap();
        let wrong_byte = predicted.iter().zip(real).position(|(ours, theirs)| ours.is_some_and(|ours| ours != theirs));
        match self.stepper.disagreement(&run.machine.cpu).or(wrong_byte.map(|at| format!("byte {at} of memory"))) {
            Some(what) => Err(format!("{:?} ({}): {what}", instruction.code(), hex::encode(bytes))),
            None => Ok(Verdict::Agrees { is_emulated: run.machine.last_unemulated.is_none() }),
        }
    }
}

fn transfer_xsave(stepper: &Stepper, request: u32, area: &mut [u8]) -> usize {
    const NT_X86_XSTATE: usize = 0x202;
    let mut buffer = libc::iovec { iov_base: area.as_mut_ptr().cast(), iov_len: area.len() };
    stepper.request(request, NT_X86_XSTATE, &raw mut buffer as usize);
    buffer.iov_len
}

#[test]
fn every_instruction_agrees_with_the_processor() {
    let mut bench = Bench::new();
    let (mut emulated, mut others, mut cases, mut failures) = (BTreeSet::new(), BTreeSet::new(), 0, Vec::new());
    for (code, encodings) in encodings_by_form(&mut Random(1)) {
        let mut without_emulation = 0;
        for (turn, (instruction, bytes)) in encodings.iter().cycle().take(ENCODINGS_FOR_EACH_FORM * 2).enumerate() {
            match bench.try_once(instruction, bytes, turn % 4 == 3) {
                Ok(Verdict::Agrees { is_emulated }) => {
                    if is_emulated { &mut emulated } else { &mut others }.insert(code);
                    cases += 1;
                    without_emulation += usize::from(!is_emulated);
                }
                Ok(Verdict::NotOnThisProcessor) => break,
                Ok(Verdict::Faults | Verdict::EndsBurst) => {}
                Err(failure) => {
                    failures.push(failure);
                    break;
                }
            }
            let is_tried_enough = without_emulation >= TRIES_IF_NOT_EMULATED * 4 || turn >= ENCODINGS_FOR_EACH_FORM;
            let is_plain =
                code.encoding() != iced_x86::EncodingKind::EVEX && without_emulation >= TRIES_IF_NOT_EMULATED;
            if !emulated.contains(&code) && (is_tried_enough || is_plain) {
                break;
            }
        }
    }
    assert!(failures.is_empty(), "{} forms are wrong:\n{}", failures.len(), failures.join("\n"));
    let mnemonics: BTreeSet<_> = emulated.iter().map(|code| code.mnemonic()).collect();
    let (forms, unknown) = (emulated.len(), others.difference(&emulated).count());
    println!("{cases} cases: {forms} emulated forms of {} mnemonics, and {unknown} other forms", mnemonics.len());
    assert!(forms >= LEAST_FORMS && unknown >= 100);
}
