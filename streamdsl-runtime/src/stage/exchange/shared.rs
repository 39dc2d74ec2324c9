//! A buffer that all parts of a piece read, and that its sender reuses once all those parts are cleared.

use std::sync::Arc;

/// A receiver's read-only handle to a shared buffer. The default is empty, and allocates nothing.
pub(crate) struct SharedBuffer<T>(Option<Arc<T>>);

impl<T> Default for SharedBuffer<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T> Clone for SharedBuffer<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> From<T> for SharedBuffer<T> {
    fn from(buffer: T) -> Self {
        Self(Some(Arc::new(buffer)))
    }
}

impl<T> SharedBuffer<Vec<T>> {
    #[inline(always)]
    pub(crate) fn as_slice(&self) -> &[T] {
        self.0.as_deref().map_or(&[], Vec::as_slice)
    }
}

impl SharedBuffer<String> {
    #[inline(always)]
    pub(crate) fn as_str(&self) -> &str {
        self.0.as_deref().map_or("", String::as_str)
    }
}

/// The sender's pool of shared buffers. It grows only to the number of pieces that are under way at once.
#[derive(Default)]
pub(crate) struct Sharer<T>(Vec<Arc<T>>);

impl<T: Default> Sharer<T> {
    /// Shares what is in `buffer`, and leaves an old buffer in its place for the caller to clear.
    pub(crate) fn share(&mut self, buffer: &mut T) -> SharedBuffer<T> {
        let free = self.0.iter_mut().position(|old| Arc::get_mut(old).is_some());
        let at = free.unwrap_or_else(|| {
            self.0.push(Arc::default());
            self.0.len() - 1
        });
        std::mem::swap(Arc::get_mut(&mut self.0[at]).expect("it is free"), buffer);
        SharedBuffer(Some(Arc::clone(&self.0[at])))
    }
}
