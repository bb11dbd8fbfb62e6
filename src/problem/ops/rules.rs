//! Shape and type checking that all operators share.

use super::{Id, Place, Scalar, Stage};
use crate::view::{Shape, broadcast_shapes};
use crate::{DType, Error, Result};

pub(crate) trait Rules {
    /// Checks the operands, and infers the shapes and types of the outputs. `stage.outputs` is empty if they have
    /// not been allocated yet.
    fn check(&self, stage: &Stage, scalars: &[Scalar]) -> Result<Vec<Output>>;

    /// Rewrites a checked stage in the normal form that the planner and the reference expect.
    fn normalize(&self, _stage: &mut Stage) -> Result<()> {
        Ok(())
    }
}

/// A set of types, with its name for errors.
#[derive(Clone, Copy)]
pub(crate) struct Types(fn(DType) -> bool, &'static str);

pub(super) const REAL: Types = Types(|dtype| !dtype.is_complex(), "a real float or an integer");
pub(super) const FLOAT: Types = Types(is_float, "f16, bf16, f32 or f64");
pub(super) const FLOAT_OR_BYTE: Types =
    Types(|dtype| is_float(dtype) || dtype.size() == 1, "a real float, i8 or u8");
pub(super) const FLOAT_OR_MASK: Types =
    Types(|dtype| is_float(dtype) || dtype == DType::U8, "a real float or u8");
pub(super) const FLOAT_OR_I8: Types =
    Types(|dtype| is_float(dtype) || dtype == DType::I8, "a real float or i8");
pub(super) const BYTE: Types = Types(|dtype| dtype.size() == 1, "i8 or u8");
pub(super) const MASK: Types = Types(|dtype| dtype == DType::U8, "u8");
pub(super) const INDEX: Types =
    Types(|dtype| matches!(dtype, DType::I32 | DType::I64), "i32 or i64");

fn is_float(dtype: DType) -> bool {
    !dtype.is_complex() && !dtype.is_integer()
}

impl Types {
    pub(super) fn check(self, operand: &'static str, found: DType) -> Result<()> {
        if self.0(found) {
            Ok(())
        } else {
            Err(Error::TypeNotTaken { operand, found, expected: self.1 })
        }
    }
}

/// One result of an operator.
#[derive(Clone)]
pub(crate) struct Output {
    pub(crate) name: &'static str,
    pub(crate) shape: Shape,
    /// Its type, unless the caller asks for another.
    pub(crate) dtype: DType,
    /// The other types that it may have.
    pub(super) others: Option<Types>,
    pub(crate) is_optional: bool,
    /// Whether the operator may leave some elements unwritten, so that a newly allocated output must be zeroed.
    pub(crate) is_updated: bool,
}

impl Output {
    /// An output that must have type `dtype`.
    pub(super) fn exact(name: &'static str, shape: &[usize], dtype: DType) -> Self {
        let shape = shape.iter().copied().collect();
        Self { name, shape, dtype, others: None, is_optional: false, is_updated: false }
    }

    /// An output of any float type. The default is `like`, or f32 if `like` is an integer type.
    pub(super) fn float(name: &'static str, shape: &[usize], like: DType) -> Self {
        Self::exact(name, shape, if like.is_integer() { DType::F32 } else { like }).or(FLOAT)
    }

    /// The error flag, which the device sets to one if an index or position is out of range.
    pub(super) fn flag() -> Self {
        Self::exact("flag", &[], DType::I32).optional().updated()
    }

    pub(super) fn or(self, others: Types) -> Self {
        Self { others: Some(others), ..self }
    }

    pub(super) fn optional(self) -> Self {
        Self { is_optional: true, ..self }
    }

    pub(super) fn updated(self) -> Self {
        Self { is_updated: true, ..self }
    }

    pub(crate) fn check_type(&self, found: DType) -> Result<()> {
        match self.others {
            _ if found == self.dtype => Ok(()),
            Some(others) => others.check(self.name, found),
            None => Err(Error::Type { operand: self.name, found, other: self.dtype }),
        }
    }

    pub(crate) fn check(&self, given: &Place) -> Result<()> {
        self.check_type(given.dtype)?;
        check_shape(self.name, given, &self.shape)
    }
}

fn check_shape(name: &'static str, place: &Place, shape: &[usize]) -> Result<()> {
    if place.shape() == *shape {
        return Ok(());
    }
    Err(Error::shape(name, &place.shape(), format!("must have shape {shape:?}")))
}

impl Stage {
    /// The operand's type, if it is one of `types`.
    pub(super) fn typed(&self, id: Id, types: Types) -> Result<DType> {
        types.check(id.name, self[id].dtype).map(|()| self[id].dtype)
    }

    pub(super) fn check_same_type(&self, id: Id, other: Id) -> Result<()> {
        Error::check_type(id.name, self[id].dtype, self[other].dtype, std::convert::identity)
    }

    /// The error for an operand whose shape does not meet `requirement`.
    pub(super) fn unfit<T>(&self, id: Id, requirement: impl Into<String>) -> Result<T> {
        Err(Error::shape(id.name, &self[id].shape(), requirement.into()))
    }

    pub(super) fn check_shape(&self, id: Id, shape: &[usize]) -> Result<()> {
        check_shape(id.name, &self[id], shape)
    }

    /// The operand's shape, if it has at least the axes that `axes` names.
    pub(super) fn shape_with(&self, id: Id, axes: &[&str]) -> Result<Shape> {
        let shape = self[id].shape();
        if shape.len() < axes.len() {
            return self.unfit(id, format!("must end in the axes [{}]", axes.join(", ")));
        }
        Ok(shape)
    }

    /// Checks that an optional operand has one of `types` and broadcasts to `shape`.
    pub(super) fn check_broadcasts(
        &self,
        id: Option<Id>,
        types: Types,
        shape: &[usize],
    ) -> Result<()> {
        id.map_or(Ok(()), |id| self.typed(id, types).and(self.broadcast(id, shape)).map(drop))
    }

    /// The operand, broadcast to `shape`.
    pub(crate) fn broadcast(&self, id: Id, shape: &[usize]) -> Result<Place> {
        self[id].broadcast(id.name, shape)
    }

    /// The shape that all of the operands broadcast to.
    pub(super) fn common_shape(&self, ids: &[Id]) -> Result<Shape> {
        ids.iter().try_fold(Shape::new(), |shape, &id| {
            let own = self[id].shape();
            let unfit = || Error::shape(id.name, &own, format!("must broadcast with {shape:?}"));
            broadcast_shapes(&shape, &own).ok_or_else(unfit)
        })
    }
}

/// `shape` with the length of `axis` replaced by `lens`.
pub(super) fn replaced(shape: &[usize], axis: usize, lens: &[usize]) -> Shape {
    [&shape[..axis], lens, &shape[axis + 1..]].into_iter().flatten().copied().collect()
}
