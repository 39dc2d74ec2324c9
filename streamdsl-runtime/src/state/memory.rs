//! Hints to the processor and the kernel about memory.

pub(super) const CACHE_LINE: usize = 64;

/// Asks the processor to start loading an address that will be read soon.
#[inline(always)]
#[allow(unsafe_code, reason = "no safe prefetch exists")]
pub(super) fn prefetch<T>(_address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, whatever the address, and SSE is part of x86-64.
    unsafe {
        std::arch::x86_64::_mm_prefetch(_address.cast(), std::arch::x86_64::_MM_HINT_T0);
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch never faults, whatever the address.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) _address.addr(), options(nomem, nostack, preserves_flags));
    }
}

/// Prefetches up to 2 KiB of `count` items, which need not exist.
#[inline(always)]
pub(crate) fn will_read<T>(first: *const T, count: usize) {
    let skipped = first.addr() % CACHE_LINE;
    for offset in (0..(skipped + count * size_of::<T>()).min(2048)).step_by(CACHE_LINE) {
        prefetch(first.cast::<u8>().wrapping_add(offset));
    }
}

/// Prefetches one item, which need not exist, or the start and the end of a large one. Unlike
/// [`will_read`], it has no branch that depends on where in a cache line the item starts.
#[inline(always)]
pub(crate) fn will_read_one<T>(item: *const T) {
    let start = item.cast::<u8>();
    for offset in (0..size_of::<T>().min(3 * CACHE_LINE)).step_by(CACHE_LINE) {
        prefetch(start.wrapping_add(offset));
    }
    if size_of::<T>() > align_of::<T>() {
        prefetch(start.wrapping_add(size_of::<T>() - 1));
    }
}

/// Prefetches for writing up to 8 KiB of `_count` items. A recycled buffer was last read by another core,
/// and without this each store would wait for that core to give up the cache line.
#[inline(always)]
#[cfg_attr(target_arch = "x86_64", expect(unsafe_code, reason = "no safe prefetch exists"))]
pub(crate) fn will_write<T>(_first: *const T, _count: usize) {
    #[cfg(target_arch = "x86_64")]
    for offset in (0..(_count * size_of::<T>()).min(8192)).step_by(CACHE_LINE) {
        let address = _first.addr().wrapping_add(offset);
        // SAFETY: a prefetch never faults, whatever the address, and an x86-64 processor that lacks
        // this one ignores it. The intrinsic would be a plain prefetch in a portable build.
        unsafe {
            std::arch::asm!("prefetchw [{}]", in(reg) address, options(nomem, nostack, preserves_flags))
        };
    }
}

/// Prefetches for writing the memory a little past the end of `list`, which coming pushes will fill.
#[inline(always)]
pub(crate) fn will_append<T>(list: &[T]) {
    const AHEAD: usize = 6 * CACHE_LINE;
    will_write(list.as_ptr_range().end.cast::<u8>().wrapping_add(AHEAD), 1);
}

/// An empty vector, on huge pages if it is large: most of a random lookup's time in a large table
/// goes to translating the address.
#[cfg_attr(target_os = "linux", expect(unsafe_code, reason = "`madvise` has no safe form"))]
pub(crate) fn table<T>(capacity: usize) -> Vec<T> {
    let table = Vec::<T>::with_capacity(capacity);
    #[cfg(target_os = "linux")]
    {
        const HUGE_PAGE: usize = 2 << 20;
        let start = table.as_ptr().cast::<u8>().cast_mut();
        let skipped = start.align_offset(HUGE_PAGE);
        let len = (capacity * size_of::<T>()).saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
        if len > 0 {
            use rustix::mm::{Advice, madvise};
            // SAFETY: the range lies within the allocation, and this advice changes no contents. A
            // kernel without huge pages refuses it, which does no harm.
            let _ = unsafe { madvise(start.add(skipped).cast(), len, Advice::LinuxHugepage) };
        }
    }
    table
}
