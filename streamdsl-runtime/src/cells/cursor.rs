//! Appends a few bytes at a time to a `Vec<u8>`, faster than the vector's own methods do.
//!
//! To the compiler, a store of bytes might change the vector's own length and capacity, so it loads them
//! again for each append. A cursor keeps its position in registers for a whole row. Where the length
//! varies, it copies a fixed number of bytes and keeps only some, which needs no call to `memcpy`.
#![expect(unsafe_code, reason = "it saves a quarter of the time for a row of integers")]

/// The write position at the end of a vector. The vector gets its new length when the cursor is dropped.
///
/// `next` and `limit` point into the vector's allocation, with `limit` at its end, and all bytes
/// before `next` are initialized. Only [`with_vec`](Self::with_vec) lets the allocation change.
pub(crate) struct Cursor<'v> {
    vec: &'v mut Vec<u8>,
    next: *mut u8,
    limit: *mut u8,
}

impl<'v> Cursor<'v> {
    #[inline(always)]
    pub(crate) fn new(vec: &'v mut Vec<u8>) -> Self {
        let (next, limit) = spare_range(vec);
        Self { vec, next, limit }
    }

    /// The length of the vector, with all that has been appended.
    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.next.addr() - self.vec.as_ptr().addr()
    }

    /// Appends the first `len` bytes of `padded`.
    #[inline(always)]
    pub(crate) fn put<const N: usize>(&mut self, padded: [u8; N], len: usize) {
        self.reserve(N);
        // SAFETY: there is room now.
        unsafe { self.write(padded, len) }
    }

    /// Appends the first `len` bytes of `padded`, which is in memory. Unlike `put`, this reads the bytes
    /// only once there is room, and so copies them only once.
    #[inline(always)]
    pub(crate) fn copy<const N: usize>(&mut self, padded: &[u8; N], len: usize) {
        self.reserve(N);
        // SAFETY: there is room now.
        unsafe { self.write(*padded, len) }
    }

    #[inline(always)]
    fn reserve(&mut self, bytes: usize) {
        if self.limit.addr() - self.next.addr() < bytes {
            self.with_vec(|vec| grow(vec, bytes));
        }
    }

    /// # Safety
    /// The allocation must have `N` bytes from `next` on.
    #[inline(always)]
    unsafe fn write<const N: usize>(&mut self, padded: [u8; N], len: usize) {
        assert!(len <= N);
        // SAFETY: the caller's promise, and `len` is no more than `N`.
        unsafe {
            self.next.cast::<[u8; N]>().write(padded);
            self.next = self.next.add(len);
        }
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, byte: u8) {
        self.put([byte], 1);
    }

    #[inline(always)]
    pub(crate) fn replace_last(&mut self, byte: u8) {
        assert!(self.len() > 0);
        // SAFETY: the byte before `next` is in the allocation.
        unsafe { self.next.sub(1).write(byte) }
    }

    /// Runs `work` on the vector itself. A function that is not inlined should take the vector, since
    /// passing it the cursor would keep the cursor in memory for the whole row.
    #[inline(always)]
    pub(crate) fn with_vec<R>(&mut self, work: impl FnOnce(&mut Vec<u8>) -> R) -> R {
        self.set_len();
        let lent = Lent(self);
        work(lent.0.vec)
    }

    #[inline(always)]
    fn set_len(&mut self) {
        // SAFETY: `next` is within the capacity, and the bytes before it are initialized.
        unsafe { self.vec.set_len(self.len()) }
    }
}

/// Points the cursor at its vector again after `with_vec`, even if `work` panics.
struct Lent<'c, 'v>(&'c mut Cursor<'v>);

impl Drop for Lent<'_, '_> {
    #[inline(always)]
    fn drop(&mut self) {
        (self.0.next, self.0.limit) = spare_range(self.0.vec);
    }
}

impl Drop for Cursor<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.set_len();
    }
}

#[inline(always)]
fn spare_range(vec: &mut Vec<u8>) -> (*mut u8, *mut u8) {
    let start = vec.as_mut_ptr();
    // SAFETY: the length and the capacity are both within the allocation.
    unsafe { (start.add(vec.len()), start.add(vec.capacity())) }
}

#[cold]
#[inline(never)]
fn grow(vec: &mut Vec<u8>, more: usize) {
    vec.reserve(more);
}
