//! After each burst, a real program is single-stepped along the predicted path.

use std::process::Command;
use std::time::{Duration, Instant};

use hotblocks::record::emulator::{Emulator, Stop};
use hotblocks::record::run_ahead::ProcessMemory;
use nix::libc;
use nix::sys::signal::{Signal, kill};
use nix::time::ClockId;
use nix::unistd::Pid;

use crate::stepper::Stepper;
use crate::support::{compile, folder_with};

const STEPS_FOR_EACH_PROGRAM: u64 = 30_000;
const BURST: u64 = 12_000;
/// The CPU time by which a program has started. Until then it may read a clock, which no burst can foresee.
const START_UP: Duration = Duration::from_millis(200);
const PAUSE: Duration = Duration::from_millis(3);

/// Checks bursts at arbitrary points of a program that runs for ever.
fn check(command: &mut Command) {
    let (stepper, mut emulator) = (Stepper::start(command), Emulator::default());
    let (mut steps, mut bursts, mut cut_short) = (0, 0, Vec::new());
    let clock = ClockId::pid_cpu_clock_id(Pid::from_raw(stepper.tracee.0)).unwrap();
    while steps < STEPS_FOR_EACH_PROGRAM {
        stepper.request(libc::PTRACE_CONT, 0, 0);
        let deadline = Instant::now() + Duration::from_secs(120);
        std::thread::sleep(PAUSE);
        while Duration::from(clock.now().unwrap()) < START_UP {
            assert!(Instant::now() < deadline, "the program does not run");
            std::thread::sleep(PAUSE);
        }
        kill(Pid::from_raw(stepper.tracee.0), Signal::SIGSTOP).unwrap();
        assert_eq!(stepper.wait(), libc::SIGSTOP);
        let start = stepper.registers();
        if start.orig_rax as i64 >= 0 {
            continue;
        }
        let (mut memory, mut jumps) = (ProcessMemory::new(stepper.tracee), Vec::new());
        emulator.begin_burst();
        let run = emulator.run(stepper.cpu(), &mut memory, BURST, &mut jumps);
        let (mut rip, mut jumps) = (start.rip, jumps.iter().peekable());
        for _ in 0..run.instructions {
            let is_branch = jumps.peek().is_some_and(|jump| jump.from == rip);
            let next = stepper.step(rip, || !is_branch).unwrap();
            let was_predicted = jumps.next_if(|jump| (jump.from, jump.to) == (rip, next)).is_some();
            assert!(was_predicted || (rip + 1..=rip + 15).contains(&next), "{rip:#x} went to {next:#x}");
            rip = next;
        }
        assert_eq!(jumps.next(), None);
        assert_eq!(stepper.disagreement(&run.machine.cpu), None);
        (steps, bursts) = (steps + run.instructions, bursts + 1);
        if !matches!(run.stop, Stop::Limit | Stop::SystemCall) {
            cut_short.push((run.stop, run.culprit));
        }
        assert!(cut_short.len() <= 5 + bursts / 4, "too many bursts were cut short: {cut_short:?}");
    }
    println!("{steps} steps in {bursts} bursts, with no mismatch; cut short: {cut_short:?}");
}

/// Runs libc's routines, in the versions for a processor without the features named.
fn check_strings(without: &str) {
    let folder = folder_with(&["strings.c"]);
    compile(&folder, "strings.c", "strings", "-fno-builtin");
    check(Command::new(folder.path("strings")).env("GLIBC_TUNABLES", format!("glibc.cpu.hwcaps={without}")));
}

#[test]
fn string_routines_for_this_processor() {
    check_strings("");
}

#[test]
fn string_routines_without_avx512() {
    check_strings("-AVX512F,-AVX512VL,-AVX512BW");
}

#[test]
fn string_routines_without_avx() {
    check_strings("-AVX512F,-AVX512VL,-AVX512BW,-AVX2,-AVX,-FMA,-AVX_Fast_Unaligned_Load");
}

#[test]
fn an_interpreter() {
    // Printing a float would set the x87 unit's precision, which is not emulated and ends half of the bursts.
    let script = "while True: sorted({str(int(n * 1.5)): n for n in range(50)}.items())";
    check(Command::new("/usr/bin/python3").args(["-I", "-S", "-c", script]));
}

#[test]
fn a_rust_program() {
    check(Command::new(folder_with(&["tally.rs"]).path("tally")).args(["1", "1000000000"]));
}
