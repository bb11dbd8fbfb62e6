//! Generates a fused program's kernel, as a sequence of the steps in `kernels/fused/steps.h`.

use manymat_device::Source;

use super::allocation::Allocation;
use super::choose::Fusion;
use super::{Form, Problem};
use crate::plan::Hardware;
use crate::plan::source::Entry;
use crate::plan::team::{IN_GLOBAL, IN_LOCAL, IN_PRIVATE, SharedTile};
use crate::problem::fused::{Factors, Node, Operation, Role, Term};
use crate::{DType, Diag, Uplo};

struct Writer<'a> {
    problem: &'a Problem,
    fusion: Fusion,
    allocation: Allocation,
    device: &'a Hardware,
}

pub(super) fn source(problem: &Problem, fusion: Fusion, device: &Hardware) -> Source {
    let (graph, Fusion { group_shape, mapping, needs }) = (&problem.graph, fusion);
    let allocation = Allocation::new(graph, mapping);
    let text = Writer { problem, fusion, allocation, device }.kernel();
    let (entry, spaces) = (Entry::with_text("fused", &text), IN_GLOBAL | IN_LOCAL | IN_PRIVATE);
    let mut source = group_shape.source(&entry, needs, spaces, mapping.in_registers, device);
    source.define("", "IS_STAGED", mapping.is_staged.into());
    source.define("", "USES_MMA", mapping.allows_mma(graph.dtype, device).into());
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
        let graph = &self.problem.graph;
        let nodes = || graph.nodes.iter().copied().enumerate();
        let mut lines = vec!["BEGIN_GROUP(arguments.count, arguments.groups)".to_string()];
        lines.extend(nodes().flat_map(|(index, node)| self.prologue(index, node)));
        lines.push("staging_barrier()".into());
        lines.extend(nodes().flat_map(|(index, node)| self.step(index, node)));
        lines.extend(graph.results().flat_map(|(slot, node)| self.epilogue(slot, node)));
        let info = format!("real_part(get(v{}, 0, 0))", graph.status);
        lines.push(format!("write_status(member, range, status, arguments.status, {info})"));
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
        let [rows, cols] = self.problem.graph.operands[slot].shape;
        let Form { strides: [down, across], is_conjugated, .. } = self.problem.forms[slot];
        format!("{slot}, {rows}, {cols}, {down}, {across}, {is_conjugated}")
    }

    fn staged_batch(&self, name: &str, slot: usize, tile: Option<SharedTile>) -> String {
        let SharedTile { at, pitch, .. } = tile.unwrap_or_default();
        let (layout, is_interleaved) = (self.layout(slot), self.problem.forms[slot].is_interleaved);
        format!("BATCH({name}{slot}, {layout}, {is_interleaved}, {at}, {pitch})")
    }

    /// The statements that declare an operand, scalar or constant, and start to stage it in.
    fn prologue(&self, index: usize, node: Node) -> Vec<String> {
        let graph = &self.problem.graph;
        let scalar = |[re, im]: [String; 2]| vec![format!("SCALAR(v{index}, {re}, {im})")];
        match node.operation {
            Operation::Operand(slot) if graph.operands[slot].role == Role::Shared => {
                vec![format!("BROADCAST_MATRIX(v{index}, {})", self.layout(slot))]
            }
            Operation::Operand(slot) => vec![
                self.staged_batch("in", slot, self.allocation.tiles[index]),
                format!("stage_in(in{slot}, WHOLE)"),
                format!("const Matrix v{index} = matrix_of(member, in{slot})"),
            ],
            Operation::Scalar(slot) => {
                scalar([0, 1].map(|part| format!("arguments.scalars[{slot}][{part}]")))
            }
            Operation::Constant(bits) => scalar(bits.map(|bits| match graph.dtype.real() {
                DType::F64 => format!("double_from_bits((u64){bits:#x})"),
                _ => format!("float_from_bits({:#x}u)", (f64::from_bits(bits) as f32).to_bits()),
            })),
            _ => Vec::new(),
        }
    }

    /// The statements that declare and compute any other node.
    fn step(&self, index: usize, Node { operation, shape }: Node) -> Vec<String> {
        let (graph, mapping, [rows, cols]) = (&self.problem.graph, self.fusion.mapping, shape);
        let (target, tile) = (format!("member, v{index}"), self.allocation.tiles[index]);
        let micro_tiling = |x: Term| {
            let tile = mapping.micro_tile((shape, graph.shape(x)[1]), graph.dtype, self.device);
            let [down, across] = if mapping.in_registers { [1, 1] } else { tile.shape };
            format!("micro_tiling({down}, {across}, {})", tile.uses_mma)
        };
        let mut lines = vec![match tile {
            Some(SharedTile { at, pitch, .. }) => {
                format!("LOCAL_MATRIX(v{index}, {rows}, {cols}, {at}, {pitch})")
            }
            None => format!("PRIVATE_MATRIX(v{index}, {rows}, {cols})"),
        }];
        // Factorisations and solves work in place, so they copy their input unless they have taken over its tile.
        if let Operation::Cholesky(x) | Operation::Lu(x) | Operation::Solve { b: x, .. } = operation
            && (tile.is_none() || self.allocation.tiles[x.node] != tile)
        {
            lines.push(format!("copy_step({target}, {})", matrix(x)));
        }
        lines.push(match operation {
            Operation::Operand(_) | Operation::Scalar(_) | Operation::Constant(_) => {
                return Vec::new();
            }
            Operation::Map(function, terms) => {
                let arguments = terms.map(matrix).join(", ");
                format!("map_step({target}, {}, {arguments})", function as usize)
            }
            Operation::Product { factors: [x, y], alpha, beta, addend } => {
                let (tiling, [x, y, addend]) = (micro_tiling(x), [x, y, addend].map(matrix));
                format!("product_step({target}, {tiling}, {alpha}, {x}, {y}, {beta}, {addend})")
            }
            Operation::Gram(x) => {
                format!("gram_step({target}, {}, {})", micro_tiling(x), matrix(x))
            }
            Operation::Cholesky(_) => format!("factor_cholesky({target})"),
            Operation::Lu(_) => format!("lu_step({target})"),
            Operation::Solve { factors, a, .. } => solve(factors, &matrix(a), index),
        });
        lines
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
            let (is_lower, is_unit) = (uplo == Uplo::Lower, diag == Diag::Unit);
            format!("solve_triangle(member, {a}, {is_lower}, {is_unit}, ONE, v{b})")
        }
        Factors::Cholesky => format!("solve_cholesky(member, {a}, v{b})"),
        Factors::Lu => format!("solve_lu(member, {a}, pivots_after({a}), false, v{b})"),
    }
}
