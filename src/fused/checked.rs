//! Checks a run's operands against the program's declarations.

use std::collections::{BTreeMap, HashMap};
use std::convert::identity;
use std::sync::Arc;

use manymat_device::Buffer;

use super::operands::{Given, GivenArray};
use super::trace::shape_text;
use super::{Indices, Operands};
use crate::lapack::Status;
use crate::plan::fused::Problem;
use crate::problem::call::{self, Call};
use crate::problem::fused::{Form, Graph, MAX_ELEMENTS, Operand, Role, is_unknown};
use crate::problem::ops::Scalar;
use crate::view::{Axes, Axis, Shape, Strided, merge};
use crate::{Any, DType, Error, Layout, Queue, Result, View, ViewMut, blas, c64};

/// Sorts the `given` values into the order of the `declared` names. Each name must be given exactly once.
fn in_order<'n, V: Copy>(
    declared: impl Iterator<Item = &'n str> + Clone,
    given: &[(&'n str, V)],
) -> Result<Vec<V>> {
    let error = |reason: String| Error::argument("operands", reason);
    let mut found: BTreeMap<_, _> = declared.clone().map(|name| (name, None)).collect();
    for &(name, value) in given {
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
    /// The batch axes by which a status names an item.
    pub(super) batch: Shape,
    operands: Vec<call::Operand<&'a Buffer>>,
    scalars: Vec<Scalar>,
    /// The outputs that are sums over no items.
    empty_sums: Vec<View<'a, Any>>,
}

impl Checked<'_> {
    /// A call without items launches nothing, so its sums are set to zero here.
    pub(super) fn clear_empty_sums(&self, queue: &Queue) -> Result<()> {
        self.empty_sums.iter().try_for_each(|&sum| blas::fill(queue, c64::ZERO, ViewMut(sum)))
    }

    pub(super) fn with_call(
        &self,
        status: &Status,
        run: impl FnOnce(Call<'_>) -> Result<()>,
    ) -> Result<()> {
        let operands = [&self.operands[..], &[status.operand()]].concat();
        run(Call { operands: &operands, scalars: &self.scalars, batch: &[self.count] })
    }
}

/// One operand, with its axes divided into those of the batch and those of an item.
struct Divided<'a> {
    operand: call::Operand<&'a Buffer>,
    batch: Axes,
    item: Axes,
    is_conjugated: bool,
}

/// The length that this run has for each placeholder.
#[derive(Default)]
struct Lengths(HashMap<usize, usize>);

impl Lengths {
    fn matches(&mut self, declared: usize, given: usize) -> bool {
        given
            == if is_unknown(declared) && given > 0 {
                *self.0.entry(declared).or_insert(given)
            } else {
                declared
            }
    }

    fn check(&mut self, declared: &Operand, given: &[Axis]) -> Result<()> {
        let (lens, given) = (declared.lens(), Vec::from_iter(given.iter().map(|axis| axis.len)));
        if lens.len() == given.len()
            && lens.iter().zip(&given).all(|(&len, &given)| self.matches(len, given))
        {
            return Ok(());
        }
        let lens = Vec::from_iter(lens.iter().map(|len| *self.0.get(len).unwrap_or(len)));
        let requirement = format!("`{}` is declared as {}", declared.name, shape_text(&lens));
        Err(Error::shape(declared.role.name(), &given, requirement))
    }

    /// The graph with these lengths.
    fn applied_to(&self, graph: &Arc<Graph>) -> Result<Arc<Graph>> {
        let is_open = |graph: &Graph| {
            graph.nodes.iter().any(|node| node.shape.iter().any(|&len| is_unknown(len)))
        };
        if self.0.is_empty() && !is_open(graph) {
            return Ok(graph.clone());
        }
        let graph = graph.with_lengths(|len| *self.0.get(&len).unwrap_or(&len));
        let reason = match graph
            .nodes
            .iter()
            .map(|node| node.shape)
            .chain(graph.operands.iter().map(|it| it.shape))
            .map(|it| it.elements())
            .max()
        {
            _ if is_open(&graph) => "no operand has a length that the program leaves open".into(),
            Some(0..=MAX_ELEMENTS) => return Ok(graph.into()),
            _ => format!(
                "with their lengths, an array of the program has more than {MAX_ELEMENTS} elements"
            ),
        };
        Err(Error::argument("operands", reason))
    }
}

impl<'a> Divided<'a> {
    fn new(
        given: Given<'a>,
        declared: &Operand,
        dtype: DType,
        lengths: &mut Lengths,
    ) -> Result<Self> {
        let (role, name) = (declared.role, &declared.name);
        let divided = match (given, role) {
            (Given::Indices(indices), Role::Indices(len)) if lengths.matches(len, indices.len) => {
                Self::of_indices(indices)?
            }
            (Given::Indices(indices), Role::Indices(_)) => {
                let reason = format!(
                    "`{name}` was made for {} rows, but its array has another number",
                    indices.len
                );
                return Err(Error::argument("operands", reason));
            }
            (Given::Array(array), _)
                if array.is_written == role.is_written() && role.name() != "indices" =>
            {
                // A result can also be written in the program's own type, but that could hold more than an input's kind.
                let is_widened =
                    role.is_written() && role != Role::State && array.strided.dtype == dtype;
                let wanted = if is_widened { dtype } else { declared.kind.dtype(dtype) };
                Error::check_type(role.name(), array.strided.dtype, wanted, identity)?;
                Self::of_array(array, declared)
            }
            _ => {
                let method = if role.is_written() {
                    "output"
                } else if role == Role::Shared {
                    "input"
                } else {
                    role.name()
                };
                return Err(Error::argument(
                    "operands",
                    format!("`{name}` must be added with `{method}`"),
                ));
            }
        };
        lengths.check(declared, &divided.item).map(|()| divided)
    }

    fn of_indices(indices: &'a Indices) -> Result<Self> {
        let layout = Layout::row_major(&indices.shape)?;
        let (batch, item) = layout.leaves().split_at(1);
        let operand = call::Operand::new("indices", indices.buffer.memory(), DType::U32);
        let [batch, item] = [batch, item].map(|axes| axes.iter().copied().collect());
        Ok(Self {
            operand: call::Operand { offset: indices.offset(), ..operand },
            batch,
            item,
            is_conjugated: false,
        })
    }

    fn of_array(
        GivenArray { strided, is_conjugated, is_written, has_matrices }: GivenArray<'a>,
        declared: &Operand,
    ) -> Self {
        let mut batch = Axes::from_iter(strided.axes().iter().copied());
        let rank = if has_matrices { declared.rank.max(2) } else { declared.rank };
        let mut item = Axes::from_iter(batch.drain(batch.len().saturating_sub(rank)..));
        while item.len() > declared.rank && item.last().is_some_and(|axis| axis.len == 1) {
            item.pop();
        }
        let operand = call::Operand::new(declared.role.name(), strided.memory, strided.dtype)
            .written_if(is_written);
        Self {
            operand: call::Operand { offset: strided.offset, ..operand },
            batch,
            item,
            is_conjugated,
        }
    }

    fn as_matrices(&self) -> Result<View<'a, Any>> {
        let call::Operand { memory, dtype, offset, .. } = self.operand;
        let layout =
            Layout::from_leaves([Axis::new(1, 0); 2].into_iter().chain(self.item.clone()))?;
        Ok(View::new(Strided { memory, dtype, offset, layout }))
    }

    /// The stride from item to item in a run of `count` items.
    fn item_stride(&self, declared: &Operand, count: usize) -> Result<isize> {
        let count = if declared.role.is_per_item() { count } else { 1 };
        let may_share = matches!(declared.role, Role::Input);
        let requirement = match merge(self.batch.iter().rev().copied())[..] {
            [] if may_share => return Ok(0),
            _ if Axis::count(&self.batch) != count => {
                format!("must have {count} items{}", if may_share { ", or one" } else { "" })
            }
            [items] => return Ok(items.stride()),
            _ if count <= 1 => return Ok(0),
            _ => "its items must be evenly spaced".into(),
        };
        let shape = Vec::from_iter(self.batch.iter().chain(&self.item).map(|axis| axis.len));
        Err(Error::shape(declared.role.name(), &shape, requirement)
            .about(&format!("`{}`", declared.name)))
    }
}

