use std::fmt;
use std::os::raw::c_int;

use crate::error::text_of;
use crate::{ffi, Result};

/// The outcome of the check.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Verdict {
    /// Every output agreed in every run.
    Passed,
    /// An output differed, or only the original ran.
    Failed,
    /// There is no executor, the original did not run, or its outputs are too unsteady to compare.
    Undecided,
}

/// What a run did. It displays as the command prints it.
pub struct Report(pub(crate) *mut ffi::Report);

// SAFETY: nothing changes a report, and any thread may free it.
unsafe impl Send for Report {}
unsafe impl Sync for Report {}

impl Report {
    /// The check's verdict, if [`Options::check_runs`](crate::Options::check_runs) asked for one.
    pub fn verdict(&self) -> Option<Verdict> {
        // SAFETY: the report is alive.
        match unsafe { ffi::onnxtrim_report_verdict(self.0) } {
            0 => None,
            1 => Some(Verdict::Passed),
            2 => Some(Verdict::Failed),
            _ => Some(Verdict::Undecided),
        }
    }

    /// Operators and metrics, before and after.
    pub fn table(&self) -> Result<String> {
        self.format(ffi::TABLE)
    }

    /// All of it, as `--json` prints it.
    pub fn json(&self) -> Result<String> {
        self.format(ffi::JSON)
    }

    /// One page that needs no other file. It draws the graphs after the flag `--graph-diff`.
    pub fn html(&self) -> Result<String> {
        self.format(ffi::HTML)
    }

    fn format(&self, format: c_int) -> Result<String> {
        // SAFETY: the report is alive.
        text_of(|text, error| unsafe { ffi::onnxtrim_report_format(self.0, format, text, error) })
    }
}

impl fmt::Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.format(ffi::TEXT).map_err(|_| fmt::Error)?)
    }
}

impl fmt::Debug for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Report").field("verdict", &self.verdict()).finish_non_exhaustive()
    }
}

impl Drop for Report {
    fn drop(&mut self) {
        // SAFETY: we are its only owner.
        unsafe { ffi::onnxtrim_report_free(self.0) }
    }
}
