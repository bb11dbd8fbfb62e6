//! The loops in which each work-item computes whole elements.

use std::borrow::Cow;

use itertools::Itertools;

use super::Writer;
use super::access::{Access, Index, ORIGIN, Space};
use crate::plan::fused::allocation::{Home, Storage};
use crate::plan::fused::cost::factors_of;
use crate::problem::fused::{
    AXES, Arrays, Coordinate, Function, Labels, Node, Operation, Reduction, Shape, Term, View,
};

/// The order of the axes in a tile, from the fastest to the slowest.
const TILE_ORDER: [usize; AXES] = [2, 1, 0, 3];
const ROW_MAJOR: [usize; AXES] = [3, 2, 1, 0];
/// A team's loop over global memory is unrolled up to so many passes, to keep its loads in flight together.
const MAX_UNROLLED_PASSES: usize = 16;
/// A longer sum is added up in chunks.
const MAX_PLAIN_TERMS: usize = 1024;

/// The names `{prefix}0` to `{prefix}3`, or zero for each axis of length one.
fn named(prefix: &str, shape: Shape) -> Index<'static> {
    std::array::from_fn(
        |axis| if shape[axis] > 1 { format!("{prefix}{axis}").into() } else { "0".into() },
    )
}

/// The declarations of the `names` of element number `nth`. The slowest axis takes no remainder, so its length is not in
/// the code.
fn unravelled(nth: &str, shape: Shape, order: [usize; AXES], names: &Index<'_>) -> String {
    let (axes, mut faster) = (order.into_iter().filter(|&axis| shape[axis] > 1).collect_vec(), 1);
    let declaration = |&axis: &usize| {
        let quotient =
            if faster == 1 { format!("(u32)({nth})") } else { format!("(u32)({nth}) / {faster}") };
        let remainder =
            if axes.last() == Some(&axis) { String::new() } else { format!(" % {}", shape[axis]) };
        faster *= shape[axis];
        format!("const int {0} = {quotient}{remainder}; (void){0};", names[axis])
    };
    axes.iter().map(declaration).join(" ")
}

fn reduction_code(how: Reduction) -> &'static str {
    match how {
        Reduction::Sum => "SUM",
        Reduction::Minimum => "MINIMUM",
        Reduction::Maximum => "MAXIMUM",
    }
}

