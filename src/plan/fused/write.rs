//! A program's kernel, as a sequence of the steps of `fused/steps.h`.

use manymat_device::Source;

use super::choose::Fusion;
use super::homes::Homes;
use super::{Form, Problem};
use crate::plan::Hardware;
use crate::plan::source::Entry;
use crate::plan::team::{IN_GLOBAL, IN_LOCAL, IN_PRIVATE, Room};
use crate::problem::fused::{Factors, Graph, Node, Operation, Role, Term};
use crate::{DType, Diag, Uplo};

struct Writer<'a> {
    graph: &'a Graph,
    forms: &'a [Form],
    fusion: Fusion,
    homes: Homes,
    device: &'a Hardware,
}

pub(super) fn source(problem: &Problem, fusion: Fusion, device: &Hardware) -> Source {
    let graph = &*problem.graph;
    let homes = Homes::new(graph, fusion.manner);
    let text = Writer { graph, forms: &problem.forms, fusion, homes, device }.kernel();
    let (entry, spaces) = (Entry::with_text("fused", &text), IN_GLOBAL | IN_LOCAL | IN_PRIVATE);
    let mut source = fusion.seats.source(
        &entry,
        fusion.needs(graph),
        spaces,
        fusion.manner.in_registers,
        device,
    );
    source.define("", "IS_STAGED", fusion.manner.is_staged.into());
    source.define("", "HAS_CORES", fusion.manner.has_cores(graph.dtype, device).into());
    source.define("", "OPERANDS", graph.operands.len() as i64);
    source.define("", "SCALARS", graph.scalars.len() as i64);
    source
}

/// The matrix, as a kernel names it.
fn matrix(Term { node, is_transposed, is_conjugated }: Term) -> String {
    let turned = if is_transposed { format!("transposed(v{node})") } else { format!("v{node}") };
    if is_conjugated { format!("conjugated({turned})") } else { turned }
}

