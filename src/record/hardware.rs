//! Recording with the processor's branch records, through `perf record`.
//!
//! perf attaches to a command that the recorder has started, so its signals and exit status are as with run-ahead.

use std::fs::{self, File};
use std::io::{Read, Seek, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};

use anyhow::{Context, Result, bail, ensure};
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{Id, WaitPidFlag, WaitStatus, waitid};
use nix::unistd::Pid;

use super::relay::Relay;
use super::subject::{Subject, supervise};
use super::{Options, Source, Target};

/// Events between samples. A prime cannot fall into step with a loop.
const PERIOD: &str = "400009";
const NO_PERF: &str = "cannot run perf; install it (Debian: linux-perf), or use `--method run-ahead`";

/// Whether the kernel has a driver for the processor's counters. Asking perf takes far longer.
pub fn has_counters() -> bool {
    let devices = fs::read_dir("/sys/bus/event_source/devices").into_iter().flatten().flatten();
    devices
        .map(|device| device.file_name())
        .any(|name| matches!(name.as_encoded_bytes().get(..3), Some(b"cpu" | b"arm")))
}

/// The events to try, best first: sampling by taken branches weighs every branch alike.
fn events(cpu_info: &str) -> Vec<&'static str> {
    let own: &[&str] = match () {
        _ if cpu_info.contains("GenuineIntel") => &["br_inst_retired.near_taken:upp", "br_inst_retired.near_taken:u"],
        // Retired taken branches, which is also the only event that Zen 3's branch sampling accepts.
        _ if cpu_info.contains("AuthenticAMD") => &["cpu/event=0xc4/u"],
        _ => &["br_retired:u"],
    };
    [own, &["branches:u", "cycles:u"]].concat()
}

/// The best event with which perf really delivers branch stacks. Some virtual machines accept one, and deliver none.
pub fn working_event() -> Result<&'static str> {
    const BUSY: [&str; 4] = ["--", "sh", "-c", "i=0; while [ $i -lt 5000 ]; do i=$((i + 1)); done"];
    let folder = tempfile::tempdir()?;
    let trial = folder.path().join("perf.data");
    let mut complaint = String::new();
    for event in events(&fs::read_to_string("/proc/cpuinfo").unwrap_or_default()) {
        let recorded = perf_record(event).arg("-o").arg(&trial).args(BUSY).output().context(NO_PERF)?;
        complaint = summary(&recorded.stderr);
        if recorded.status.success() {
            let stacks = Command::new("perf").args(["script", "-F", "brstack", "-i"]).arg(&trial).output()?;
            if !stacks.stdout.trim_ascii().is_empty() {
                return Ok(event);
            }
            complaint = "its samples hold no branches".into();
        }
    }
    bail!("perf cannot record branches here ({complaint}); on x86-64, use `--method run-ahead`")
}

pub fn record(
    target: Target,
    event: &'static str,
    options: &Options,
    relay: &Relay,
    file: &mut File,
) -> Result<(Source, Option<ExitStatus>)> {
    // perf takes only a path, and would move a file that is in its way aside.
    let path = format!("/proc/{}/fd/{}", std::process::id(), std::os::fd::AsRawFd::as_raw_fd(file));
    let (is_cut_short, status) = supervise(target, relay, |mut subject| {
        let mut log = tempfile::tempfile()?;
        let mut perf = perf_record(event);
        // It overshoots the limit by what is in its buffers.
        perf.args(["-o", &path, "--max-size", &format!("{}B", options.max_size / 10 * 9)]);
        perf.args(["-p", &subject.pid.to_string(), "--control", "fd:0,1"]);
        perf.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log.try_clone()?).process_group(0);
        // SAFETY: the closure makes one system call.
        unsafe { perf.pre_exec(|| Ok(nix::sys::prctl::set_pdeathsig(Signal::SIGINT)?)) };
        let mut perf = perf.spawn().context(NO_PERF)?;
        let is_ready = wait_until_ready(&mut perf).is_some();
        if is_ready {
            subject.release();
            wait_for_end(&mut subject, &mut perf)?;
        }
        // perf 6.1 leaves its file unfinished if the control pipe closes first, as waiting would have it.
        let _control = perf.stdin.take();
        if perf.try_wait()?.is_none() {
            kill(Pid::from_raw(perf.id() as i32), Signal::SIGINT)?;
        }
        // perf finishes its file, and then lets the interrupt end it.
        let has_failed = perf.wait()?.code().is_some_and(|code| code != 0);
        let mut said = Vec::new();
        log.rewind()?;
        log.read_to_end(&mut said)?;
        ensure!(is_ready && !has_failed, "perf failed ({}); on x86-64, try `--method run-ahead`", summary(&said));
        Ok(String::from_utf8_lossy(&said).contains("size limit reached"))
    })?;
    Ok((Source::Hardware { event, is_cut_short }, status))
}

fn perf_record(event: &str) -> Command {
    let mut perf = Command::new("perf");
    perf.args(["record", "--no-buildid-cache", "-e", event, "-c", PERIOD, "-j", "any,u"]).stdin(Stdio::null());
    perf
}

/// perf answers commands only once it is recording.
fn wait_until_ready(perf: &mut Child) -> Option<()> {
    perf.stdin.as_mut()?.write_all(b"enable\n").ok()?;
    perf.stdout.as_mut()?.read_exact(&mut [0; 3]).ok()
}

fn wait_for_end(subject: &mut Subject, perf: &mut Child) -> Result<()> {
    let (child, now) = (Pid::from_raw(subject.pid), WaitPidFlag::WNOHANG);
    loop {
        if subject.is_child {
            if waitid(Id::Pid(child), now | WaitPidFlag::WEXITED | WaitPidFlag::WNOWAIT) != Ok(WaitStatus::StillAlive) {
                return Ok(());
            }
            match waitid(Id::Pid(child), now | WaitPidFlag::WSTOPPED | WaitPidFlag::WCONTINUED) {
                Ok(WaitStatus::Stopped(..)) => subject.note_stopped(true),
                Ok(WaitStatus::Continued(_)) => subject.note_stopped(false),
                _ => {}
            }
        } else if perf.try_wait()?.is_some() {
            return Ok(());
        }
        if subject.wait(None).is_break() {
            return Ok(());
        }
    }
}

/// The start of what perf printed, on one line.
fn summary(printed: &[u8]) -> String {
    String::from_utf8_lossy(printed).split_whitespace().take(30).collect::<Vec<_>>().join(" ")
}
