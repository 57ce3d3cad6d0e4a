//! A stopped thread's registers, as the emulator wants them.

use std::arch::x86_64::__cpuid_count;
use std::sync::LazyLock;

use nix::libc::user_regs_struct;

use super::Tracee;
use crate::record::emulator::{Cpu, FS_BASE, Flags, GS_BASE, X87_CONTROL};

/// Enough of an `xsave` area for all of AVX-512.
const AREA_SIZE: usize = 4096;
const MXCSR_OFFSET: usize = 24;
const XMM_OFFSET: usize = 160;
/// `mxcsr` at the start of a process, without its six sticky exception flags.
const DEFAULT_MXCSR: u16 = 0x1f80;
const DIRECTION_FLAG: u64 = 1 << 10;

/// Where the area keeps the upper halves of `ymm`, the masks, the upper halves of `zmm`, and `zmm16` onwards.
/// The makers differ, and `cpuid` is slow in a virtual machine.
static OFFSETS: LazyLock<[Option<usize>; 4]> = LazyLock::new(|| {
    let (avx, avx512) = (is_x86_feature_detected!("avx"), is_x86_feature_detected!("avx512f"));
    let components = [(2, avx), (5, avx512), (6, avx512), (7, avx512)];
    components.map(|(component, exists)| exists.then(|| __cpuid_count(0xd, component).ebx as usize))
});

impl Tracee {
    /// The whole state of a stopped thread, whose general registers have been read already.
    pub fn cpu(self, r: &user_regs_struct) -> nix::Result<Cpu> {
        let mut area = [0; AREA_SIZE];
        self.extended_state(&mut area)?;
        let mxcsr = u16::from_le_bytes([area[MXCSR_OFFSET], area[MXCSR_OFFSET + 1]]);
        let mut cpu = Cpu {
            rip: r.rip,
            flags: Flags::from_rflags(r.eflags),
            downwards: r.eflags & DIRECTION_FLAG != 0,
            default_float_mode: mxcsr & !0x3f == DEFAULT_MXCSR,
            ..Cpu::default()
        };
        let low = [r.rax, r.rcx, r.rdx, r.rbx, r.rsp, r.rbp, r.rsi, r.rdi];
        let high = [r.r8, r.r9, r.r10, r.r11, r.r12, r.r13, r.r14, r.r15];
        for (number, value) in (0..).zip(low).chain((8..).zip(high)).chain([(FS_BASE, r.fs_base), (GS_BASE, r.gs_base)])
        {
            cpu.general[number].value = value;
        }
        cpu.general[X87_CONTROL].value = u16::from_le_bytes([area[0], area[1]]).into();
        let [ymm, masks, zmm, more] = *OFFSETS;
        let part = |offset: Option<usize>| offset.and_then(|offset| area.get(offset..)).unwrap_or_default();
        for (offset, first, bytes) in
            [(Some(XMM_OFFSET), 0, 0..16), (ymm, 0, 16..32), (zmm, 0, 32..64), (more, 16, 0..64)]
        {
            for (number, piece) in (first..first + 16).zip(part(offset).chunks_exact(bytes.len())) {
                cpu.vectors[number].value[bytes.clone()].copy_from_slice(piece);
            }
        }
        for (number, &mask) in (0..8).zip(part(masks).as_chunks().0) {
            cpu.masks[number].value = u64::from_le_bytes(mask);
        }
        Ok(cpu)
    }
}
