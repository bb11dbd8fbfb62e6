//! The views and scalars that a program runs on, and how they are checked against its graph.

use std::collections::BTreeMap;
use std::convert::identity;
use std::marker::PhantomData;
use std::sync::Arc;

use manymat_device::Buffer;

use crate::lapack::Status;
use crate::plan::fused::{Form, Problem};
use crate::problem::call::{self, Call};
use crate::problem::fused::{Graph, Operand, Role};
use crate::problem::ops::Scalar;
use crate::view::Shape;
use crate::{Any, Error, Float, Numeric, Result, View, ViewMut, c64};

/// The views and scalars for a run, bound to the names that the program declared. They can be used for many runs.
///
/// A view may have any strides, but its matrices must be evenly spaced. Outputs and states need a matrix for each item.
#[derive(Debug)]
#[must_use]
pub struct Operands<'a, T> {
    views: Vec<Named<'a>>,
    scalars: Vec<(&'a str, c64)>,
    element: PhantomData<fn(T)>,
}

#[derive(Debug)]
struct Named<'a> {
    name: &'a str,
    view: View<'a, Any>,
    is_written: bool,
}

impl<T: Numeric> Default for Operands<'_, T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<'a, T: Numeric> Operands<'a, T> {
    /// An empty set of operands.
    pub fn new() -> Self {
        Self { views: Vec::new(), scalars: Vec::new(), element: PhantomData }
    }

    /// Adds an input, which has a matrix for each item or a single one for all. Shared matrices are also added this way.
    pub fn input(mut self, name: &'a str, view: impl Into<View<'a, T>>) -> Self {
        self.views.push(Named { name, view: view.into().erase(), is_written: false });
        self
    }

    /// Adds an output or a state.
    pub fn output(mut self, name: &'a str, view: impl Into<ViewMut<'a, T>>) -> Self {
        self.views.push(Named { name, view: View::from(view.into()).erase(), is_written: true });
        self
    }

    /// Adds a scalar.
    pub fn scalar(mut self, name: &'a str, value: T::Scalar) -> Self {
        self.scalars.push((name, value.to_c64()));
        self
    }
}

/// Sorts the `given` values into the order of the `declared` names. Each name must be given exactly once.
fn in_order<'n, V: Copy>(
    declared: impl Iterator<Item = &'n str> + Clone,
    given: impl Iterator<Item = (&'n str, V)>,
) -> Result<Vec<V>> {
    let error = |reason: String| Error::argument("operands", reason);
    let mut found: BTreeMap<_, _> = declared.clone().map(|name| (name, None)).collect();
    for (name, value) in given {
        let unknown = || error(format!("the program does not declare `{name}`"));
        if found.get_mut(name).ok_or_else(unknown)?.replace(value).is_some() {
            return Err(error(format!("`{name}` is given twice")));
        }
    }
    declared.map(|name| found[name].ok_or_else(|| error(format!("`{name}` is missing")))).collect()
}

/// Operands that have been checked against a graph, and put in its order.
pub(super) struct Checked<'a> {
    pub(super) count: usize,
    /// The batch axes of the first result, by which a status names an item.
    pub(super) batch: Shape,
    operands: Vec<call::Operand<&'a Buffer>>,
    scalars: Vec<Scalar>,
}

impl<'a, T> Operands<'a, T> {
    pub(super) fn check(&self, graph: &Arc<Graph>) -> Result<(Problem, Checked<'a>)> {
        let names = graph.operands.iter().map(|operand| operand.name.as_str());
        let views = in_order(names, self.views.iter().map(|named| (named.name, named)))?;
        let scalars =
            in_order(graph.scalars.iter().map(String::as_str), self.scalars.iter().copied())?;
        let scalar = |value| graph.dtype.scalar_from("scalar", value).map(Scalar::complex);
        let scalars = [c64::ONE].into_iter().chain(scalars).map(scalar).collect::<Result<_>>()?;

        let first = graph.results().next().map(|(slot, _)| views[slot].view.batch_shape());
        let batch = first.unwrap_or_else(|| [0].into_iter().collect());
        let count = batch.iter().product();
        let (mut forms, mut operands) = (Vec::new(), Vec::new());
        for (named @ Named { view, .. }, declared) in views.into_iter().zip(&graph.operands) {
            Error::check_type(declared.role.name(), view.dtype(), graph.dtype, identity)?;
            let stride = named.item_stride(declared, count)?;
            let operand = call::Operand::of_view(declared.role.name(), view);
            operands.push(operand.with_strides([stride]).written_if(named.is_written));
            forms.push(Form::of(view, stride));
        }
        Ok((Problem::new(graph.clone(), forms, count), Checked { count, batch, operands, scalars }))
    }
}

impl Checked<'_> {
    pub(super) fn with_call(
        &self,
        status: &Status,
        run: impl FnOnce(Call<'_>) -> Result<()>,
    ) -> Result<()> {
        let operands = [&self.operands[..], &[status.operand()]].concat();
        run(Call { operands: &operands, scalars: &self.scalars, batch: &[self.count] })
    }
}

impl Named<'_> {
    /// Checks the view against its declaration, for a run of `count` items, and returns its stride between items.
    fn item_stride(&self, declared: &Operand, count: usize) -> Result<isize> {
        let &Operand { ref name, role, shape: shape @ [rows, cols], .. } = declared;
        if self.is_written != role.is_written() {
            let method = if role.is_written() { "output" } else { "input" };
            let reason = format!("`{name}` must be added with `{method}`");
            return Err(Error::argument("operands", reason));
        }
        if self.view.matrix_shape() != shape {
            let requirement = format!("`{name}` is declared as {rows}×{cols}");
            return Err(Error::shape(role.name(), &self.view.matrix_shape(), requirement));
        }
        let count = if role == Role::Shared { 1 } else { count };
        let stride = self.view.item_stride(role.name(), count, role == Role::Input);
        stride.map_err(|error| error.about(&format!("`{name}`")))
    }
}
