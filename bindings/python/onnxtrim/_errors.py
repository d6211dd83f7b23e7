"""The exceptions: one for each ErrorKind of the core, and CheckError."""


class Error(RuntimeError):
    """The base of everything that onnxtrim raises about a model, an option or a file."""


class InvalidModelError(Error, ValueError):
    """The input is not a usable ONNX model."""


class InvalidOptionError(Error, ValueError):
    """An option makes no sense, or none for this model."""


class FileError(Error, OSError):
    """A file cannot be read or written."""


class CheckError(Error):
    """The check that was asked for could not be made."""


class InternalError(Error):
    """A fault of onnxtrim's own. Nothing was written."""