impl Writer<'_> {
    fn kernel(&self) -> String {
        let Self { graph, .. } = self;
        let nodes = || graph.nodes.iter().copied().enumerate();
        let mut lines = vec!["BEGIN_SHARE(arguments.count, arguments.groups)".to_string()];
        lines.extend(nodes().flat_map(|(index, node)| self.arrival(index, node)));
        lines.push("hand_over()".into());
        lines.extend(nodes().flat_map(|(index, node)| self.step(index, node)));
        lines.extend(graph.results().flat_map(|(slot, node)| self.departure(slot, node)));
        lines.push(format!(
            "report(seat, share, status, arguments.status, real_part(get(v{}, 0, 0)))",
            graph.status
        ));
        lines.push("hand_over()".into());
        lines.extend(graph.results().map(|(slot, _)| format!("send(out{slot}, WHOLE)")));

        let memory = (0..graph.operands.len()).map(|slot| format!("GLOBAL number* memory{slot}, "));
        format!(
            "#include \"fused/steps.h\"\n\
             SUBGROUP_KERNEL fused(Arguments arguments, {}GLOBAL int* status, i64 first_group) {{\n    {};\n}}",
            memory.collect::<String>(),
            lines.join(";\n    ")
        )
    }

    /// The sizes, strides and conjugation of an operand.
    fn layout(&self, slot: usize) -> String {
        let ([rows, cols], form) = (self.graph.operands[slot].shape, self.forms[slot]);
        format!(
            "{slot}, {rows}, {cols}, {}, {}, {}",
            form.strides[0], form.strides[1], form.is_conjugated
        )
    }

    fn stack(&self, name: &str, slot: usize, room: Option<Room>) -> String {
        let (Room { at, pitch, .. }, form) = (room.unwrap_or_default(), self.forms[slot]);
        format!(
            "STACK({name}{slot}, {}, {}, {at}, {pitch})",
            self.layout(slot),
            form.is_interleaved
        )
    }

    /// Declares a node that the kernel is given, and starts to fetch it.
    fn arrival(&self, index: usize, node: Node) -> Vec<String> {
        match node.operation {
            Operation::Operand(slot) if self.graph.operands[slot].role == Role::Shared => {
                vec![format!("SHARED(v{index}, {})", self.layout(slot))]
            }
            Operation::Operand(slot) => vec![
                self.stack("in", slot, self.homes.rooms[index]),
                format!("fetch(in{slot}, WHOLE)"),
                format!("const Matrix v{index} = matrix_of(seat, in{slot})"),
            ],
            Operation::Scalar(slot) => {
                vec![format!(
                    "SCALAR(v{index}, arguments.scalars[{slot}][0], arguments.scalars[{slot}][1])"
                )]
            }
            Operation::Constant(bits) => {
                let [re, im] = bits.map(|bits| match self.graph.dtype.real() {
                    DType::F64 => format!("double_from_bits((u64){bits:#x})"),
                    _ => {
                        format!("float_from_bits({:#x}u)", (f64::from_bits(bits) as f32).to_bits())
                    }
                });
                vec![format!("SCALAR(v{index}, {re}, {im})")]
            }
            _ => Vec::new(),
        }
    }

    fn step(
        &self,
        index: usize,
        Node { operation, shape: shape @ [rows, cols] }: Node,
    ) -> Vec<String> {
        let (own, room) = (format!("seat, v{index}"), self.homes.rooms[index]);
        let patching = |x: Term| {
            let (manner, depth) = (self.fusion.manner, self.graph.shape(x)[1]);
            let patch = manner.patch((shape, depth), self.graph.dtype, self.device);
            let [down, across] = if manner.in_registers { [1, 1] } else { patch.shape };
            format!("patching({down}, {across}, {})", patch.is_on_cores)
        };
        let (start, call) = match operation {
            Operation::Operand(_) | Operation::Scalar(_) | Operation::Constant(_) => {
                return Vec::new();
            }
            Operation::Map(function, terms) => (
                None,
                format!("map_step({own}, {}, {})", function as usize, terms.map(matrix).join(", ")),
            ),
            Operation::Product { factors, alpha, beta, addend } => {
                let way = patching(factors[0]);
                let (factors, addend) = (factors.map(matrix).join(", "), matrix(addend));
                (None, format!("product_step({own}, {way}, {alpha}, {factors}, {beta}, {addend})"))
            }
            Operation::Gram(x) => {
                (None, format!("gram_step({own}, {}, {})", patching(x), matrix(x)))
            }
            Operation::Cholesky(a) => (Some(a), format!("factor_cholesky({own})")),
            Operation::Lu(a) => (Some(a), format!("lu_step({own})")),
            Operation::Solve { factors, a, b } => (Some(b), solve(factors, &matrix(a), index)),
        };
        let declaration = match room {
            Some(Room { at, pitch, .. }) => {
                format!("ROOM(v{index}, {rows}, {cols}, {at}, {pitch})")
            }
            None => format!("PRIVATE(v{index}, {rows}, {cols})"),
        };
        let is_in_place = |term: &Term| room.is_some() && self.homes.rooms[term.node] == room;
        let copy = start.filter(|term| !is_in_place(term));
        let copy = copy.map(|term| format!("copy_step({own}, {})", matrix(term)));
        [declaration].into_iter().chain(copy).chain([call]).collect()
    }

    /// Puts a result where it is sent from, or without staging, where it belongs.
    fn departure(&self, slot: usize, node: usize) -> Vec<String> {
        let (own, exit) = (self.homes.rooms[node], self.homes.exits[slot]);
        let copy = (exit.is_some() || !self.fusion.manner.is_staged)
            .then(|| format!("copy_step(seat, matrix_of(seat, out{slot}), v{node})"));
        [self.stack("out", slot, exit.or(own))].into_iter().chain(copy).collect()
    }
}

fn solve(factors: Factors, a: &str, b: usize) -> String {
    match factors {
        Factors::Triangle(uplo, diag) => {
            format!(
                "solve_triangle(seat, {a}, {}, {}, ONE, v{b})",
                uplo == Uplo::Lower,
                diag == Diag::Unit
            )
        }
        Factors::Cholesky => format!("solve_cholesky(seat, {a}, v{b})"),
        Factors::Lu => format!("solve_lu(seat, {a}, pivots_after({a}), false, v{b})"),
    }
}
