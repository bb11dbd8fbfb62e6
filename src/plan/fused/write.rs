//! Generates a fused program's kernel, as a sequence of the steps in `kernels/fused/steps.h`.

use manymat_device::Source;

use super::allocation::Allocation;
use super::choose::Fusion;
use super::{Form, Problem};
use crate::plan::Hardware;
use crate::plan::source::Entry;
use crate::plan::team::{IN_GLOBAL, IN_LOCAL, IN_PRIVATE, SharedTile};
use crate::problem::fused::{Factors, Graph, Node, Operation, Role, Term};
use crate::{DType, Diag, Uplo};

struct Writer<'a> {
    graph: &'a Graph,
    forms: &'a [Form],
    fusion: Fusion,
    allocation: Allocation,
    device: &'a Hardware,
}

pub(super) fn source(problem: &Problem, fusion: Fusion, device: &Hardware) -> Source {
    let graph = &*problem.graph;
    let allocation = Allocation::new(graph, fusion.mapping);
    let text = Writer { graph, forms: &problem.forms, fusion, allocation, device }.kernel();
    let (entry, spaces) = (Entry::with_text("fused", &text), IN_GLOBAL | IN_LOCAL | IN_PRIVATE);
    let mut source = fusion.group_shape.source(
        &entry,
        fusion.needs(graph),
        spaces,
        fusion.mapping.in_registers,
        device,
    );
    source.define("", "IS_STAGED", fusion.mapping.is_staged.into());
    source.define("", "USES_MMA", fusion.mapping.allows_mma(graph.dtype, device).into());
    source.define("", "OPERANDS", graph.operands.len() as i64);
    source.define("", "SCALARS", graph.scalars.len() as i64);
    source
}

/// The kernel's expression for a term.
fn matrix(Term { node, is_transposed, is_conjugated }: Term) -> String {
    let oriented = if is_transposed { format!("transposed(v{node})") } else { format!("v{node}") };
    if is_conjugated { format!("conjugated({oriented})") } else { oriented }
}

