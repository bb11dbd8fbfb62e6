//! Assigns each node a buffer, which is reused after the node's last use, and the strides of its elements in that.

use std::collections::HashMap;

use manymat_cpu::{Format, Mapping};

use crate::problem::fused::{AXES, Form, Function, Graph, Node, Operation, Role, Shape, Strided};

const CACHE_LINE: usize = 64;

/// A column of scratch memory for each item.
pub(super) struct Buffer {
    pub(super) len: usize,
    /// Whether all items have the same one.
    pub(super) is_shared: bool,
    pub(super) first_node: usize,
}

/// Where the elements of a node or a term are.
#[derive(Clone, Default)]
pub(super) struct Place {
    pub(super) buffer: usize,
    pub(super) strided: Strided,
    pub(super) is_conjugated: bool,
}

pub(super) struct Layout {
    pub(super) buffers: Vec<Buffer>,
    /// The place of each node, and that of each of its terms.
    pub(super) nodes: Vec<Place>,
    pub(super) terms: Vec<Vec<Place>>,
}

/// The strides and the length of an array whose axes, from the fastest to the slowest, are in this `order`.
fn packed(
    shape: Shape,
    order: [usize; AXES],
    pitch: impl Fn(usize) -> usize,
) -> ([isize; AXES], usize) {
    let (mut strides, mut len) = ([0; AXES], 1);
    for (nth, axis) in order.into_iter().filter(|&axis| shape[axis] > 1).enumerate() {
        len = if nth == 1 { pitch(len) } else { len };
        (strides[axis], len) = (len as isize, len * shape[axis]);
    }
    (strides, len)
}

/// A stack of column-major matrices, which is the order of [`Function::Reshape`].
const BY_COLUMNS: [usize; AXES] = [2, 3, 1, 0];

pub(super) fn by_columns(shape: Shape) -> [isize; AXES] {
    packed(shape, BY_COLUMNS, |len| len).0
}

/// The distance between columns of `len` elements. With a row in each lane, each starts a cache line.
fn pitch(format: Option<Format>, len: usize) -> usize {
    let Some(format) = format.filter(|it| it.mapping == Mapping::RowPerLane) else { return len };
    let line = CACHE_LINE / format.element_bytes();
    let padded = if len > line { len.next_multiple_of(line) } else { len };
    // A row of columns whose length is a large power of two would fall into only a few sets of the L1 cache.
    if padded.is_multiple_of(16 * line) { padded + line } else { padded }
}

impl Layout {
    /// Without the operands' `forms` and a `format`, it serves as an estimate of the memory that is needed.
    pub(super) fn new(graph: &Graph, forms: &[Form], format: Option<Format>) -> Self {
        let (last_uses, results) = (
            graph.last_uses(),
            HashMap::<_, _>::from_iter(graph.results().map(|(slot, node)| (node, slot))),
        );
        let has_lanes = format.is_none_or(|it| it.mapping == Mapping::MatrixPerLane);
        let mut released = vec![Vec::new(); graph.nodes.len() + 1];
        let mut spare = HashMap::<usize, Vec<usize>>::new();
        let mut layout = Self { buffers: Vec::new(), nodes: Vec::new(), terms: Vec::new() };
        for (index, &Node { operation, shape, .. }) in graph.nodes.iter().enumerate() {
            let place_of = |term| {
                let located = graph.locate(term);
                let Place { buffer, strided, .. } = &layout.nodes[located.node];
                Place {
                    buffer: *buffer,
                    strided: located.view.strided(strided.strides),
                    is_conjugated: located.is_conjugated,
                }
            };
            layout.terms.push(operation.terms().into_iter().map(place_of).collect());
            let mut place = Place::default();
            if !operation.is_view() && !operation.is_instruction() {
                // Transfers are fastest in the order of the operand's memory. The solvers need columns.
                let like = match operation {
                    Operation::Operand(slot) => Some(slot),
                    Operation::Map(Function::Reshape, _) => None,
                    Operation::Map(..)
                    | Operation::Place { .. }
                    | Operation::Product { .. }
                    | Operation::Variable(_)
                        if has_lanes =>
                    {
                        results.get(&index).copied()
                    }
                    _ => None,
                };
                let mut order = if let Operation::Table(_) | Operation::Gather { .. } = operation {
                    [3, 2, 1, 0]
                } else {
                    BY_COLUMNS
                };
                if let Some(form) = like.and_then(|slot| forms.get(slot)) {
                    order.sort_by_key(|&axis| form.strides[axis].unsigned_abs());
                }
                let is_dense = matches!(
                    operation,
                    Operation::Map(Function::Reshape, _)
                        | Operation::Table(_)
                        | Operation::Gather { .. }
                );
                let (strides, len) =
                    packed(shape, order, |len| if is_dense { len } else { pitch(format, len) });
                // The pivots of an LU follow its factors.
                let len = len + if let Operation::Lu(_) = operation { shape.rows() } else { 0 };
                // Each group conjugates its operand in place, so it then needs a copy of its own.
                let is_shared = match operation {
                    Operation::Operand(slot) => {
                        graph.operands[slot].role == Role::Shared
                            && forms.get(slot).is_none_or(|it| !it.is_conjugated)
                    }
                    _ => operation.is_given(),
                };

                let donor = graph.overwritten(index, &last_uses).filter(|&node| {
                    !layout.buffers[layout.nodes[node].buffer].is_shared
                        && layout.nodes[node].strided.strides == strides
                });
                released[index].retain(|&node| Some(node) != donor);
                // What is given is filled before the first step, so it cannot reuse anything.
                let reused = donor.map(|node| layout.nodes[node].buffer);
                let reused =
                    reused.or_else(|| spare.get_mut(&len).filter(|_| !operation.is_given())?.pop());
                place.buffer = reused.unwrap_or_else(|| {
                    layout.buffers.push(Buffer { len, is_shared, first_node: index });
                    layout.buffers.len() - 1
                });
                place.strided.strides = strides;
                released[last_uses[index]].extend((!is_shared).then_some(index));
            }
            layout.nodes.push(place);
            for &node in &released[index] {
                let buffer = layout.nodes[node].buffer;
                spare.entry(layout.buffers[buffer].len).or_default().push(buffer);
            }
        }
        layout
    }
}
