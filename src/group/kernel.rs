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
pub struct Arg<'a>(Given<'a>);

enum Given<'a> {
    View { view: Box<View<'a, Any>>, is_written: bool },
    Buffer(RawArg<'a>),
    Scalar(ArrayVec<u8, 16>),
}

impl<'a> Arg<'a> {
    /// For `MM_VIEW(name)`, which the kernel only reads. It has a matrix for each item, or one for all.
    pub fn view<T>(view: impl Into<View<'a, T>>) -> Self {
        Self(Given::View { view: view.into().erase().into(), is_written: false })
    }

    /// For `MM_VIEW(name)`, which the kernel may write. It has a matrix for each item.
    pub fn view_mut<T>(view: impl Into<ViewMut<'a, T>>) -> Self {
        Self(Given::View { view: View::from(view.into()).erase().into(), is_written: true })
    }

    /// For a parameter such as `MM_GLOBAL const int* name`.
    pub fn buffer<T>(buffer: &'a Buffer<T>) -> Self {
        Self(Given::Buffer(RawArg::Read(buffer.memory())))
    }

    /// For a parameter such as `MM_GLOBAL int* name`.
    pub fn buffer_mut<T>(buffer: &'a mut Buffer<T>) -> Self {
        Self(Given::Buffer(RawArg::Write(buffer.memory())))
    }

    /// For a parameter of the same type. `mm_index` is `i64`.
    pub fn scalar<T: Element>(value: T) -> Self {
        Self(Given::Scalar(bytes_of(&value).iter().copied().collect()))
    }
}

impl Kernel {
    /// Enqueues it for `count` items. `args` are its parameters before `MM_LAUNCH`: up to 18, of which a view
    /// counts as two. A view is of the routines' type or of `i32`, and its matrices are evenly spaced.
    ///
    /// # Safety
    /// `args` must match the kernel's parameters. The kernel must stay inside them, so each view must be as
    /// large as the routines that it is passed to, and must write only those that were given as mutable.
    #[allow(unsafe_code)]
    pub unsafe fn launch(&self, queue: &Queue, count: usize, args: &[Arg<'_>]) -> Result<()> {
        let groups = self.module.groups(count)?;
        queue.device().raw.check_owns("the kernel", &self.module.device.info().id)?;
        let geometry = |arg: &Arg<'_>| match &arg.0 {
            Given::View { view, is_written } => self.geometry(queue, count, view, *is_written),
            _ => Ok([0; 7]),
        };
        let geometries = args.iter().map(geometry).collect::<Result<Vec<_>>>()?;

        let mut raw = Vec::with_capacity(RawArg::MAX_COUNT);
        for (Arg(given), geometry) in args.iter().zip(&geometries) {
            match given {
                Given::Scalar(bytes) => raw.push(RawArg::Value(bytes)),
                Given::Buffer(buffer) => raw.push(*buffer),
                Given::View { view, is_written } => {
                    let access = if *is_written { RawArg::Write } else { RawArg::Read };
                    raw.extend([access(view.memory()), RawArg::Value(bytes_of(geometry))]);
                }
            }
        }
        let most = RawArg::MAX_COUNT - 2;
        if raw.len() > most {
            let reason = format!("they count as {}, and {most} is the most", raw.len());
            return Err(Error::argument("args", reason));
        }
        let count = count as i64;
        raw.push(RawArg::Value(bytes_of(&count)));
        launch(queue, &self.compiled, groups, &raw)
    }

    /// `Geometry` of `user/interface.h`.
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
