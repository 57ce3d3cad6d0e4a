//! Buffers in huge pages. The emulator mostly waits for memory, and in a virtual machine a TLB miss is dear.

use nix::libc;

use super::PAGE_SIZE;

/// An empty vector with room for `capacity` items, which takes memory only as it fills.
pub(super) fn with_capacity<T>(capacity: usize) -> Vec<T> {
    let mut items = Vec::<T>::with_capacity(capacity);
    let start = items.as_mut_ptr().cast::<u8>().map_addr(|address| address / PAGE_SIZE * PAGE_SIZE);
    // SAFETY: the advice changes no contents.
    unsafe { libc::madvise(start.cast(), capacity * size_of::<T>(), libc::MADV_HUGEPAGE) };
    items
}

pub(super) fn filled<T: Clone>(item: T, count: usize) -> Vec<T> {
    let mut items = with_capacity(count);
    items.resize(count, item);
    items
}
