use std::fmt;

use itertools::Itertools;

/// An integer or a nested tuple of integers: the shape, the strides or a coordinate of a [`Layout`](crate::Layout).
///
/// Integers, tuples, arrays, slices and vectors convert into it, as in `(4, (2, 4))`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Nested(pub(super) Node);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Node {
    Leaf(i128),
    Modes(Vec<Nested>),
}

macro_rules! from_integers {
    ($($T:ty),*) => {$(
        impl From<$T> for Nested {
            fn from(value: $T) -> Self {
                Self(Node::Leaf(value as i128))
            }
        }
    )*};
}
from_integers!(i32, i64, isize, u32, u64, usize);

macro_rules! from_tuples {
    ($(($($T:ident $index:tt),*))*) => {$(
        impl<$($T: Into<Nested>),*> From<($($T,)*)> for Nested {
            fn from(modes: ($($T,)*)) -> Self {
                Self(Node::Modes(vec![$(modes.$index.into()),*]))
            }
        }
    )*};
}
from_tuples!((A 0) (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) (A 0, B 1, C 2, D 3, E 4));
from_tuples!((A 0, B 1, C 2, D 3, E 4, F 5));

impl<T: Into<Nested>> From<Vec<T>> for Nested {
    fn from(modes: Vec<T>) -> Self {
        Self(Node::Modes(modes.into_iter().map(T::into).collect()))
    }
}

impl<T: Into<Nested>, const N: usize> From<[T; N]> for Nested {
    fn from(modes: [T; N]) -> Self {
        Vec::from(modes).into()
    }
}

impl<T: Into<Nested> + Clone> From<&[T]> for Nested {
    fn from(modes: &[T]) -> Self {
        modes.to_vec().into()
    }
}

impl fmt::Display for Nested {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Node::Leaf(value) => value.fmt(f),
            Node::Modes(modes) => write!(f, "({})", modes.iter().join(",")),
        }
    }
}
