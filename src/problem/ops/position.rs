//! Operators that depend on where tokens are in their sequence.

use super::rules::{FLOAT, INDEX, Output, REAL, Rules, replaced};
use super::{Id, Place, Scalar, ScalarId, Stage};
use crate::{Error, Result};

/// Positions stay below this, so that no sum of them overflows.
const MAX_POSITION: i128 = 1 << 61;

/// Which two elements of a head [`rope`](crate::ops::rope) rotates as a pair.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Pairing {
    /// i and i + D/2, as in Llama and GPT-NeoX.
    Halves,
    /// 2i and 2i + 1, as in GPT-J.
    Adjacent,
}

/// The position of token s is `start + given + s`, or `start + given` if `is_per_token`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Positions {
    pub(crate) start: ScalarId,
    pub(crate) given: Option<Id>,
    pub(crate) is_per_token: bool,
}

impl Positions {
    pub(crate) fn set(&mut self, given: Id, is_per_token: bool) {
        (self.given, self.is_per_token) = (Some(given), is_per_token);
    }

    /// The given positions, broadcast to all axes of `x` but the last.
    pub(crate) fn broadcast(&self, stage: &Stage, x: Id) -> Result<Option<Place>> {
        let Some(given) = self.given else { return Ok(None) };
        let shape = stage[x].shape();
        let mut place = stage[given];
        if !self.is_per_token {
            stage.shape_with(x, &["H", "S", "D"])?;
            place = stage.broadcast(given, &shape[..shape.len() - 3])?;
            place = place.unsqueezed(place.rank())?.unsqueezed(place.rank())?;
        }
        place.broadcast(given.name, &shape[..shape.len() - 1]).map(Some)
    }

    /// Rejects positions that reach `limit`. Those in device memory are checked by the kernel instead.
    fn check(&self, stage: &Stage, scalars: &[Scalar], x: Id, limit: Option<usize>) -> Result<()> {
        self.given.map(|id| stage.typed(id, INDEX)).transpose()?;
        self.broadcast(stage, x)?;
        let (start, tokens) = (scalars[self.start.0].integer(), stage[x].back(2).len);
        let limit =
            limit.filter(|_| self.given.is_none()).map_or(MAX_POSITION, |limit| limit as i128);
        if start + tokens as i128 > limit {
            let (start, len) = (start as usize, limit as usize);
            let end = start.saturating_add(tokens);
            return Err(Error::Range { axis: "positions", start, end, len });
        }
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Angles {
    /// Pair i is rotated by position·θ^(−2i/D).
    Theta(ScalarId),
    /// Cosines and sines, as [position, pair].
    Tables([Id; 2]),
}

/// The kind of [`rope`](crate::ops::rope) and [`rope_with_tables`](crate::ops::rope_with_tables).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Rope {
    pub(crate) x: Id,
    pub(crate) pairing: Pairing,
    pub(crate) angles: Angles,
    pub(crate) positions: Positions,
    pub(crate) is_inverse: bool,
}

impl Rope {
    /// The factor of every angle.
    pub(crate) fn direction(&self) -> f64 {
        if self.is_inverse { -1.0 } else { 1.0 }
    }
}

impl Rules for Rope {
    fn check(&self, stage: &Stage, scalars: &[Scalar]) -> Result<Vec<Output>> {
        let (dtype, shape) = (stage.typed(self.x, FLOAT)?, stage.shape_with(self.x, &["S", "D"])?);
        let size = shape[shape.len() - 1];
        if size % 2 == 1 {
            return stage.unfit(self.x, "its last axis must have even length, to hold whole pairs");
        }
        let limit = match self.angles {
            Angles::Theta(theta) if (1.0..f64::INFINITY).contains(&scalars[theta.0].real()) => None,
            Angles::Theta(_) => {
                return Err(Error::argument("theta", "it must be finite and at least one"));
            }
            Angles::Tables(tables) => {
                let rows = stage.shape_with(tables[0], &["positions", "D/2"])?[0];
                for id in tables {
                    stage.typed(id, FLOAT)?;
                    stage.check_shape(id, &[rows, size / 2])?;
                }
                Some(rows)
            }
        };
        self.positions.check(stage, scalars, self.x, limit)?;
        let mut out = Output::float("out", &shape, dtype);
        out.is_updated = limit.is_some() && self.positions.given.is_some();
        Ok(vec![out, Output::flag()])
    }
}

/// The kind of [`kv_append`](crate::ops::kv_append).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct KvAppend {
    pub(crate) new: [Id; 2],
    /// `is_per_token` is always false.
    pub(crate) positions: Positions,
}

impl Rules for KvAppend {
    fn check(&self, stage: &Stage, scalars: &[Scalar]) -> Result<Vec<Output>> {
        let ([k, v], start) = (self.new, scalars[self.positions.start.0].integer() as usize);
        let keys = stage.shape_with(k, &["H", "S", "D"])?;
        let (values, along) = (stage.shape_with(v, &["H", "S", "D"])?, keys.len() - 2);
        stage.check_shape(v, &replaced(&keys, along + 1, &values[values.len() - 1..]))?;
        let given = stage.outputs.first().filter(|cache| cache.rank() == keys.len());
        let capacity = given.map_or(start.saturating_add(keys[along]), |cache| cache.back(2).len);
        self.positions.check(stage, scalars, k, Some(capacity))?;
        let cache = |name, id, shape: &[usize]| {
            let dtype = stage.typed(id, REAL)?;
            let of_type = if dtype.is_integer() { Output::exact } else { Output::float };
            Ok::<_, Error>(of_type(name, &replaced(shape, along, &[capacity]), dtype).updated())
        };
        Ok(vec![cache("key_cache", k, &keys)?, cache("value_cache", v, &values)?, Output::flag()])
    }
}
