use std::borrow::Cow;
use std::os::raw::c_int;
use std::ptr::null;

use crate::{ffi, CallbackError, Model};

/// A runtime, which folds the operators that onnxtrim has no kernel for and runs the check.
///
/// An error of its own does not end the run: the node stays unfolded, or the check says why it did not pass.
pub trait Executor: Send + Sync {
    /// Loads a model, with the runtime's own optimisations off. One to fold comes as bytes, one to check as a file.
    fn open(&self, model: Model<'_>) -> Result<Box<dyn Session + '_>, CallbackError>;
}

/// A model that an [`Executor`] has loaded.
pub trait Session {
    /// Returns each output in the model's order: one tensor, or the elements of a sequence or optional.
    /// A sequence comes in as one entry for each element, all under its name.
    fn run(&mut self, inputs: &[(String, Tensor<'_>)]) -> Result<Vec<Vec<Tensor<'static>>>, CallbackError>;
}

/// The type of a tensor's elements, as DLPack gives it.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct ElementType {
    /// A `DLDataTypeCode`.
    pub code: u8,
    /// The size of one element.
    pub bits: u8,
}

macro_rules! element_types {
    ($($name:ident = $code:literal, $bits:literal;)*) => {
        #[allow(missing_docs)]
        impl ElementType {
            $(pub const $name: Self = Self { code: $code, bits: $bits };)*
        }
    };
}
element_types! {
    I8 = 0, 8; I16 = 0, 16; I32 = 0, 32; I64 = 0, 64;
    U8 = 1, 8; U16 = 1, 16; U32 = 1, 32; U64 = 1, 64;
    F16 = 2, 16; F32 = 2, 32; F64 = 2, 64;
    BF16 = 4, 16; COMPLEX64 = 5, 64; COMPLEX128 = 5, 128; BOOL = 6, 8;
}

/// A dense array on its way to or from an [`Executor`].
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Tensor<'a> {
    /// The type of its elements.
    pub element_type: ElementType,
    /// Its shape.
    pub dims: Vec<i64>,
    /// Its elements, in row-major order.
    pub bytes: Cow<'a, [u8]>,
}

fn byte_size(element_type: ElementType, dims: &[i64]) -> Option<usize> {
    let width = usize::from(element_type.bits / 8);
    dims.iter().try_fold(width, |size, &dim| size.checked_mul(dim.try_into().ok()?))
}

impl<'a> Tensor<'a> {
    /// The tensor must be one that the library lends: compact, and of a size that fits.
    pub(crate) unsafe fn lent(tensor: &'a ffi::Tensor) -> Self {
        let element_type = ElementType { code: tensor.code, bits: tensor.bits };
        let dims = ffi::slice(tensor.shape, tensor.ndim as usize).to_vec();
        let bytes = ffi::slice(tensor.data.cast::<u8>(), byte_size(element_type, &dims).unwrap_or(0));
        Self { element_type, dims, bytes: bytes.into() }
    }

    /// The library reads as many bytes as the dims say, so they are counted here.
    pub(crate) fn lend(&self) -> Result<ffi::Tensor, CallbackError> {
        if byte_size(self.element_type, &self.dims) != Some(self.bytes.len()) {
            return Err(format!("{} bytes do not fit a tensor of dims {:?}", self.bytes.len(), self.dims).into());
        }
        Ok(ffi::Tensor {
            data: self.bytes.as_ptr().cast(),
            device_type: ffi::DL_CPU,
            device_id: 0,
            ndim: c_int::try_from(self.dims.len())?,
            code: self.element_type.code,
            bits: self.element_type.bits,
            lanes: 1,
            shape: self.dims.as_ptr(),
            strides: null(),
            byte_offset: 0,
        })
    }
}
