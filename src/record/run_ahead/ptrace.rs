//! The few ptrace requests that the recorder makes. None of them writes to the program's memory.
//!
//! nix's own wrappers cannot express real-time signals, which a tracer must pass on.

use nix::errno::Errno;
use nix::libc::{self, c_int, siginfo_t, user_regs_struct};

/// A thread that the calling thread traces.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tracee(pub i32);

/// Why a thread has stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Event {
    Exited,
    /// A signal is about to be delivered.
    Signal(c_int),
    /// It is entering or leaving a system call.
    SystemCall,
    /// Job control has stopped its process.
    GroupStop,
    /// It is new, was interrupted, or was continued after a group stop.
    Trap,
    Exec,
    /// It has started a thread or a process, which reports by itself.
    Spawned,
}

/// The next thread that has stopped or exited, if any.
///
/// The event is left with the kernel. If the recorder dies, a signal that it had seen is therefore still delivered.
pub(super) fn peek(only: Option<Tracee>) -> nix::Result<Option<(Tracee, Event)>> {
    let (kind, id) = only.map_or((libc::P_ALL, 0), |tracee| (libc::P_PID, tracee.0));
    let info = wait(kind, id, libc::WEXITED | libc::WSTOPPED | libc::WNOWAIT)?;
    // SAFETY: `waitid` fills in these fields, or leaves them zero.
    let (tid, status) = unsafe { (info.si_pid(), info.si_status()) };
    let event = match (status >> 8, status & 0xff) {
        _ if info.si_code != libc::CLD_TRAPPED => Event::Exited,
        (0, signal) if signal == libc::SIGTRAP | 0x80 => Event::SystemCall,
        (0, signal) => Event::Signal(signal),
        (libc::PTRACE_EVENT_STOP, libc::SIGTRAP) => Event::Trap,
        (libc::PTRACE_EVENT_STOP, _) => Event::GroupStop,
        (libc::PTRACE_EVENT_EXEC, _) => Event::Exec,
        _ => Event::Spawned,
    };
    Ok((tid != 0).then_some((Tracee(tid), event)))
}

fn wait(kind: libc::idtype_t, id: i32, flags: c_int) -> nix::Result<siginfo_t> {
    // SAFETY: all zeros are a valid `siginfo_t`, and the kernel writes only within it.
    unsafe {
        let mut info = std::mem::zeroed();
        // Other threads' children are none of our business.
        let flags = flags | libc::WNOHANG | libc::__WALL | libc::__WNOTHREAD;
        Errno::result(libc::waitid(kind, id as libc::id_t, &mut info, flags)).map(|_| info)
    }
}

impl Tracee {
    fn request(self, request: impl Into<i64>, address: usize, data: usize) -> nix::Result<()> {
        // SAFETY: where `data` is a pointer, the callers below make it point to what the request expects.
        Errno::result(unsafe { libc::syscall(libc::SYS_ptrace, request.into(), self.0, address, data) }).map(drop)
    }

    /// `T` must be the plain data that `request` writes.
    fn fetch<T>(self, request: impl Into<i64>) -> nix::Result<T> {
        let mut value = std::mem::MaybeUninit::<T>::zeroed();
        // SAFETY: any bytes are valid for the C structures that this is used with.
        self.request(request, 0, value.as_mut_ptr() as usize).map(|()| unsafe { value.assume_init() })
    }

    /// Starts to trace the thread and all that it starts, without stopping it.
    pub(super) fn seize(self) -> nix::Result<()> {
        let spawns = libc::PTRACE_O_TRACECLONE | libc::PTRACE_O_TRACEFORK | libc::PTRACE_O_TRACEVFORK;
        let options = spawns | libc::PTRACE_O_TRACEEXEC | libc::PTRACE_O_TRACESYSGOOD;
        self.request(libc::PTRACE_SEIZE, 0, options as usize)
    }

    /// Takes an exit or an exec off the kernel's hands. Nothing else can happen to the thread until then.
    pub(super) fn acknowledge(self, event: Event) {
        let _ = wait(libc::P_PID, self.0, if event == Event::Exited { libc::WEXITED } else { libc::WSTOPPED });
    }

    pub(super) fn interrupt(self) -> nix::Result<()> {
        self.request(libc::PTRACE_INTERRUPT, 0, 0)
    }

    /// Lets the thread run, with `signal` unless that is 0.
    pub(super) fn resume(self, signal: c_int, until_system_call: bool) -> nix::Result<()> {
        self.request(if until_system_call { libc::PTRACE_SYSCALL } else { libc::PTRACE_CONT }, 0, signal as usize)
    }

    /// Leaves the thread stopped, until `SIGCONT`.
    pub(super) fn listen(self) -> nix::Result<()> {
        self.request(libc::PTRACE_LISTEN, 0, 0)
    }

    /// After an exec, the id that the thread had before it.
    pub(super) fn former_self(self) -> nix::Result<Tracee> {
        self.fetch(libc::PTRACE_GETEVENTMSG).map(|tid: u64| Tracee(tid as i32))
    }

    pub(super) fn signal_info(self) -> nix::Result<siginfo_t> {
        self.fetch(libc::PTRACE_GETSIGINFO)
    }

    /// The general registers of a stopped thread.
    pub fn registers(self) -> nix::Result<user_regs_struct> {
        self.fetch(libc::PTRACE_GETREGS)
    }

    pub(super) fn set_registers(self, registers: &user_regs_struct) -> nix::Result<()> {
        self.request(libc::PTRACE_SETREGS, 0, std::ptr::from_ref(registers) as usize)
    }

    /// Fills the start of `area` with the vector registers, as `xsave` lays them out or, failing that, `fxsave`.
    pub(super) fn extended_state(self, area: &mut [u8]) -> nix::Result<()> {
        const NT_X86_XSTATE: usize = 0x202;
        let mut buffer = libc::iovec { iov_base: area.as_mut_ptr().cast(), iov_len: area.len() };
        let mut read = |set| self.request(libc::PTRACE_GETREGSET, set, &raw mut buffer as usize);
        read(NT_X86_XSTATE).or_else(|_| read(libc::NT_PRFPREG as usize))
    }
}