impl Writer<'_> {
    /// Opens a loop that gives the team's members the elements of `shape`. It follows the memory of the first of the
    /// `accesses` that is global, or else of the last. It returns the index of the element and the text that ends the loop.
    fn open_loop(
        &mut self,
        shape: Shape,
        is_long: bool,
        accesses: &[Access],
    ) -> (Index<'static>, &'static str) {
        let (len, mapping, index) = (shape.elements(), self.fusion.mapping, named("i", shape));
        let spans_shape = |access: &&Access| {
            (0..AXES).all(|axis| shape[axis] == 1 || access.strided.strides[axis] != 0)
        };
        let (lead, mut order) = (
            accesses.iter().filter(spans_shape).find(|it| it.space == Space::Own),
            if is_long { ROW_MAJOR } else { TILE_ORDER },
        );
        if let Some(lead) = lead.or(accesses.last().filter(spans_shape)).filter(|_| !is_long) {
            order.sort_by_key(|&axis| lead.strided.strides[axis].unsigned_abs());
        }
        let passes = len.div_ceil(mapping.team_size);
        let (head, end) = if is_long {
            let len = self.length(len);
            (
                format!(
                    "NO_UNROLL for (int nth = member->lane, len = (int){len}; nth < len; nth += TEAM_SIZE) {{"
                ),
                "}",
            )
        } else if len == 1 {
            ("if (member->lane == 0) {".into(), "}")
        } else if mapping.home == Home::Registers {
            (format!("UNROLL for (int nth = 0; nth < {len}; ++nth) {{"), "}")
        } else if lead.is_some() && mapping.team_size > 1 {
            let unroll =
                if passes <= MAX_UNROLLED_PASSES { "UNROLL" } else { "_Pragma(\"unroll 4\")" };
            let nth = "const int nth = pass * TEAM_SIZE + member->lane;";
            (
                format!(
                    "{unroll} for (int pass = 0; pass < {passes}; ++pass) {{ {nth} if (nth < {len}) {{"
                ),
                "}}",
            )
        } else {
            (format!("for (int nth = member->lane; nth < {len}; nth += TEAM_SIZE) {{"), "}")
        };
        self.line(format!("{head} {}", unravelled("nth", shape, order, &index)));
        (index, end)
    }

    fn close_loop(&mut self, end: &str) {
        self.line(if self.fusion.mapping.team_size > 1 {
            format!("{end} team_barrier();")
        } else {
            end.into()
        });
    }

    /// A step that copies `from`.
    pub(super) fn copy(&mut self, to: Access, from: Term) {
        let (source, shape) = (self.access(from), self.graph.shape(from));
        let (is_long, accesses) =
            (source.is_long && self.allocation.sequences.has_long_axis(shape), [to, source]);
        let (index, end) = self.open_loop(shape, is_long, &accesses);
        self.line(self.store(&accesses[0], &index, &self.load(from, &index)));
        self.close_loop(end);
    }

    /// The step of a cluster. Its node n has the value `tn` for each element.
    pub(super) fn cluster(&mut self, nodes: &[usize]) {
        let (graph, shape) = (self.graph, self.graph.nodes[nodes[0]].shape);
        let stored = nodes
            .iter()
            .copied()
            .filter(|&node| self.allocation.nodes[node] != Storage::None)
            .collect_vec();
        let mut accesses = Vec::new();
        for &node in nodes {
            match graph.nodes[node].operation {
                Operation::Gather { indices, .. } => {
                    let mut access = self.operand_access(indices);
                    access.strided.strides = shape.row_major();
                    accesses.push(access);
                }
                operation => {
                    accesses.extend(operation.terms().into_iter().map(|term| self.access(term)))
                }
            }
        }
        accesses.extend(stored.iter().map(|&node| self.access(Term::of(node))));
        let (index, end) =
            self.open_loop(shape, self.allocation.sequences.is_long(nodes[0]), &accesses);
        nodes.iter().for_each(|&node| self.element(node, nodes, &index));
        for node in stored {
            self.line(self.store(&self.access(Term::of(node)), &index, &format!("t{node}")));
        }
        self.close_loop(end);
    }

    /// The element of `term` at the loop's own `index`, which an earlier node of the `cluster` may have computed.
    fn aligned(&self, term: Term, cluster: &[usize], index: &Index<'_>) -> String {
        match cluster.contains(&term.node) {
            true if term.is_conjugated => format!("conjugate(t{})", term.node),
            true => format!("t{}", term.node),
            false => self.load(term, index),
        }
    }

    /// Declares the element at `index` of one `node` of a `cluster`.
    fn element(&mut self, node: usize, cluster: &[usize], index: &Index<'_>) {
        let Node { operation, shape, is_real } = self.graph.nodes[node];
        let [.., i, j] = index;
        let aligned = |term| self.aligned(term, cluster, index);
        let value = match operation {
            Operation::Counter(of) => format!("from_real(c{of})"),
            Operation::Variable(x) | Operation::Map(Function::Copy | Function::Flag, [x, ..]) => {
                aligned(x)
            }
            Operation::Map(Function::Identity, _) => format!("from_real({i} == {j})"),
            Operation::Map(Function::Lower, [x, ..]) => {
                format!("{i} < {j} ? ZERO : {}", aligned(x))
            }
            Operation::Map(Function::Mirror, [x, ..]) => {
                let lower = self.load(
                    x,
                    &[
                        index[0].clone(),
                        index[1].clone(),
                        format!("MAX({i}, {j})").into(),
                        format!("MIN({i}, {j})").into(),
                    ],
                );
                format!(
                    "{i} == {j} ? from_real(real_part({lower})) : conjugate_if({i} < {j}, {lower})"
                )
            }
            Operation::Map(Function::Reshape, [x, ..]) => {
                let (source, by_columns) = (self.graph.shape(x), [2, 3, 1, 0]);
                let position = by_columns.iter().rev().fold("0".to_string(), |slower, &axis| {
                    format!("({slower}) * {} + {}", shape[axis], index[axis])
                });
                let from = named(&format!("r{node}_"), source);
                self.line(unravelled(&position, source, by_columns, &from));
                self.load(x, &from)
            }
            Operation::Map(Function::NotPositive, [x, ..]) => {
                format!("status_of({}, POSITIVE)", self.matrix(x))
            }
            Operation::Map(Function::NotInvertible, [x, ..]) => {
                format!("status_of({}, INVERTIBLE)", self.matrix(x))
            }
            Operation::Map(function, terms) => {
                let (name, arguments) = (function.name(), terms.map(aligned).join(", "));
                if is_real {
                    format!("ON_REAL_PARTS(real_{name}, {arguments})")
                } else {
                    format!("map_{name}({arguments})")
                }
            }
            Operation::Place { view, part, into } => {
                let (is_inside, from) = inverse(view, self.graph.shape(part), shape, index);
                format!("{is_inside} ? {} : {}", self.load(part, &from), aligned(into))
            }
            Operation::Gather { array, indices } => self.gathered(array, indices, index),
            Operation::Reduce(how, x) => {
                let own = self.graph.shape(x);
                let reduced =
                    Shape(std::array::from_fn(|axis| if shape[axis] == 1 { own[axis] } else { 1 }));
                let (inner, name) = (named("k", reduced), how.function().name());
                let term = self.load(
                    x,
                    &std::array::from_fn(|axis| {
                        if shape[axis] == 1 { inner[axis].clone() } else { index[axis].clone() }
                    }),
                );
                return self.fold(
                    node,
                    how,
                    reduced,
                    false,
                    &format!("map_{name}(t{node}, {term}, ZERO)"),
                );
            }
            _ => {
                let Some((factors, labels)) = factors_of(operation) else { return };
                return self.inner_product(node, factors, labels, cluster, index);
            }
        };
        self.line(format!("const number t{node} = {value};"));
    }

    fn gathered(&self, array: usize, indices: usize, index: &Index<'_>) -> String {
        let (mut rows, list) = (self.operand_access(array), self.operand_access(indices));
        let declared = &self.graph.operands[array];
        let [down, across] =
            Arrays::rows_and_cols(declared.shape, rows.strided.strides, declared.rank);
        rows.strided.strides = [0, 0, down.stride(), across.stride()];
        let row = list.element(&["0".into(), index[0].clone(), index[1].clone(), index[2].clone()]);
        let row = if self.needs_guard(&list) { format!("(IS_PRESENT ? {row} : 0)") } else { row };
        self.read(&rows, rows.element(&["0".into(), "0".into(), row.into(), index[3].clone()]))
    }

    /// Declares `t{node}`, and sets it to `next` for each index `k` of `terms`. The members can share those.
    fn fold(&mut self, node: usize, how: Reduction, terms: Shape, is_shared: bool, next: &str) {
        let is_long = self.allocation.runs_along_sequence(self.graph, node)
            && self.allocation.sequences.has_long_axis(terms);
        let is_chunked = how == Reduction::Sum && (is_long || terms.elements() > MAX_PLAIN_TERMS);
        let len = if is_long {
            format!("(int){}", self.length(terms.elements()))
        } else {
            terms.elements().to_string()
        };
        let unroll = if is_long { "NO_UNROLL" } else { "MAYBE_UNROLL" };
        let (first, step) = if is_shared { ("member->lane", "TEAM_SIZE") } else { ("0", "1") };
        self.line(format!("number t{node} = from_real(identity_of({}));", reduction_code(how)));
        if is_chunked {
            self.line(format!("number total{node} = ZERO;"));
        }
        let end = if is_chunked {
            format!(" END_TERM(k / {step}, t{node}, total{node});")
        } else {
            String::new()
        };
        let indices = unravelled("k", terms, ROW_MAJOR, &named("k", terms));
        self.line(format!("{unroll} for (int k = {first}; k < {len}; k += {step}) {{ {indices} t{node} = {next};{end} }}"));
        if is_chunked {
            self.line(format!("t{node} = add(total{node}, t{node});"));
        }
    }

    fn inner_product(
        &mut self,
        node: usize,
        factors: [Term; 2],
        labels: Labels,
        cluster: &[usize],
        index: &Index<'_>,
    ) {
        let summed = Shape::of(&self.graph.index_lengths(factors, labels)[AXES..]);
        let all = [index.clone(), named("k", summed)].concat();
        let [x, y] = [0, 1].map(|it| {
            self.load(factors[it], &labels[it].map(|label| all[usize::from(label)].clone()))
        });
        self.fold(node, Reduction::Sum, summed, false, &format!("multiply_add({x}, {y}, t{node})"));
        let signed =
            |sign: i8, value: String| if sign < 0 { format!("negated({value})") } else { value };
        if let Operation::Product { alpha, beta: beta @ (-1 | 1), addend, .. } =
            self.graph.nodes[node].operation
        {
            let (product, addend) = (
                signed(alpha, format!("t{node}")),
                signed(beta, self.aligned(addend, cluster, index)),
            );
            self.line(format!("t{node} = add({product}, {addend});"));
        }
    }

    /// A step in which the whole team reduces `x` to one element.
    pub(super) fn reduce_in_team(&mut self, node: usize, how: Reduction, x: Term) {
        let shape = self.graph.shape(x);
        let next = format!(
            "map_{}(t{node}, {}, ZERO)",
            how.function().name(),
            self.load(x, &named("k", shape))
        );
        self.fold(node, how, shape, true, &next);
        self.line(format!("t{node} = reduce_in_team(member, {}, t{node});", reduction_code(how)));
        let store = self.store(&self.access(Term::of(node)), &ORIGIN, &format!("t{node}"));
        self.line(format!("if (member->lane == 0) {{ {store} }} team_barrier();"));
    }
}

