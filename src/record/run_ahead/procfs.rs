//! What `/proc` says about a thread. Every answer is `None` or empty once the thread is gone.

use std::fs::{self, File};
use std::io::Read;
use std::time::Duration;

/// The unit of the times in `stat`, which is fixed on x86-64.
pub const TICK: Duration = Duration::from_millis(10);

/// A line of `maps`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Region {
    pub start: u64,
    pub end: u64,
    pub is_writable: bool,
    pub is_executable: bool,
    pub is_private: bool,
    pub offset: u64,
    pub inode: u64,
    /// A path, a name in brackets, or nothing.
    pub name: Vec<u8>,
}

pub fn regions(tid: i32) -> Vec<Region> {
    let parse = |line: &[u8]| {
        let mut fields = line.splitn(6, |&byte| byte == b' ');
        let mut next = || str::from_utf8(fields.next()?).ok();
        let ((start, end), access, offset, _, inode) = (next()?.split_once('-')?, next()?, next()?, next()?, next()?);
        Some(Region {
            start: hex(start)?,
            end: hex(end)?,
            is_writable: access.contains('w'),
            is_executable: access.contains('x'),
            is_private: access.contains('p'),
            offset: hex(offset)?,
            inode: inode.parse().ok()?,
            name: fields.next().unwrap_or_default().trim_ascii_start().to_vec(),
        })
    };
    read(tid, "maps").unwrap_or_default().split(|&byte| byte == b'\n').filter_map(parse).collect()
}

/// Some lines of `status`.
pub struct Status {
    pub process: i32,
    pub tracer: i32,
    /// Bit n - 1 is set if signal n is ignored or has a handler.
    pub handled_signals: u64,
    /// How many more signals its user may have queued.
    pub queue_room: u64,
}

pub fn status(tid: i32) -> Option<Status> {
    let bytes = read(tid, "status")?;
    let text = String::from_utf8_lossy(&bytes);
    let field = |name: &str| text.lines().find_map(|line| Some(line.strip_prefix(name)?.trim()));
    let mask = |name| field(name).and_then(hex).unwrap_or(0);
    let room = |(used, limit): (&str, &str)| limit.parse::<u64>().ok()?.checked_sub(used.parse().ok()?);
    Some(Status {
        process: field("Tgid:")?.parse().ok()?,
        tracer: field("TracerPid:")?.parse().ok()?,
        handled_signals: mask("SigIgn:") | mask("SigCgt:"),
        queue_room: field("SigQ:").and_then(|queue| queue.split_once('/')).and_then(room).unwrap_or(0),
    })
}

/// Some fields of `stat`.
pub struct Activity {
    pub state: u8,
    pub parent: i32,
    pub user_time: Duration,
}

pub fn activity(tid: i32) -> Option<Activity> {
    // The one directly under the thread's id would add up the whole process.
    let bytes = read(tid, &format!("task/{tid}/stat"))?;
    let after_name = bytes.rsplit(|&byte| byte == b')').next()?;
    let fields: Vec<&str> = str::from_utf8(after_name).ok()?.split_ascii_whitespace().take(12).collect();
    let user_time = TICK * fields.get(11)?.parse().ok()?;
    Some(Activity { state: fields[0].as_bytes()[0], parent: fields[1].parse().ok()?, user_time })
}

pub fn name(tid: i32) -> Vec<u8> {
    read(tid, "comm").unwrap_or_default().trim_ascii_end().to_vec()
}

pub fn processes() -> Vec<i32> {
    numbered("/proc")
}

pub fn threads(pid: i32) -> Vec<i32> {
    numbered(&format!("/proc/{pid}/task"))
}

fn numbered(folder: &str) -> Vec<i32> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

fn read(tid: i32, file: &str) -> Option<Vec<u8>> {
    // These files claim to be empty, so `fs::read` would begin with tiny reads.
    let mut bytes = Vec::with_capacity(16 << 10);
    File::open(format!("/proc/{tid}/{file}")).ok()?.take(u64::MAX).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

fn hex(digits: &str) -> Option<u64> {
    u64::from_str_radix(digits, 16).ok()
}
