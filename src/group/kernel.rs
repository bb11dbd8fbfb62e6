use std::fmt;

use arrayvec::ArrayVec;
use bytemuck::bytes_of;
use manymat_device::Arg as RawArg;

use super::Module;
use crate::plan::launch;
use crate::{Any, Buffer, DType, Element, Error, Queue, Result, View, ViewMut};

/// A user's kernel, compiled for one device by [`Module::compile`].
#[derive(Clone)]
pub struct Kernel {
    pub(super) compiled: manymat_device::Kernel,
    pub(super) module: Module,
}

/// One argument of a [`Kernel`].
pub struct Arg<'a>(Value<'a>);

enum Value<'a> {
    View { view: Box<View<'a, Any>>, is_written: bool },
    Buffer(RawArg<'a>),
    Scalar(ArrayVec<u8, 16>),
}

impl<'a> Arg<'a> {
    /// An `MM_VIEW(name)` parameter that the kernel only reads. The view has one matrix per item, or a single matrix
    /// that all items share.
    pub fn view<T>(view: impl Into<View<'a, T>>) -> Self {
        Self(Value::View { view: view.into().erase().into(), is_written: false })
    }

    /// An `MM_VIEW(name)` parameter that the kernel may write. The view has one matrix per item.
    pub fn view_mut<T>(view: impl Into<ViewMut<'a, T>>) -> Self {
        Self(Value::View { view: View::from(view.into()).erase().into(), is_written: true })
    }

    /// A read-only pointer parameter, such as `MM_GLOBAL const int* name`.
    pub fn buffer<T>(buffer: &'a Buffer<T>) -> Self {
        Self(Value::Buffer(RawArg::Read(buffer.memory())))
    }

    /// A writable pointer parameter, such as `MM_GLOBAL int* name`.
    pub fn buffer_mut<T>(buffer: &'a mut Buffer<T>) -> Self {
        Self(Value::Buffer(RawArg::Write(buffer.memory())))
    }

    /// A scalar parameter of the same type. Pass an `i64` for an `mm_index`.
    pub fn scalar<T: Element>(value: T) -> Self {
        Self(Value::Scalar(bytes_of(&value).iter().copied().collect()))
    }
}

impl Kernel {
    /// Enqueues the kernel for `count` items. `args` are its parameters before `MM_LAUNCH`. There can be up to 18,
    /// and a view counts as two. A view must have the routines' element type or `i32`, and its matrices must be
    /// evenly spaced.
    ///
    /// # Safety
    /// `args` must match the kernel's parameters. The kernel must not access memory outside them, so each view must
    /// be at least as large as the routines that it is passed to expect. It must write only to the arguments that
    /// were given as mutable.
    #[allow(unsafe_code)]
    pub unsafe fn launch(&self, queue: &Queue, count: usize, args: &[Arg<'_>]) -> Result<()> {
        let groups = self.module.groups(count)?;
        queue.device().raw.check_owns("the kernel", &self.module.device.info().id)?;
        let geometry = |arg: &Arg<'_>| match &arg.0 {
            Value::View { view, is_written } => self.geometry(queue, count, view, *is_written),
            _ => Ok([0; 7]),
        };
        let geometries = args.iter().map(geometry).collect::<Result<Vec<_>>>()?;

        let mut raw = Vec::with_capacity(RawArg::MAX_COUNT);
        for (Arg(value), geometry) in args.iter().zip(&geometries) {
            match value {
                Value::Scalar(bytes) => raw.push(RawArg::Value(bytes)),
                Value::Buffer(buffer) => raw.push(*buffer),
                Value::View { view, is_written } => {
                    let access = if *is_written { RawArg::Write } else { RawArg::Read };
                    raw.extend([access(view.memory()), RawArg::Value(bytes_of(geometry))]);
                }
            }
        }
        let limit = RawArg::MAX_COUNT - 2;
        if raw.len() > limit {
            let reason = format!(
                "a kernel takes at most {limit} arguments, counting each view as two, but got {}",
                raw.len()
            );
            return Err(Error::argument("args", reason));
        }
        let count = count as i64;
        raw.push(RawArg::Value(bytes_of(&count)));
        launch(queue, &self.compiled, groups, &raw)
    }

    /// Checks a view, and packs it as the `Geometry` of `kernels/user/interface.h`.
    fn geometry(
        &self,
        queue: &Queue,
        count: usize,
        view: &View<'_, Any>,
        is_written: bool,
    ) -> Result<[i64; 7]> {
        queue.check_operand("view", view)?;
        if view.dtype() != DType::I32 {
            Error::check_type("view", view.dtype(), self.module.dtype, std::convert::identity)?;
        }
        let item_stride = view.item_stride("view", count, !is_written)?;
        let ([rows, cols], size) = (view.matrix_axes(), view.dtype().size() as i64);
        Ok([
            (view.offset() as i64).wrapping_mul(size),
            (item_stride as i64).wrapping_mul(size),
            rows.len as i64,
            cols.len as i64,
            rows.stride() as i64,
            cols.stride() as i64,
            view.is_conjugated().into(),
        ])
    }
}

impl fmt::Debug for Arg<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Arg").finish_non_exhaustive()
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kernel").field("module", &self.module).finish_non_exhaustive()
    }
}