/// Whether `view` of an array of this `shape` has the element at `index`, and at which index of the `part` it has it.
fn inverse(view: View, part: Shape, shape: Shape, index: &Index<'_>) -> (String, Index<'static>) {
    let (mut conditions, mut from) = (Vec::new(), ORIGIN);
    for (own, Coordinate { start, step, axis }) in view.0.into_iter().enumerate() {
        let (at, stride) = (&index[own], step.unsigned_abs());
        let distance =
            if step < 0 { format!("({start} - {at})") } else { format!("({at} - {start})") };
        match step {
            0 if shape[own] == 1 => {}
            0 => conditions.push(format!("{at} == {start}")),
            _ if from[axis] != "0" => {
                conditions.push(format!("{distance} == {stride} * {}", from[axis]))
            }
            _ => {
                conditions.extend(
                    (part[axis] < shape[own])
                        .then(|| format!("(u32){distance} <= {}", (part[axis] - 1) * stride)),
                );
                conditions.extend((stride > 1).then(|| format!("{distance} % {stride} == 0")));
                from[axis] = Cow::Owned(if stride > 1 {
                    format!("({distance} / {stride})")
                } else {
                    distance
                });
            }
        }
    }
    (if conditions.is_empty() { "true".into() } else { conditions.join(" && ") }, from)
}
