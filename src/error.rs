use std::path::PathBuf;

use manymat_device::DeviceError;

use crate::{DType, Layout};

/// The result of a call. A call that fails its checks has written nothing.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call was refused, or failed.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The device, its driver or its compiler failed, memory ran out, or an operand is elsewhere.
    #[error(transparent)]
    Device(#[from] DeviceError),
    /// An operand's matrices or batch axes do not fit the other operands'.
    #[error("`{operand}` has shape {shape:?}, but {requirement}")]
    #[non_exhaustive]
    Shape {
        /// The parameter's name.
        operand: &'static str,
        /// Its shape, or the part of it that is at fault.
        shape: Vec<usize>,
        /// What the call needs of it.
        requirement: String,
    },
    /// A shape, strides or coordinate cannot describe a layout or an element of one.
    #[error("bad layout: {reason}")]
    #[non_exhaustive]
    Layout {
        /// What is wrong.
        reason: String,
    },
    /// A view would reach outside its buffer.
    #[error("{view} reaches elements {first} to {last} of a buffer that has {len}")]
    #[non_exhaustive]
    OutOfBounds {
        /// Words for what is at fault, such as one matrix of a ragged batch.
        view: String,
        /// The lowest element that it reaches.
        first: i128,
        /// The highest.
        last: i128,
        /// The buffer's length.
        len: usize,
    },
    /// A writable view would reach an element by two indices.
    #[error("a writable view of layout {layout} may overlap itself")]
    #[non_exhaustive]
    Overlap {
        /// Its shape and strides.
        layout: Box<Layout>,
    },
    /// A range of items, rows, columns or positions is not within a view.
    #[error("{axis} {start}..{end} are not within 0..{len}")]
    #[non_exhaustive]
    Range {
        /// `items`, `rows`, `cols`, `indices` or `positions`.
        axis: &'static str,
        /// The range's start.
        start: usize,
        /// Its end.
        end: usize,
        /// The axis' length.
        len: usize,
    },
    /// Host data has another number of elements or matrices than the view.
    #[error("`{operand}` has length {found}, but {expected} is needed")]
    #[non_exhaustive]
    Length {
        /// The parameter's name.
        operand: &'static str,
        /// Its length.
        found: usize,
        /// The length that would fit.
        expected: usize,
    },
    /// An operand's type, known only at run time, does not go with the others'.
    #[error("`{operand}` is {found}, which does not go with {other}")]
    #[non_exhaustive]
    Type {
        /// The parameter's name.
        operand: &'static str,
        /// Its type.
        found: DType,
        /// The type that it has to go with.
        other: DType,
    },
    /// An operand is of a type that the call does not take in that place.
    #[error("`{operand}` is {found}, but must be {expected}")]
    #[non_exhaustive]
    TypeNotTaken {
        /// The parameter's name.
        operand: &'static str,
        /// Its type.
        found: DType,
        /// The types that would do.
        expected: &'static str,
    },
    /// An axis is not one of a tensor's.
    #[error("there is no axis {axis} in a tensor of rank {rank}")]
    #[non_exhaustive]
    Axis {
        /// The axis as given. Negative ones count from the last.
        axis: isize,
        /// The tensor's number of axes.
        rank: usize,
    },
    /// A scalar, an option or a list of indices has a value that the call cannot take.
    #[error("bad `{name}`: {reason}")]
    #[non_exhaustive]
    Argument {
        /// The parameter's name.
        name: &'static str,
        /// What is wrong.
        reason: String,
    },
    /// The device has no arithmetic for a type.
    #[error("{device} has no {dtype}")]
    #[non_exhaustive]
    UnsupportedType {
        /// The device.
        device: String,
        /// The type.
        dtype: DType,
    },
    /// A policy asks for a subgroup width that the device lacks.
    #[error("the device has no subgroups of {requested}; its widths are {available:?}")]
    #[non_exhaustive]
    SubgroupWidth {
        /// The policy's width.
        requested: usize,
        /// The device's widths.
        available: Vec<usize>,
    },
    /// The path or implementation that was asked for cannot run the problem.
    #[error("no implementation: {reason}")]
    #[non_exhaustive]
    NoImplementation {
        /// Why not.
        reason: String,
    },
    /// A plan was given views that it was not made for.
    #[error("the plan was made for other views: {difference}")]
    #[non_exhaustive]
    PlanMismatch {
        /// What differs.
        difference: String,
    },
    /// The host has no memory for a result or a temporary.
    #[error("the host cannot allocate {len} elements of {dtype}")]
    #[non_exhaustive]
    HostMemory {
        /// The number of elements.
        len: usize,
        /// Their type.
        dtype: DType,
    },
    /// A matrix could not be factored. Only [`Status::check`](crate::lapack::Status::check) gives this.
    #[error("matrix {item} failed, as the first of {failures}: {reason}")]
    #[non_exhaustive]
    Matrix {
        /// The first that failed, counting from zero with the last batch axis fastest.
        item: usize,
        /// Its status, with the meaning of LAPACK's `info`.
        info: i32,
        /// How many failed.
        failures: usize,
        /// What the status means.
        reason: String,
    },
    /// A binding to another language stopped the call, for example on Ctrl-C in Python.
    #[error("the call was interrupted")]
    #[non_exhaustive]
    Interrupted {},
    /// While it was being tuned, an implementation gave another result than the reference.
    #[error("wrong result: {difference}")]
    #[non_exhaustive]
    WrongResult {
        /// The first element that differs.
        difference: String,
    },
    /// A tuning file cannot be used, or saved to.
    #[error("the tuning file {}: {reason}", path.display())]
    #[non_exhaustive]
    TuningFile {
        /// The file.
        path: PathBuf,
        /// What is wrong.
        reason: String,
    },
}

impl Error {
    pub(crate) fn layout(reason: impl Into<String>) -> Self {
        Self::Layout { reason: reason.into() }
    }

    pub(crate) fn argument(name: &'static str, reason: impl Into<String>) -> Self {
        Self::Argument { name, reason: reason.into() }
    }

    /// Refuses an integer type.
    pub(crate) fn check_float(operand: &'static str, found: DType) -> Result<()> {
        if found.is_integer() {
            return Err(Self::TypeNotTaken { operand, found, expected: "real or complex" });
        }
        Ok(())
    }

    /// Refuses what is no [`Field`](crate::Field).
    pub(crate) fn check_field(operand: &'static str, found: DType) -> Result<()> {
        if found.is_integer() || found != found.scalar() {
            return Err(Self::TypeNotTaken { operand, found, expected: "f32, f64, c32 or c64" });
        }
        Ok(())
    }

    pub(crate) fn shape(operand: &'static str, shape: &[usize], requirement: String) -> Self {
        Self::Shape { operand, shape: shape.to_vec(), requirement }
    }

    /// For a wrong shape or place, says which `one` of many is at fault.
    pub(crate) fn about(mut self, one: &str) -> Self {
        match &mut self {
            Self::Shape { requirement, .. } => *requirement = format!("{requirement} ({one})"),
            Self::OutOfBounds { view, .. } => *view = one.into(),
            _ => {}
        }
        self
    }

    /// Refuses matrices of other rows and columns than those of the operand `other`.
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

    /// Refuses an operand whose type differs from `other` in `aspect`, such as [`DType::scalar`].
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