impl Writer<'_> {
    fn kernel(&self) -> String {
        let Self { graph, .. } = self;
        let nodes = || graph.nodes.iter().copied().enumerate();
        let mut lines = vec!["BEGIN_GROUP(arguments.count, arguments.groups)".to_string()];
        lines.extend(nodes().flat_map(|(index, node)| self.prologue(index, node)));
        lines.push("staging_barrier()".into());
        lines.extend(nodes().flat_map(|(index, node)| self.step(index, node)));
        lines.extend(graph.results().flat_map(|(slot, node)| self.epilogue(slot, node)));
        lines.push(format!(
            "write_status(member, range, status, arguments.status, real_part(get(v{}, 0, 0)))",
            graph.status
        ));
        lines.push("staging_barrier()".into());
        lines.extend(graph.results().map(|(slot, _)| format!("stage_out(out{slot}, WHOLE)")));

        let memory = (0..graph.operands.len()).map(|slot| format!("GLOBAL number* memory{slot}, "));
        format!(
            "#include \"fused/steps.h\"\n\
             SUBGROUP_KERNEL fused(Arguments arguments, {}GLOBAL int* status, i64 first_group) {{\n    {};\n}}",
            memory.collect::<String>(),
            lines.join(";\n    ")
        )
    }

    /// An operand's slot, sizes, strides and conjugation, as macro arguments.
    fn layout(&self, slot: usize) -> String {
        let ([rows, cols], form) = (self.graph.operands[slot].shape, self.forms[slot]);
        format!(
            "{slot}, {rows}, {cols}, {}, {}, {}",
            form.strides[0], form.strides[1], form.is_conjugated
        )
    }

    fn staged_batch(&self, name: &str, slot: usize, tile: Option<SharedTile>) -> String {
        let (SharedTile { at, pitch, .. }, form) = (tile.unwrap_or_default(), self.forms[slot]);
        format!(
            "BATCH({name}{slot}, {}, {}, {at}, {pitch})",
            self.layout(slot),
            form.is_interleaved
        )
    }

    /// The statements that declare an operand, scalar or constant, and start to stage it in.
    fn prologue(&self, index: usize, node: Node) -> Vec<String> {
        match node.operation {
            Operation::Operand(slot) if self.graph.operands[slot].role == Role::Shared => {
                vec![format!("BROADCAST_MATRIX(v{index}, {})", self.layout(slot))]
            }
            Operation::Operand(slot) => vec![
                self.staged_batch("in", slot, self.allocation.tiles[index]),
                format!("stage_in(in{slot}, WHOLE)"),
                format!("const Matrix v{index} = matrix_of(member, in{slot})"),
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

    /// The statements that declare and compute any other node.
    fn step(
        &self,
        index: usize,
        Node { operation, shape: shape @ [rows, cols] }: Node,
    ) -> Vec<String> {
        let (target, tile) = (format!("member, v{index}"), self.allocation.tiles[index]);
        let micro_tiling = |x: Term| {
            let (mapping, depth) = (self.fusion.mapping, self.graph.shape(x)[1]);
            let micro_tile = mapping.micro_tile((shape, depth), self.graph.dtype, self.device);
            let [down, across] = if mapping.in_registers { [1, 1] } else { micro_tile.shape };
            format!("micro_tiling({down}, {across}, {})", micro_tile.uses_mma)
        };
        let (start, call) = match operation {
            Operation::Operand(_) | Operation::Scalar(_) | Operation::Constant(_) => {
                return Vec::new();
            }
            Operation::Map(function, terms) => (
                None,
                format!(
                    "map_step({target}, {}, {})",
                    function as usize,
                    terms.map(matrix).join(", ")
                ),
            ),
            Operation::Product { factors, alpha, beta, addend } => {
                let tiling = micro_tiling(factors[0]);
                let (factors, addend) = (factors.map(matrix).join(", "), matrix(addend));
                (
                    None,
                    format!(
                        "product_step({target}, {tiling}, {alpha}, {factors}, {beta}, {addend})"
                    ),
                )
            }
            Operation::Gram(x) => {
                (None, format!("gram_step({target}, {}, {})", micro_tiling(x), matrix(x)))
            }
            Operation::Cholesky(a) => (Some(a), format!("factor_cholesky({target})")),
            Operation::Lu(a) => (Some(a), format!("lu_step({target})")),
            Operation::Solve { factors, a, b } => (Some(b), solve(factors, &matrix(a), index)),
        };
        let declaration = match tile {
            Some(SharedTile { at, pitch, .. }) => {
                format!("LOCAL_MATRIX(v{index}, {rows}, {cols}, {at}, {pitch})")
            }
            None => format!("PRIVATE_MATRIX(v{index}, {rows}, {cols})"),
        };
        let is_in_place = |term: &Term| tile.is_some() && self.allocation.tiles[term.node] == tile;
        let copy = start.filter(|term| !is_in_place(term));
        let copy = copy.map(|term| format!("copy_step({target}, {})", matrix(term)));
        [declaration].into_iter().chain(copy).chain([call]).collect()
    }

    /// The statements that put a result in the tile that it is staged out from, or without staging, in global memory.
    fn epilogue(&self, slot: usize, node: usize) -> Vec<String> {
        let (own, output) = (self.allocation.tiles[node], self.allocation.outputs[slot]);
        let copy = (output.is_some() || !self.fusion.mapping.is_staged)
            .then(|| format!("copy_step(member, matrix_of(member, out{slot}), v{node})"));
        [self.staged_batch("out", slot, output.or(own))].into_iter().chain(copy).collect()
    }
}

fn solve(factors: Factors, a: &str, b: usize) -> String {
    match factors {
        Factors::Triangle(uplo, diag) => {
            format!(
                "solve_triangle(member, {a}, {}, {}, ONE, v{b})",
                uplo == Uplo::Lower,
                diag == Diag::Unit
            )
        }
        Factors::Cholesky => format!("solve_cholesky(member, {a}, v{b})"),
        Factors::Lu => format!("solve_lu(member, {a}, pivots_after({a}), false, v{b})"),
    }
}
