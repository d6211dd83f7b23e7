use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::Path;

use crate::{CallbackError, Executor};

type Progress<'a> = dyn Fn(&str) + Send + Sync + 'a;
type CheckProgress<'a> = dyn Fn(&str, u32, u32) + Send + Sync + 'a;
type ShouldCancel<'a> = dyn Fn() -> bool + Send + Sync + 'a;
type Rewriter<'a> = dyn Fn(&[u8]) -> Result<Option<Vec<u8>>, CallbackError> + Send + Sync + 'a;

/// How to simplify. [`flag`](Self::flag) takes any flag of the command, and the common ones have a method.
/// The call that gets the options reports what is wrong with them.
///
/// Callbacks run in the thread that made the call. If one panics, the run is cancelled and the panic goes on from there.
///
/// ```
/// use onnxtrim::{Format, Options};
///
/// let options = Options::new().aggressive().set_dim("batch", 4).flag("--value-info", ["none"]);
/// let small = onnxtrim::simplify("tests/model.onnxtxt", &options)?;
/// assert!(onnxtrim::info(&small.model, &Options::new(), Format::Text)?.contains("float[4, 2]"));
/// # Ok::<(), onnxtrim::Error>(())
/// ```
#[derive(Default)]
#[must_use]
pub struct Options<'a> {
    pub(crate) flags: Vec<(String, Vec<OsString>)>,
    pub(crate) check_runs: u16,
    pub(crate) rules: Vec<(Vec<u8>, Vec<u8>)>,
    pub(crate) progress: Option<Box<Progress<'a>>>,
    pub(crate) check_progress: Option<Box<CheckProgress<'a>>>,
    pub(crate) should_cancel: Option<Box<ShouldCancel<'a>>>,
    pub(crate) rewriter: Option<Box<Rewriter<'a>>>,
    pub(crate) executor: Option<Box<dyn Executor + 'a>>,
}

