//! Keeps the program's system calls from noticing that they are traced.
//!
//! A traced thread is woken by things that would not have woken it: a signal that it ignores, or the recorder's
//! interrupt. The kernel restarts most calls after that, but some fail with `EINTR`, and a long transfer is cut short.

use nix::libc::{self, user_regs_struct};

use super::Tracee;

/// The length of `syscall`.
pub const INSTRUCTION_SIZE: u64 = 2;
/// The kernel's own result for "restart, unless a handler runs; then fail with `EINTR`".
const ERESTARTNOHAND: i64 = 514;
/// The kernel does not split a transfer of up to this size.
const ATOMIC_SIZE: u64 = 4096;
/// The code segment of 64-bit programs.
const CODE_SEGMENT: u64 = 0x33;

pub fn is_64_bit(registers: &user_regs_struct) -> bool {
    registers.cs == CODE_SEGMENT
}

/// Whether the thread stopped on its way into or out of a system call.
pub fn is_in_call(registers: &user_regs_struct) -> bool {
    registers.orig_rax as i64 >= 0
}

/// Whether the call has no result yet, as on entry.
pub fn has_no_result(registers: &user_regs_struct) -> bool {
    registers.rax as i64 == -i64::from(libc::ENOSYS)
}

/// Whether a signal has broken off the call.
pub fn is_interrupted(registers: &user_regs_struct) -> bool {
    matches!((registers.rax as i64).wrapping_neg(), 512..=516) || registers.rax as i64 == -i64::from(libc::EINTR)
}

/// Whether an interrupt could make the call transfer only a part of its data.
pub fn can_be_cut_short(registers: &user_regs_struct) -> bool {
    match registers.orig_rax as i64 {
        libc::SYS_read | libc::SYS_write | libc::SYS_sendto => registers.rdx > ATOMIC_SIZE,
        libc::SYS_recvfrom => registers.r10 & libc::MSG_WAITALL as u64 != 0,
        libc::SYS_getrandom => registers.rsi > 256,
        libc::SYS_writev | libc::SYS_sendmsg | libc::SYS_sendfile | libc::SYS_splice => true,
        _ => false,
    }
}

/// Has a call that failed with `EINTR` made again, unless a signal handler runs.
pub fn hide_interruption(tracee: Tracee, registers: &user_regs_struct) {
    // `close` has closed the descriptor all the same.
    let may_restart = is_64_bit(registers) && is_in_call(registers) && registers.orig_rax != libc::SYS_close as u64;
    if may_restart && registers.rax as i64 == -i64::from(libc::EINTR) {
        let _ = tracee.set_registers(&user_regs_struct { rax: -ERESTARTNOHAND as u64, ..*registers });
    }
}

/// Makes the call that the thread is entering fail at once, without effect. Returns the registers that make it again.
///
/// It spoils the first argument, and not the call's number, which a seccomp filter might kill for.
pub fn put_off(tracee: Tracee, entry: &user_regs_struct) -> Option<user_regs_struct> {
    tracee.set_registers(&user_regs_struct { rdi: u64::MAX, ..*entry }).ok()?;
    Some(user_regs_struct { rip: entry.rip - INSTRUCTION_SIZE, rax: entry.orig_rax, orig_rax: u64::MAX, ..*entry })
}
