pub(crate) mod failure;

use std::path::PathBuf;

use manymat_device::DeviceError;

use self::failure::{failure_count, matrix_name};
use crate::{DType, Layout};

/// The result of a call. A call that rejects its arguments has written nothing.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The reason why a call rejected its arguments or failed.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The device, its driver or its compiler failed, memory ran out, or an operand is on another device.
    #[error(transparent)]
    Device(#[from] DeviceError),
    /// An operand's matrix size or batch axes do not match those of the other operands.
    #[error("`{operand}` has shape {shape:?}, but {requirement}")]
    #[non_exhaustive]
    Shape {
        /// The parameter's name.
        operand: &'static str,
        /// The operand's shape, or the part of it that is wrong.
        shape: Vec<usize>,
        /// What the call requires of the shape.
        requirement: String,
    },
    /// A shape and strides do not form a valid layout, or a coordinate lies outside its layout.
    #[error("invalid layout: {reason}")]
    #[non_exhaustive]
    Layout {
        /// What is wrong.
        reason: String,
    },
    /// A view would reach outside its buffer.
    #[error("{view} spans elements {first} to {last}, but its buffer has {len} elements")]
    #[non_exhaustive]
    OutOfBounds {
        /// What is out of bounds, such as a view or one matrix of a ragged batch.
        view: String,
        /// The lowest position in the buffer that it would access.
        first: i128,
        /// The highest position in the buffer that it would access.
        last: i128,
        /// The buffer's length.
        len: usize,
    },
    /// The strides of a writable view may map two indices to the same element.
    #[error("a view with layout {layout} cannot be written, because its elements may overlap")]
    #[non_exhaustive]
    Overlap {
        /// The view's shape and strides.
        layout: Box<Layout>,
    },
    /// A range of items, rows, columns or positions is out of bounds.
    #[error("{axis} {start}..{end} are out of range for an axis of length {len}")]
    #[non_exhaustive]
    Range {
        /// `items`, `rows`, `cols`, `indices` or `positions`.
        axis: &'static str,
        /// The range's start.
        start: usize,
        /// The range's exclusive end.
        end: usize,
        /// The length of the axis.
        len: usize,
    },
    /// A slice, buffer or list has the wrong number of elements or matrices.
    #[error("`{operand}` has length {found}, but must have length {expected}")]
    #[non_exhaustive]
    Length {
        /// The parameter's name.
        operand: &'static str,
        /// Its length.
        found: usize,
        /// The required length.
        expected: usize,
    },
    /// An operand's element type, which is known only at run time, is incompatible with another operand's.
    #[error("`{operand}` has type {found}, which is incompatible with {other}")]
    #[non_exhaustive]
    Type {
        /// The parameter's name.
        operand: &'static str,
        /// Its type.
        found: DType,
        /// The type that it must be compatible with.
        other: DType,
    },
    /// The call does not support this element type for this operand.
    #[error("`{operand}` has type {found}, but must be {expected}")]
    #[non_exhaustive]
    TypeNotTaken {
        /// The parameter's name.
        operand: &'static str,
        /// Its type.
        found: DType,
        /// The supported types.
        expected: &'static str,
    },
    /// An axis is out of range for a tensor.
    #[error("axis {axis} is out of range for a tensor of rank {rank}")]
    #[non_exhaustive]
    Axis {
        /// The axis as it was given. A negative axis counts from the end.
        axis: isize,
        /// The tensor's number of axes.
        rank: usize,
    },
    /// A scalar, an option or a list of indices has an invalid value.
    #[error("invalid `{name}`: {reason}")]
    #[non_exhaustive]
    Argument {
        /// The parameter's name.
        name: &'static str,
        /// What is wrong.
        reason: String,
    },
    /// The device does not support an element type.
    #[error("{device} does not support {dtype}")]
    #[non_exhaustive]
    UnsupportedType {
        /// The device.
        device: String,
        /// The type.
        dtype: DType,
    },
    /// A policy requests a subgroup width that the device does not support.
    #[error("the device does not support subgroups of width {requested}, only of {available:?}")]
    #[non_exhaustive]
    SubgroupWidth {
        /// The requested width.
        requested: usize,
        /// The widths that the device supports.
        available: Vec<usize>,
    },
    /// No kernel can run the problem, or the requested path or implementation cannot.
    #[error("no suitable implementation: {reason}")]
    #[non_exhaustive]
    NoImplementation {
        /// What rules the implementations out.
        reason: String,
    },
    /// A plan was run on operands whose types, shapes or strides differ from those it was made for.
    #[error("the operands do not match those that the plan was made for: {difference}")]
    #[non_exhaustive]
    PlanMismatch {
        /// What differs.
        difference: String,
    },
    /// A result or a temporary does not fit in host memory.
    #[error("the host cannot allocate {len} elements of {dtype}")]
    #[non_exhaustive]
    HostMemory {
        /// The number of elements.
        len: usize,
        /// Their type.
        dtype: DType,
    },
    /// A solver failed on at least one matrix. Only [`Status::check`](crate::lapack::Status::check) returns this.
    #[error("{} {reason}{}", matrix_name(index), failure_count(*failures, *count))]
    #[non_exhaustive]
    Matrix {
        /// The position of the first failed matrix, counting from zero in row-major order of the batch axes.
        item: usize,
        /// Its index along each batch axis.
        index: Vec<usize>,
        /// Its status, with the meaning of LAPACK's `info`.
        info: i32,
        /// The number of matrices that failed.
        failures: usize,
        /// The number of matrices in the batch.
        count: usize,
        /// What the status says about the matrix, such as "is singular: pivot 2 is zero or not finite".
        reason: String,
    },
    /// A binding to another language stopped the call, for example on Ctrl-C in Python.
    #[error("the call was interrupted")]
    #[non_exhaustive]
    Interrupted {},
    /// During tuning, an implementation's result differed from the reference result.
    #[error("an implementation computed a wrong result: {difference}")]
    #[non_exhaustive]
    WrongResult {
        /// The first element that differs.
        difference: String,
    },
    /// A tuning file cannot be read or written.
    #[error("cannot use the tuning file {}: {reason}", path.display())]
    #[non_exhaustive]
    TuningFile {
        /// The file.
        path: PathBuf,
        /// What is wrong.
        reason: String,
    },
}