macro_rules! switches {
    ($($(#[$doc:meta])* $method:ident = $flag:literal;)*) => {$(
        $(#[$doc])*
        pub fn $method(self) -> Self {
            self.switch($flag)
        }
    )*};
}

impl<'a> Options<'a> {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a flag of `onnxtrim INPUT OUTPUT` with its values.
    pub fn flag(mut self, flag: &str, values: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.flags.push((flag.to_owned(), values.into_iter().map(|value| value.as_ref().to_owned()).collect()));
        self
    }

    /// Adds a flag that has no values.
    pub fn switch(self, flag: &str) -> Self {
        self.flag(flag, None::<&str>)
    }

    switches! {
        /// Adds rules that give fewer nodes, in forms that some converters lack.
        aggressive = "--aggressive";
        /// Allows only rewrites that do not change rounding.
        exact = "--exact";
        /// Brings in no LayerNormalization, Gelu and the like.
        no_fused_ops = "--no-fused-ops";
        /// Skips all rules. Folding still runs.
        skip_all_rules = "--skip-optimization";
        /// Folds nothing, and leaves shape arithmetic as it is.
        skip_constant_folding = "--skip-constant-folding";
        /// Takes the image with its channels last.
        image_nhwc = "--image-nhwc";
        /// Takes the image as uint8.
        image_uint8 = "--image-uint8";
        /// Takes the image with red and blue swapped.
        image_bgr = "--image-bgr";
        /// Makes inputs and outputs of int64 int32.
        int32_io = "--int32-io";
        /// Inlines the model's own functions.
        inline_functions = "--inline-functions";
        /// Puts the weights in `<output>.data`.
        save_as_external_data = "--save-as-external-data";
        /// Stores the metrics in the result's metadata.
        annotate = "--annotate";
        /// Has the report say what blocked the rewrites that did not happen.
        explain = "--explain";
        /// Has the report list the nodes and values that changed.
        graph_diff = "--graph-diff";
    }

    /// Skips a rule, by its own name or by onnxsim's.
    pub fn skip_rule(self, name: &str) -> Self {
        self.flag("--skip-optimization", [name])
    }

    /// Applies a rule that is off by default.
    pub fn enable_rule(self, name: &str) -> Self {
        self.flag("--enable-optimization", [name])
    }

    /// Pins an input's dims. An entry of 0 or less leaves that dim alone.
    pub fn input_shape(self, input: &str, dims: &[i64]) -> Self {
        let dims: Vec<String> = dims.iter().map(i64::to_string).collect();
        self.flag("--overwrite-input-shape", [format!("{input}:{}", dims.join(","))])
    }

    /// Pins a named dim in all inputs.
    pub fn set_dim(self, name: &str, size: u64) -> Self {
        self.flag("--set-dim", [format!("{name}={size}")])
    }

    /// Lets a fixed height, width or length have any size, under this name.
    pub fn dynamic_dim(self, input: &str, axis: i64, name: &str) -> Self {
        self.flag("--dynamic-dim", [format!("{input}:{axis}={name}")])
    }

    /// Has the model subtract one number from the image, or one from each channel.
    pub fn image_mean(self, mean: &[f64]) -> Self {
        self.flag("--image-mean", mean.iter().map(f64::to_string))
    }

    /// Has the model then divide the image by one number, or each channel by its own.
    pub fn image_scale(self, scale: &[f64]) -> Self {
        self.flag("--image-scale", scale.iter().map(f64::to_string))
    }

    /// Drops an output, and what only it needs.
    pub fn unused_output(self, name: &str) -> Self {
        self.flag("--unused-output", [name])
    }

    /// Sets the largest tensor that a fold may add.
    pub fn tensor_size_threshold(self, bytes: u64) -> Self {
        self.flag("--no-large-tensor", [format!("{bytes}B")])
    }

    /// Writes a Chrome trace there, and ends the report's text with where the time went.
    pub fn profile(self, trace: impl AsRef<Path>) -> Self {
        self.flag("--profile", [trace.as_ref()])
    }

    /// Compares the result with the original in this many runs of the [`executor`](Self::executor).
    pub fn check_runs(mut self, runs: u16) -> Self {
        self.check_runs = runs;
        self
    }

    /// Adds a rewrite rule: two serialized `FunctionProto`s. Earlier rules are tried first.
    pub fn function_rule(mut self, pattern: impl Into<Vec<u8>>, replacement: impl Into<Vec<u8>>) -> Self {
        self.rules.push((pattern.into(), replacement.into()));
        self
    }

    /// Is told "Reading", "Rewriting", "Checking" and "Writing" as each begins.
    pub fn on_progress(mut self, progress: impl Fn(&str) + Send + Sync + 'a) -> Self {
        self.progress = Some(Box::new(progress));
        self
    }

    /// Is told each step of the check, how many of its runs or pieces are done, and their total, or 0 if not known.
    pub fn on_check_progress(mut self, progress: impl Fn(&str, u32, u32) + Send + Sync + 'a) -> Self {
        self.check_progress = Some(Box::new(progress));
        self
    }

    /// Is asked often. When it returns true, the call ends and leaves files as they were.
    ///
    /// ```
    /// use onnxtrim::{ErrorKind, Options};
    /// use std::sync::atomic::{AtomicBool, Ordering};
    ///
    /// let stop = AtomicBool::new(true);
    /// let options = Options::new().cancel_when(|| stop.load(Ordering::Relaxed));
    /// assert_eq!(onnxtrim::simplify("tests/model.onnxtxt", &options).unwrap_err().kind(), ErrorKind::Cancelled);
    /// ```
    pub fn cancel_when(mut self, should_cancel: impl Fn() -> bool + Send + Sync + 'a) -> Self {
        self.should_cancel = Some(Box::new(should_cancel));
        self
    }

    /// Gets the serialized model each time the built-in rewrites have settled, and returns a new one or `None`.
    ///
    /// ```
    /// let options = onnxtrim::Options::new().rewriter(|_model| Err("not today".into()));
    /// assert_eq!(onnxtrim::simplify("tests/model.onnxtxt", &options).unwrap_err().to_string(), "not today");
    /// ```
    pub fn rewriter(
        mut self,
        rewriter: impl Fn(&[u8]) -> Result<Option<Vec<u8>>, CallbackError> + Send + Sync + 'a,
    ) -> Self {
        self.rewriter = Some(Box::new(rewriter));
        self
    }

    /// Lends the run a runtime.
    pub fn executor(mut self, executor: impl Executor + 'a) -> Self {
        self.executor = Some(Box::new(executor));
        self
    }
}

impl fmt::Debug for Options<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("Options");
        fields.field("flags", &self.flags).field("check_runs", &self.check_runs).finish_non_exhaustive()
    }
}
