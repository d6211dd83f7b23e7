use std::ffi::{CString, OsStr};
use std::fmt;
use std::os::unix::ffi::OsStrExt;

use crate::{ffi, Buffer};

/// The result of a call into the library.
pub type Result<T> = std::result::Result<T, Error>;

/// What a rewriter or an executor fails with.
pub type CallbackError = Box<dyn std::error::Error + Send + Sync>;

/// The cause of an [`Error`].
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The input is not a usable ONNX model.
    InvalidModel,
    /// An option makes no sense, or none for this model.
    InvalidOption,
    /// A file cannot be read or written.
    Io,
    /// [`Options::cancel_when`](crate::Options::cancel_when) said so.
    Cancelled,
    /// The rewriter returned an error.
    CallbackFailed,
    /// Memory ran out.
    OutOfMemory,
    /// A fault of onnxtrim's own.
    Internal,
}

/// Why a call failed. It displays as one line.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    pub(crate) fn out_of_memory() -> Self {
        Self::new(ErrorKind::OutOfMemory, "out of memory")
    }

    /// Its cause.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// Makes a call whose last argument takes the message.
pub(crate) fn checked(call: impl FnOnce(ffi::Out<ffi::Buffer>) -> ffi::Status) -> Result<()> {
    let mut message = Buffer::null();
    let kind = match call(&mut message.0) {
        0 => return Ok(()),
        1 => ErrorKind::InvalidModel,
        2 => ErrorKind::InvalidOption,
        3 => ErrorKind::Io,
        4 => ErrorKind::Cancelled,
        5 => ErrorKind::CallbackFailed,
        6 => return Err(Error::out_of_memory()),
        _ => ErrorKind::Internal,
    };
    Err(Error::new(kind, message.text()))
}

/// Makes a call whose last two arguments take a text and the message.
pub(crate) fn text_of(
    call: impl FnOnce(ffi::Out<ffi::Buffer>, ffi::Out<ffi::Buffer>) -> ffi::Status,
) -> Result<String> {
    let mut text = Buffer::null();
    checked(|error| call(&mut text.0, error))?;
    Ok(text.text())
}

pub(crate) fn c_string(text: impl AsRef<OsStr>) -> Result<CString> {
    let text = text.as_ref();
    CString::new(text.as_bytes())
        .map_err(|_| Error::new(ErrorKind::InvalidOption, format!("{text:?} holds a zero byte")))
}