impl<'a, T> Operands<'a, T> {
    pub(super) fn check(&self, graph: &Arc<Graph>) -> Result<(Problem, Checked<'a>)> {
        let given =
            in_order(graph.operands.iter().map(|operand| operand.name.as_str()), &self.given)?;
        let scalars = in_order(graph.scalars.iter().map(String::as_str), &self.scalars)?;
        let scalar = |value| graph.dtype.scalar_from("scalar", value).map(Scalar::complex);
        let scalars = [c64::ONE].into_iter().chain(scalars).map(scalar).collect::<Result<_>>()?;

        let mut lengths = Lengths::default();
        let divide = |(given, declared)| {
            Ok((Divided::new(given, declared, graph.dtype, &mut lengths)?, declared))
        };
        let all = given.into_iter().zip(&graph.operands).map(divide).collect::<Result<Vec<_>>>()?;
        // An input may be the same for all items, so only a result or a larger input tells their number.
        let of_items = || all.iter().filter(|(_, declared)| declared.role.is_per_item());
        let lead = of_items().find(|(_, declared)| declared.role != Role::Input);
        let lead = lead.or_else(|| of_items().find(|(it, _)| Axis::count(&it.batch) != 1));
        let batch: Shape =
            lead.iter().flat_map(|(it, _)| it.batch.iter().map(|axis| axis.len)).collect();
        let count = batch.iter().product();

        let (mut forms, mut operands, mut empty_sums) = (Vec::new(), Vec::new(), Vec::new());
        for (divided, declared) in &all {
            let operand = divided.operand.with_strides([divided.item_stride(declared, count)?]);
            forms.push(Form::of(&operand, &divided.item, divided.is_conjugated));
            operands.push(operand);
            if count == 0 && declared.role.is_assembled() {
                empty_sums.push(divided.as_matrices()?);
            }
        }
        Ok((
            Problem::new(lengths.applied_to(graph)?, forms, count),
            Checked { count, batch, operands, scalars, empty_sums },
        ))
    }
}
