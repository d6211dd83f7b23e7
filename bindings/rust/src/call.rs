//! Options in their C form, and the functions through which the library calls back.

use std::any::Any;
use std::cell::RefCell;
use std::ffi::{CStr, CString};
use std::os::raw::{c_char, c_int, c_void};
use std::panic::{catch_unwind, resume_unwind, AssertUnwindSafe};
use std::ptr::null_mut;

use crate::error::{c_string, checked};
use crate::{ffi, CallbackError, Error, Model, Options, Result, Session, Tensor};

/// One call into the library. Each callback's user data points to it.
struct Call<'a> {
    options: &'a Options<'a>,
    handle: *mut ffi::Options,
    /// It may not unwind through the library, so it waits here while the run is cancelled.
    panic: RefCell<Option<Box<dyn Any + Send>>>,
}

/// Calls with the C form of the options, which lasts as long as that call.
pub(crate) fn with_options<T>(options: &Options<'_>, body: impl FnOnce(*const ffi::Options) -> Result<T>) -> Result<T> {
    // SAFETY: it takes no arguments, and the drop frees its result.
    let call = Call { options, handle: unsafe { ffi::onnxtrim_options_new() }, panic: RefCell::new(None) };
    if call.handle.is_null() {
        return Err(Error::out_of_memory());
    }
    call.set_values()?;
    call.set_callbacks();
    let result = body(call.handle);
    match call.panic.take() {
        Some(panic) => resume_unwind(panic),
        None => result,
    }
}

impl Call<'_> {
    fn set_values(&self) -> Result<()> {
        for (flag, values) in &self.options.flags {
            let flag = c_string(flag)?;
            let values = values.iter().map(c_string).collect::<Result<Vec<_>>>()?;
            let values: Vec<_> = values.iter().map(|value| value.as_ptr()).collect();
            // SAFETY: the strings are shadowed, not dropped, and the library copies them.
            checked(|error| unsafe {
                ffi::onnxtrim_options_set(self.handle, flag.as_ptr(), values.as_ptr(), values.len(), error)
            })?;
        }
        for (from, to) in &self.options.rules {
            let (pattern, replacement) = (from.as_ptr().cast(), to.as_ptr().cast());
            // SAFETY: each pointer comes with its length.
            checked(|error| unsafe {
                ffi::onnxtrim_options_add_rule(self.handle, pattern, from.len(), replacement, to.len(), error)
            })?;
        }
        // SAFETY: the handle is alive.
        unsafe { ffi::onnxtrim_options_set_check_runs(self.handle, self.options.check_runs.into()) };
        Ok(())
    }

    fn set_callbacks(&self) {
        let user_data = self as *const Self as *mut c_void;
        // SAFETY: `self` stays where it is until it frees the handle, and callbacks only read through the pointer.
        unsafe {
            ffi::onnxtrim_options_set_progress(self.handle, progress, user_data);
            ffi::onnxtrim_options_set_check_progress(self.handle, check_progress, user_data);
            ffi::onnxtrim_options_set_should_cancel(self.handle, should_cancel, user_data);
            // Merely having a rewriter makes the library serialize the model.
            if self.options.rewriter.is_some() {
                ffi::onnxtrim_options_set_rewriter(self.handle, rewrite, user_data);
            }
            if self.options.executor.is_some() {
                let executor = ffi::Executor { is_available: None, open, run, close };
                ffi::onnxtrim_options_set_executor(self.handle, &executor, user_data);
            }
        }
    }

    /// Runs the user's code, unless some has panicked. Gives nothing in that case, and when this panics.
    fn shield<T>(&self, code: impl FnOnce() -> T) -> Option<T> {
        if self.panic.borrow().is_some() {
            return None;
        }
        catch_unwind(AssertUnwindSafe(code)).map_err(|panic| self.panic.replace(Some(panic))).ok()
    }

    /// As `shield`, and tells the library of an error or a panic. The reply must be that of a running callback.
    unsafe fn answer<T>(
        &self,
        reply: *mut ffi::Reply,
        code: impl FnOnce() -> std::result::Result<T, CallbackError>,
    ) -> Option<T> {
        let message = match self.shield(|| code().map_err(|error| error.to_string())) {
            Some(Ok(value)) => return Some(value),
            Some(Err(message)) => message.replace('\0', "\\0"),
            None => "a callback panicked".to_owned(),
        };
        let message = CString::new(message).unwrap_or_default();
        ffi::onnxtrim_reply_failure(reply, message.as_ptr());
        None
    }
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        // SAFETY: we are its only owner.
        unsafe { ffi::onnxtrim_options_free(self.handle) }
    }
}

