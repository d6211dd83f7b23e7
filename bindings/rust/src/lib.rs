//! Simplifies ONNX models: folds constants, fuses weights and rebuilds shape arithmetic.
//!
//! The crate links with `libonnxtrim.so`. If the linker would not find that, set `ONNXTRIM_LIB_DIR` to its folder.
//!
//! ```
//! use onnxtrim::Options;
//!
//! let small = onnxtrim::simplify("tests/model.onnxtxt", &Options::new())?;
//! assert!(small.report.json()?.contains("drop_identity"));
//!
//! // Bytes are a model too.
//! let again = onnxtrim::simplify(&small.model, &Options::new())?;
//! assert_eq!(*again.model, *small.model);
//! # Ok::<(), onnxtrim::Error>(())
//! ```

#![warn(missing_docs, missing_debug_implementations)]

mod buffer;
mod call;
mod error;
mod executor;
mod ffi;
mod model;
mod options;
mod report;

use std::ffi::CStr;
use std::os::raw::c_int;
use std::path::Path;
use std::ptr::null_mut;

pub use buffer::Buffer;
use call::with_options;
use error::{c_string, checked, text_of};
pub use error::{CallbackError, Error, ErrorKind, Result};
pub use executor::{ElementType, Executor, Session, Tensor};
pub use model::Model;
pub use options::Options;
pub use report::{Report, Verdict};

/// What [`simplify`] gives.
#[derive(Debug)]
pub struct Simplified {
    /// A serialized `ModelProto` that holds all its weights.
    pub model: Buffer,
    /// What the run did.
    pub report: Report,
}

/// Simplifies a model into at most 2 GiB of memory. A check that does not pass is no error: see [`Report::verdict`].
///
/// ```
/// let error = onnxtrim::simplify(&b"PK\x03\x04"[..], &Default::default()).unwrap_err();
/// assert_eq!(error.kind(), onnxtrim::ErrorKind::InvalidModel);
/// assert!(error.to_string().contains("zip archive"));
/// ```
pub fn simplify<'a>(input: impl Into<Model<'a>>, options: &Options<'_>) -> Result<Simplified> {
    let (mut model, mut report) = (Buffer::null(), Report(null_mut()));
    with_model(input.into(), options, |input, options| {
        // SAFETY: here and below, every pointer lasts as long as the call.
        checked(|error| unsafe { ffi::onnxtrim_simplify(input, options, &mut model.0, &mut report.0, error) })
    })?;
    Ok(Simplified { model, report })
}

/// Simplifies a model of any size into a file, without loading the weights that stay as they are.
/// The file may be the input, and appears whole or not at all.
///
/// ```no_run
/// let report = onnxtrim::simplify_to_file("model.onnx", "small.onnx", &onnxtrim::Options::new().annotate())?;
/// print!("{report}");
/// # Ok::<(), onnxtrim::Error>(())
/// ```
pub fn simplify_to_file<'a>(
    input: impl Into<Model<'a>>,
    output: impl AsRef<Path>,
    options: &Options<'_>,
) -> Result<Report> {
    let (output, mut report) = (c_string(output.as_ref())?, Report(null_mut()));
    with_model(input.into(), options, |input, options| {
        checked(|error| unsafe {
            ffi::onnxtrim_simplify_to_file(input, output.as_ptr(), options, &mut report.0, error)
        })
    })?;
    Ok(report)
}

/// Runs two models with the options' [`Executor`], 3 times unless they say otherwise, and compares them.
/// The report has a verdict, a text and JSON.
///
/// ```
/// let report = onnxtrim::check("tests/model.onnxtxt", "tests/model.onnxtxt", &Default::default())?;
/// assert_eq!(report.verdict(), Some(onnxtrim::Verdict::Undecided)); // There is no executor.
/// # Ok::<(), onnxtrim::Error>(())
/// ```
pub fn check<'a>(original: impl Into<Model<'a>>, other: impl Into<Model<'a>>, options: &Options<'_>) -> Result<Report> {
    let mut report = Report(null_mut());
    with_model(original.into(), options, |original, options| {
        let run =
            |other: &_| checked(|error| unsafe { ffi::onnxtrim_check(original, other, options, &mut report.0, error) });
        other.into().lend(run)
    })?;
    Ok(report)
}

/// The form of a text.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Format {
    /// As the command prints it.
    Text = ffi::TEXT as isize,
    /// JSON, with nothing left out.
    Json = ffi::JSON as isize,
    /// One page that draws the graph. Only [`info`] takes it.
    Html = ffi::HTML as isize,
}

/// A model's inputs, outputs, operators and costs. Of the options, those that fix dims apply.
///
/// ```
/// let info = onnxtrim::info("tests/model.onnxtxt", &Default::default(), onnxtrim::Format::Json)?;
/// assert!(info.contains(r#""type": "float[batch, 2]""#));
/// # Ok::<(), onnxtrim::Error>(())
/// ```
pub fn info<'a>(model: impl Into<Model<'a>>, options: &Options<'_>, format: Format) -> Result<String> {
    with_model(model.into(), options, |model, options| {
        text_of(|text, error| unsafe { ffi::onnxtrim_info(model, options, format as c_int, text, error) })
    })
}

/// The nodes and values in which two models differ.
///
/// ```
/// let options = onnxtrim::Options::new();
/// let small = onnxtrim::simplify("tests/model.onnxtxt", &options)?;
/// let diff = onnxtrim::diff("tests/model.onnxtxt", &small.model, &options, onnxtrim::Format::Text)?;
/// assert!(diff.contains("- Identity"));
/// # Ok::<(), onnxtrim::Error>(())
/// ```
pub fn diff<'a>(
    before: impl Into<Model<'a>>,
    after: impl Into<Model<'a>>,
    options: &Options<'_>,
    format: Format,
) -> Result<String> {
    with_model(before.into(), options, |before, options| {
        after.into().lend(|after| {
            text_of(|text, error| unsafe { ffi::onnxtrim_diff(before, after, options, format as c_int, text, error) })
        })
    })
}

/// The table of a [`Report`], for any two models.
pub fn table<'a>(before: impl Into<Model<'a>>, after: impl Into<Model<'a>>, options: &Options<'_>) -> Result<String> {
    with_model(before.into(), options, |before, options| {
        after
            .into()
            .lend(|after| text_of(|text, error| unsafe { ffi::onnxtrim_table(before, after, options, text, error) }))
    })
}

/// Every rewrite rule, with its tier.
///
/// ```
/// assert!(onnxtrim::list_rules(onnxtrim::Format::Text)?.contains("drop_identity"));
/// # Ok::<(), onnxtrim::Error>(())
/// ```
pub fn list_rules(format: Format) -> Result<String> {
    text_of(|text, error| unsafe { ffi::onnxtrim_list_rules(format as c_int, text, error) })
}

/// The version of the library.
pub fn version() -> &'static str {
    // SAFETY: the string is static.
    unsafe { CStr::from_ptr(ffi::onnxtrim_version()) }.to_str().unwrap_or_default()
}

fn with_model<T>(
    model: Model<'_>,
    options: &Options<'_>,
    call: impl FnOnce(&ffi::Model, *const ffi::Options) -> Result<T>,
) -> Result<T> {
    model.lend(|model| with_options(options, |options| call(model, options)))
}
