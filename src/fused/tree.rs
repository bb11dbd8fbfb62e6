//! Nested collections of arrays, which loops carry and derivatives take and return.

use super::{Array, Value};

/// An [`Array`], a [`Value`], or a tuple, array or `Vec` of such trees, like a pytree in JAX.
///
/// Implement it for a struct of your own to use that as the state of a loop.
pub trait Tree<'b>: Sized {
    /// The same structure with `change` applied to each array, always in the same order.
    fn map_arrays(&self, change: &mut dyn FnMut(Array<'b>) -> Array<'b>) -> Self;
}

pub(super) fn leaves<'b>(tree: &impl Tree<'b>) -> Vec<Array<'b>> {
    let mut all = Vec::new();
    tree.map_arrays(&mut |array| {
        all.push(array);
        array
    });
    all
}

/// `tree` with these arrays in place of its own. After an error there are none, and it keeps its own.
pub(super) fn with_leaves<'b, T: Tree<'b>>(tree: &T, arrays: Option<Vec<Array<'b>>>) -> T {
    let mut arrays = arrays.into_iter().flatten();
    tree.map_arrays(&mut |own| arrays.next().unwrap_or(own))
}

impl<'b> Tree<'b> for Array<'b> {
    fn map_arrays(&self, change: &mut dyn FnMut(Self) -> Self) -> Self {
        change(*self)
    }
}

impl<'b> Tree<'b> for Value<'b> {
    fn map_arrays(&self, change: &mut dyn FnMut(Array<'b>) -> Array<'b>) -> Self {
        change(self.array()).matrix()
    }
}

impl<'b, T: Tree<'b>> Tree<'b> for Vec<T> {
    fn map_arrays(&self, change: &mut dyn FnMut(Array<'b>) -> Array<'b>) -> Self {
        self.iter().map(|tree| tree.map_arrays(change)).collect()
    }
}

impl<'b, T: Tree<'b>, const N: usize> Tree<'b> for [T; N] {
    fn map_arrays(&self, change: &mut dyn FnMut(Array<'b>) -> Array<'b>) -> Self {
        self.each_ref().map(|tree| tree.map_arrays(change))
    }
}

impl<'b> Tree<'b> for () {
    fn map_arrays(&self, _: &mut dyn FnMut(Array<'b>) -> Array<'b>) {}
}

macro_rules! tuples {
    ($(($($Type:ident $field:tt),*))*) => {$(
        impl<'b, $($Type: Tree<'b>),*> Tree<'b> for ($($Type),*) {
            fn map_arrays(&self, change: &mut dyn FnMut(Array<'b>) -> Array<'b>) -> Self {
                ($(self.$field.map_arrays(change)),*)
            }
        }
    )*};
}

tuples! {
    (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) (A 0, B 1, C 2, D 3, E 4) (A 0, B 1, C 2, D 3, E 4, F 5)
}