impl From<manymat_cpu::Error> for Error {
    fn from(error: manymat_cpu::Error) -> Self {
        match error {
            manymat_cpu::Error::OutOfMemory { bytes } => {
                Self::HostMemory { len: bytes, dtype: DType::U8 }
            }
            manymat_cpu::Error::Interrupted => Self::Interrupted {},
            manymat_cpu::Error::Device(error) => error.into(),
        }
    }
}

impl Error {
    pub(crate) fn layout(reason: impl Into<String>) -> Self {
        Self::Layout { reason: reason.into() }
    }

    pub(crate) fn argument(name: &'static str, reason: impl Into<String>) -> Self {
        Self::Argument { name, reason: reason.into() }
    }

    /// Rejects integer types.
    pub(crate) fn check_float(operand: &'static str, found: DType) -> Result<()> {
        if found.is_integer() {
            return Err(Self::TypeNotTaken { operand, found, expected: "real or complex" });
        }
        Ok(())
    }

    /// Rejects a type that is not a [`Field`](crate::Field).
    pub(crate) fn check_field(operand: &'static str, found: DType) -> Result<()> {
        if found.is_integer() || found != found.scalar() {
            return Err(Self::TypeNotTaken { operand, found, expected: "f32, f64, c32 or c64" });
        }
        Ok(())
    }

    pub(crate) fn shape(operand: &'static str, shape: &[usize], requirement: String) -> Self {
        Self::Shape { operand, shape: shape.to_vec(), requirement }
    }

    /// Adds to a shape or bounds error the name of the `one` matrix, among many, that caused it.
    pub(crate) fn about(mut self, one: &str) -> Self {
        match &mut self {
            Self::Shape { requirement, .. } => *requirement = format!("{requirement} ({one})"),
            Self::OutOfBounds { view, .. } => *view = one.into(),
            _ => {}
        }
        self
    }

    /// Requires the same numbers of rows and columns as the operand `other` has.
    pub(crate) fn check_matrices(
        operand: &'static str,
        shape: [usize; 2],
        other: &str,
        [rows, cols]: [usize; 2],
    ) -> Result<()> {
        if shape == [rows, cols] {
            return Ok(());
        }
        Err(Self::shape(operand, &shape, format!("must be {rows}×{cols}, like `{other}`")))
    }

    /// Requires an operand's type to equal `other` after both are mapped by `aspect`, such as [`DType::scalar`].
    pub(crate) fn check_type(
        operand: &'static str,
        found: DType,
        other: DType,
        aspect: fn(DType) -> DType,
    ) -> Result<()> {
        if aspect(found) == aspect(other) {
            Ok(())
        } else {
            Err(Self::Type { operand, found, other })
        }
    }

    pub(crate) fn check_length(operand: &'static str, found: usize, expected: usize) -> Result<()> {
        if found == expected { Ok(()) } else { Err(Self::Length { operand, found, expected }) }
    }
}