unsafe extern "C" fn progress(call: *mut c_void, stage: *const c_char) {
    let call = &*call.cast::<Call>();
    if let Some(progress) = &call.options.progress {
        call.shield(|| progress(&CStr::from_ptr(stage).to_string_lossy()));
    }
}

unsafe extern "C" fn check_progress(call: *mut c_void, step: *const c_char, done: c_int, total: c_int) {
    let call = &*call.cast::<Call>();
    if let Some(progress) = &call.options.check_progress {
        call.shield(|| progress(&CStr::from_ptr(step).to_string_lossy(), done.unsigned_abs(), total.unsigned_abs()));
    }
}

unsafe extern "C" fn should_cancel(call: *mut c_void) -> c_int {
    let call = &*call.cast::<Call>();
    call.shield(|| call.options.should_cancel.as_ref().map_or(false, |ask| ask())).unwrap_or(true).into()
}

unsafe extern "C" fn rewrite(call: *mut c_void, model: *const c_void, size: usize, reply: *mut ffi::Reply) {
    let call = &*call.cast::<Call>();
    if let Some(rewriter) = &call.options.rewriter {
        if let Some(Some(model)) = call.answer(reply, || rewriter(ffi::slice(model.cast(), size))) {
            ffi::onnxtrim_reply_model(reply, model.as_ptr().cast(), model.len());
        }
    }
}

struct OpenSession<'a> {
    call: &'a Call<'a>,
    session: Box<dyn Session + 'a>,
}

unsafe extern "C" fn open(call: *mut c_void, model: *const ffi::Model, reply: *mut ffi::Reply) -> *mut c_void {
    let call = &*call.cast::<Call>();
    let executor = call.options.executor.as_ref();
    let session = executor.and_then(|executor| call.answer(reply, || executor.open(Model::lent(&*model))));
    session.map_or(null_mut(), |session| Box::into_raw(Box::new(OpenSession { call, session })).cast())
}

unsafe extern "C" fn run(
    session: *mut c_void,
    names: *const *const c_char,
    tensors: *const ffi::Tensor,
    count: usize,
    reply: *mut ffi::Reply,
) {
    let OpenSession { call, session } = &mut *session.cast::<OpenSession>();
    call.answer(reply, || {
        let names = ffi::slice(names, count).iter().map(|&name| CStr::from_ptr(name).to_string_lossy().into_owned());
        let inputs: Vec<_> = names.zip(ffi::slice(tensors, count).iter().map(|tensor| Tensor::lent(tensor))).collect();
        for output in &session.run(&inputs)? {
            let lent = output.iter().map(Tensor::lend).collect::<std::result::Result<Vec<_>, _>>()?;
            ffi::onnxtrim_reply_output(reply, lent.as_ptr(), lent.len());
        }
        Ok(())
    });
}

unsafe extern "C" fn close(session: *mut c_void) {
    let OpenSession { call, session } = *Box::from_raw(session.cast::<OpenSession>());
    // Not shield(), which would drop it unguarded after a panic.
    if let Err(panic) = catch_unwind(AssertUnwindSafe(|| drop(session))) {
        call.panic.borrow_mut().get_or_insert(panic);
    }
}
