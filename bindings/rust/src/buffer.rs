use std::fmt;
use std::ops::Deref;

use crate::ffi;

/// Bytes that the library owns, so that a large model is not copied. It derefs to `[u8]`.
pub struct Buffer(pub(crate) *mut ffi::Buffer);

// SAFETY: nothing changes a buffer, and any thread may free it.
unsafe impl Send for Buffer {}
unsafe impl Sync for Buffer {}

impl Buffer {
    /// An empty one, for a call to fill.
    pub(crate) fn null() -> Self {
        Self(std::ptr::null_mut())
    }

    pub(crate) fn text(&self) -> String {
        String::from_utf8_lossy(self).into_owned()
    }
}

impl Deref for Buffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: both functions take null, and the bytes last until the drop.
        unsafe { ffi::slice(ffi::onnxtrim_buffer_data(self.0).cast(), ffi::onnxtrim_buffer_size(self.0)) }
    }
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Buffer({} bytes)", self.len())
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: we are its only owner.
        unsafe { ffi::onnxtrim_buffer_free(self.0) }
    }
}
