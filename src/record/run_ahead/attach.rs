//! Starts to trace a process, with its threads and its descendants.

use anyhow::{Result, anyhow};
use nix::errno::Errno;
use rustc_hash::FxHashSet;

use super::{Tracee, procfs};

/// Returns the threads that were seized. Those that they start from now on report by themselves.
pub fn seize_tree(root: i32, is_new: bool) -> Result<Vec<Tracee>> {
    let (mut seized, mut tried, mut family) = (Vec::new(), FxHashSet::default(), vec![root]);
    let mut refusal = Errno::ESRCH;
    // A thread that is not yet traced can start another, so look until nothing new turns up.
    loop {
        let before = seized.len();
        for tid in family.iter().flat_map(|&pid| procfs::threads(pid)).filter(|&tid| tried.insert(tid)) {
            match Tracee(tid).seize() {
                Ok(()) => seized.push(Tracee(tid)),
                Err(error) => refusal = error,
            }
        }
        if seized.is_empty() {
            return Err(explain(root, refusal));
        }
        if is_new || seized.len() == before {
            return Ok(seized);
        }
        let parents = procfs::processes().into_iter().filter_map(|pid| Some((pid, procfs::activity(pid)?.parent)));
        let children = parents.filter(|(pid, parent)| family.contains(parent) && !family.contains(pid));
        let children: Vec<i32> = children.map(|(pid, _)| pid).filter(|&pid| pid as u32 != std::process::id()).collect();
        family.extend(children);
    }
}

fn explain(pid: i32, error: Errno) -> anyhow::Error {
    let scope = std::fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    let cure = match (procfs::status(pid).map(|status| status.tracer), scope.trim()) {
        (None, _) => "it has exited, or /proc is not mounted".into(),
        (Some(tracer @ 1..), _) => format!("process {tracer} traces it already; end that debugger or tracer"),
        (_, "3") => "kernel.yama.ptrace_scope is 3, which forbids ptrace until the next boot".into(),
        (_, "1" | "2") => "run as root, or run `sudo sysctl kernel.yama.ptrace_scope=0`".into(),
        _ => "run as its user or as root; in a container, allow ptrace with `--cap-add SYS_PTRACE`".to_string(),
    };
    anyhow!(
        "cannot trace process {pid} ({}): {cure}. The next best is plain `perf record`, which `hotblocks layout` reads too",
        error.desc()
    )
}
