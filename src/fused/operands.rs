//! The views and scalars that a program runs on, and checking them against its graph.

use std::collections::BTreeMap;
use std::convert::identity;
use std::marker::PhantomData;

use crate::lapack::Status;
use crate::problem::call::{self, Call};
use crate::problem::fused::{Graph, Operand, Role};
use crate::problem::ops::Scalar;
use crate::{Any, Error, Float, Numeric, Result, View, ViewMut, c64};

/// The views and scalars of a run, under the names that the program declared. They can be run many times.
///
/// A view has any strides, and its matrices are evenly spaced. Outputs and states have one for each item.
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

    /// Adds an input, which has a matrix for each item or one for all. A shared matrix is also given this way.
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

/// What is `given` under each of the `declared` names, in their order.
fn in_order<'n, V: Copy>(
    declared: impl Iterator<Item = &'n str> + Clone,
    given: impl Iterator<Item = (&'n str, V)>,
) -> Result<Vec<V>> {
    let fault = |reason: String| Error::argument("operands", reason);
    let mut found: BTreeMap<_, _> = declared.clone().map(|name| (name, None)).collect();
    for (name, value) in given {
        let unknown = || fault(format!("the program declares no such `{name}`"));
        if found.get_mut(name).ok_or_else(unknown)?.replace(value).is_some() {
            return Err(fault(format!("`{name}` is given twice")));
        }
    }
    declared.map(|name| found[name].ok_or_else(|| fault(format!("`{name}` is missing")))).collect()
}

impl<'a, T> Operands<'a, T> {
    pub(super) fn check(&self, graph: &Graph) -> Result<Checked<'a>> {
        let names = graph.operands.iter().map(|operand| operand.name.as_str());
        let views = in_order(names, self.views.iter().map(|named| (named.name, named)))?;
        let scalars =
            in_order(graph.scalars.iter().map(String::as_str), self.scalars.iter().copied())?;
        let scalars = [c64::ONE]
            .into_iter()
            .chain(scalars)
            .map(|value| graph.dtype.scalar_from("scalar", value));
        let scalars = scalars.map(|value| value.map(Scalar::complex)).collect::<Result<_>>()?;
        let views = views.into_iter().zip(&graph.operands).map(|(given, it)| given.view_as(it));
        let views = views.collect::<Result<Vec<_>>>()?;

        for (operand, view) in graph.operands.iter().zip(&views) {
            Error::check_type(operand.role.name(), view.dtype(), graph.dtype, identity)?;
        }

        let count = graph.results().next().map_or(0, |(slot, _)| views[slot].count());
        let with_stride = |(Operand { name, role, .. }, view): (&Operand, View<'a, Any>)| {
            let items = if *role == Role::Shared { 1 } else { count };
            let stride = view.item_stride(role.name(), items, *role == Role::Input);
            Ok((view, stride.map_err(|error| error.about(&format!("`{name}`")))?))
        };
        let views = graph.operands.iter().zip(views).map(with_stride).collect::<Result<_>>()?;
        Ok(Checked { count, views, scalars })
    }
}

/// Operands that fit a graph, in its order.
pub(super) struct Checked<'a> {
    pub(super) count: usize,
    /// Each has its stride from item to item.
    pub(super) views: Vec<(View<'a, Any>, isize)>,
    scalars: Vec<Scalar>,
}

impl Checked<'_> {
    pub(super) fn with_call(
        &self,
        graph: &Graph,
        status: &Status,
        run: impl FnOnce(Call<'_>) -> Result<()>,
    ) -> Result<()> {
        let operands =
            graph.operands.iter().zip(&self.views).map(|(Operand { role, .. }, (view, stride))| {
                call::Operand::of_view(role.name(), view)
                    .with_strides([*stride])
                    .written_if(role.is_written())
            });
        let operands = Vec::from_iter(operands.chain([status.operand()]));
        run(Call { operands: &operands, scalars: &self.scalars, batch: &[self.count] })
    }
}

impl<'a> Named<'a> {
    fn view_as(
        &self,
        &Operand { ref name, role, shape: shape @ [rows, cols], .. }: &Operand,
    ) -> Result<View<'a, Any>> {
        if self.is_written != role.is_written() {
            let method = if role.is_written() { "output" } else { "input" };
            return Err(Error::argument(
                "operands",
                format!("`{name}` must be given by `{method}`"),
            ));
        }
        match self.view.matrix_shape() {
            found if found == shape => Ok(self.view),
            found => Err(Error::shape(
                role.name(),
                &found,
                format!("`{name}` is declared as {rows}×{cols}"),
            )),
        }
    }
}
