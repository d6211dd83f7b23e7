//! `onnxtrim.h` and `onnxtrim_executor.h`, declaration for declaration.

use std::os::raw::{c_char, c_int, c_void};

macro_rules! opaque {
    ($($name:ident),*) => {$(
        #[repr(C)]
        pub struct $name([u8; 0]);
    )*};
}
opaque!(Buffer, Options, Reply, Report);

pub type Status = c_int;
pub type Out<T> = *mut *mut T;

pub const TEXT: c_int = 0;
pub const JSON: c_int = 1;
pub const TABLE: c_int = 2;
pub const HTML: c_int = 3;

#[repr(C)]
pub struct Model {
    pub path: *const c_char,
    pub bytes: *const c_void,
    pub size: usize,
    pub data_folder: *const c_char,
}

pub const DL_CPU: c_int = 1;

/// `DLTensor`, with the fields of its device and type in line.
#[repr(C)]
pub struct Tensor {
    pub data: *const c_void,
    pub device_type: c_int,
    pub device_id: c_int,
    pub ndim: c_int,
    pub code: u8,
    pub bits: u8,
    pub lanes: u16,
    pub shape: *const i64,
    pub strides: *const i64,
    pub byte_offset: u64,
}

#[repr(C)]
pub struct Executor {
    pub is_available: Option<unsafe extern "C" fn(*mut c_void) -> c_int>,
    pub open: unsafe extern "C" fn(*mut c_void, *const Model, *mut Reply) -> *mut c_void,
    pub run: unsafe extern "C" fn(*mut c_void, *const *const c_char, *const Tensor, usize, *mut Reply),
    pub close: unsafe extern "C" fn(*mut c_void),
}

pub type Progress = unsafe extern "C" fn(*mut c_void, *const c_char);
pub type CheckProgress = unsafe extern "C" fn(*mut c_void, *const c_char, c_int, c_int);
pub type ShouldCancel = unsafe extern "C" fn(*mut c_void) -> c_int;
pub type Rewriter = unsafe extern "C" fn(*mut c_void, *const c_void, usize, *mut Reply);

extern "C" {
    pub fn onnxtrim_version() -> *const c_char;

    pub fn onnxtrim_buffer_data(buffer: *const Buffer) -> *const c_char;
    pub fn onnxtrim_buffer_size(buffer: *const Buffer) -> usize;
    pub fn onnxtrim_buffer_free(buffer: *mut Buffer);

    pub fn onnxtrim_options_new() -> *mut Options;
    pub fn onnxtrim_options_free(options: *mut Options);
    pub fn onnxtrim_options_set(
        options: *mut Options,
        flag: *const c_char,
        values: *const *const c_char,
        value_count: usize,
        error: Out<Buffer>,
    ) -> Status;
    pub fn onnxtrim_options_set_check_runs(options: *mut Options, runs: c_int);
    pub fn onnxtrim_options_add_rule(
        options: *mut Options,
        pattern: *const c_void,
        pattern_size: usize,
        replacement: *const c_void,
        replacement_size: usize,
        error: Out<Buffer>,
    ) -> Status;
    pub fn onnxtrim_options_set_progress(options: *mut Options, progress: Progress, user_data: *mut c_void);
    pub fn onnxtrim_options_set_check_progress(options: *mut Options, progress: CheckProgress, user_data: *mut c_void);
    pub fn onnxtrim_options_set_should_cancel(options: *mut Options, ask: ShouldCancel, user_data: *mut c_void);
    pub fn onnxtrim_options_set_rewriter(options: *mut Options, rewriter: Rewriter, user_data: *mut c_void);
    pub fn onnxtrim_options_set_executor(options: *mut Options, executor: *const Executor, user_data: *mut c_void);

    pub fn onnxtrim_reply_model(reply: *mut Reply, bytes: *const c_void, size: usize);
    pub fn onnxtrim_reply_output(reply: *mut Reply, tensors: *const Tensor, count: usize);
    pub fn onnxtrim_reply_failure(reply: *mut Reply, message: *const c_char);

    pub fn onnxtrim_simplify(
        input: *const Model,
        options: *const Options,
        result: Out<Buffer>,
        report: Out<Report>,
        error: Out<Buffer>,
    ) -> Status;
    pub fn onnxtrim_simplify_to_file(
        input: *const Model,
        output: *const c_char,
        options: *const Options,
        report: Out<Report>,
        error: Out<Buffer>,
    ) -> Status;

    pub fn onnxtrim_report_free(report: *mut Report);
    pub fn onnxtrim_report_verdict(report: *const Report) -> c_int;
    pub fn onnxtrim_report_format(
        report: *const Report,
        format: c_int,
        text: Out<Buffer>,
        error: Out<Buffer>,
    ) -> Status;

    pub fn onnxtrim_info(
        model: *const Model,
        options: *const Options,
        format: c_int,
        text: Out<Buffer>,
        error: Out<Buffer>,
    ) -> Status;
    pub fn onnxtrim_check(
        original: *const Model,
        other: *const Model,
        options: *const Options,
        report: Out<Report>,
        error: Out<Buffer>,
    ) -> Status;
    pub fn onnxtrim_diff(
        before: *const Model,
        after: *const Model,
        options: *const Options,
        format: c_int,
        text: Out<Buffer>,
        error: Out<Buffer>,
    ) -> Status;
    pub fn onnxtrim_table(
        before: *const Model,
        after: *const Model,
        options: *const Options,
        text: Out<Buffer>,
        error: Out<Buffer>,
    ) -> Status;
    pub fn onnxtrim_list_rules(format: c_int, text: Out<Buffer>, error: Out<Buffer>) -> Status;
}

/// As `slice::from_raw_parts`, but the pointer may be null if there are no elements.
pub unsafe fn slice<'a, T>(first: *const T, count: usize) -> &'a [T] {
    if count == 0 {
        &[]
    } else {
        std::slice::from_raw_parts(first, count)
    }
}
