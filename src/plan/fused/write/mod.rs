//! Generates a fused program's kernel, from the building blocks in `kernels/fused/steps.h`.
//!
//! Node n is the array or pointer `vn`, and the position of the loop that begins at node n is `cn`. The numbers of steps,
//! and the offsets that depend on them, are in a table rather than in the code. So all lengths share a kernel.

mod access;
mod elementwise;
mod routines;

use std::fmt::Write;

use itertools::Itertools;
use manymat_device::{Arg, Source};

use super::allocation::{Allocation, Home, Storage, has_row_major_tile, stored_shape};
use super::choose::Fusion;
use super::locations::Locations;
use super::{Problem, scalar};
use crate::plan::Hardware;
use crate::plan::schedule::Schedule;
use crate::plan::source::{Entry, scalar_bytes};
use crate::plan::team::{IN_GLOBAL, IN_LOCAL, IN_PRIVATE, SharedTile};
use crate::problem::fused::{Form, Graph, Node, Operation, Role, Term, from_bits};
use crate::{DType, c64};

struct Writer<'a> {
    problem: &'a Problem,
    graph: &'a Graph,
    forms: Vec<Form>,
    fusion: Fusion,
    allocation: Allocation,
    device: &'a Hardware,
    text: String,
    /// The kernel's table of lengths and offsets.
    lengths: Vec<i64>,
}

/// A kernel, and what it needs besides the operands.
pub(super) struct Kernel {
    pub(super) source: Source,
    lengths: Vec<i64>,
    constants: Vec<u8>,
    workspace_len: usize,
}

/// Adds the kernel of `fusion` to `schedule`.
pub(super) fn lower(
    problem: &Problem,
    locations: &Locations,
    fusion: Fusion,
    device: &Hardware,
    schedule: &mut Schedule,
) {
    let Kernel { source, lengths, constants, workspace_len } = Kernel::new(problem, fusion, device);
    let (graph, teams, scalars) =
        (&problem.graph, fusion.group_shape.teams, problem.graph.scalars.len());
    let pair = if graph.dtype.real() == DType::F64 { DType::C64 } else { DType::C32 };
    let workspace = (workspace_len > 0).then(|| schedule.temporary(graph.dtype, workspace_len));
    let tables = [
        (!lengths.is_empty()).then(|| schedule.table(&lengths)),
        (!constants.is_empty()).then(|| schedule.table(&constants)),
    ];
    let item_stride = if fusion.mapping.home == Home::Registers { 1 } else { workspace_len as i64 };
    let written = graph.operands.iter().map(|operand| operand.role.is_written()).chain([true]);
    let operands =
        locations.operands.iter().chain([&locations.status]).copied().zip(written).collect_vec();
    schedule.launch(source, true, move |chunk, launcher| {
        let (count, groups) = (chunk.call.count(), chunk.call.count().div_ceil(teams));
        // `Arguments` of `fused/steps.h`. C has no empty arrays, so there is at least one scalar.
        let layouts = operands
            .iter()
            .map(|(it, _)| [chunk.locate(it.slot).1 as i64, 0, it.item_stride(chunk) as i64]);
        let in_workspace =
            [workspace.map_or(0, |slot| chunk.locate(slot).1 as i64), 0, item_stride];
        let words = [count as i64, groups as i64]
            .into_iter()
            .chain(layouts.chain([in_workspace]).flatten());
        let values =
            (0..scalars).map(|index| scalar(index).value(chunk)).pad_using(1, |_| c64::ZERO);
        let mut bytes: Vec<u8> = words.flat_map(i64::to_ne_bytes).collect();
        bytes.extend(values.flat_map(|value| scalar_bytes(pair, value)));
        let memory = operands
            .iter()
            .map(|(it, is_written)| (it.slot, *is_written))
            .chain(workspace.map(|slot| (slot, true)));
        let memory = memory.chain(tables.into_iter().flatten().map(|slot| (slot, false)));
        let arguments = memory.map(|(slot, is_written)| chunk.argument(slot, is_written));
        launcher.launch(groups, &[Arg::Value(&bytes)].into_iter().chain(arguments).collect_vec())
    });
}

impl Kernel {
    pub(super) fn new(problem: &Problem, fusion: Fusion, device: &Hardware) -> Self {
        let (graph, Fusion { group_shape, mapping, needs }) = (&*problem.graph, fusion);
        let (allocation, forms, text, lengths) =
            (Allocation::new(problem, mapping), problem.item_forms(), String::new(), Vec::new());
        let mut writer =
            Writer { problem, graph, forms, fusion, allocation, device, text, lengths };
        writer.body();
        let (constants, workspace_len) = (writer.constants(), writer.allocation.workspace_len);
        let further = [
            (workspace_len > 0, "GLOBAL number* workspace"),
            (!writer.lengths.is_empty(), "GLOBAL const i64* lengths"),
            (!constants.is_empty(), "GLOBAL number* constants"),
        ];
        let memory = (0..graph.operands.len())
            .map(|slot| format!("GLOBAL {}* memory{slot}", writer.element_type(slot)));
        let memory = memory
            .chain(["GLOBAL int* status".into()])
            .chain(further.into_iter().filter(|it| it.0).map(|it| it.1.into()));
        let text = format!(
            "#include \"fused/steps.h\"\nSUBGROUP_KERNEL fused(Arguments arguments, {}, i64 first_group) {{\n{}}}",
            memory.format(", "),
            writer.text
        );
        let (entry, spaces) = (Entry::with_text("fused", &text), IN_GLOBAL | IN_LOCAL | IN_PRIVATE);
        let mut source =
            group_shape.source(&entry, needs, spaces, mapping.home == Home::Registers, device);
        source.define("", "IS_STAGED", mapping.is_staged.into());
        source.define("", "USES_MMA", mapping.allows_mma(graph.dtype, device).into());
        source.define("", "HAS_SQUARE_ROOT", graph.has_square_root().into());
        source.define("", "OPERANDS", graph.operands.len() as i64);
        source.define("", "SCALARS", graph.scalars.len() as i64);
        let has_reals =
            graph.nodes.iter().any(|node| matches!(node.operation, Operation::Decompose { .. }));
        if has_reals && mapping.home != Home::Global {
            source.define("", "REALS_IN_LOCAL", 1);
        }
        Self { source, lengths: writer.lengths, constants, workspace_len }
    }
}

impl Writer<'_> {
    fn line(&mut self, text: impl std::fmt::Display) {
        // Writing to a string cannot fail.
        let _ = writeln!(self.text, "{text}");
    }

    /// An expression for a `value` that depends on the length of a sequence.
    fn length(&mut self, value: usize) -> String {
        self.lengths.push(value as i64);
        format!("lengths[{}]", self.lengths.len() - 1)
    }

    fn element_type(&self, slot: usize) -> &'static str {
        match self.forms[slot].dtype {
            DType::U8 => "u8",
            DType::U32 => "u32",
            DType::I32 => "int",
            dtype if dtype == self.graph.dtype => "number",
            _ => "real",
        }
    }

    fn literal(&self, bits: [u64; 2]) -> String {
        let [re, im] = bits.map(|bits| match self.graph.dtype.real() {
            DType::F64 => format!("double_from_bits((u64){bits:#x})"),
            _ => format!("float_from_bits({:#x}u)", (f64::from_bits(bits) as f32).to_bits()),
        });
        format!("from_parts({re}, {im})")
    }

    /// The constant arrays that are in global memory, one after another.
    fn constants(&self) -> Vec<u8> {
        let tables =
            self.graph.nodes.iter().zip(&self.allocation.nodes).filter_map(|pair| match pair {
                (Node { operation: Operation::Table(table), .. }, Storage::Table(_)) => {
                    Some(self.graph.tables[*table].iter())
                }
                _ => None,
            });
        tables.flatten().flat_map(|&bits| scalar_bytes(self.graph.dtype, from_bits(bits))).collect()
    }

    fn body(&mut self) {
        let graph = self.graph;
        self.line("BEGIN_GROUP(arguments.count, arguments.groups);");
        for (slot, operand) in graph.operands.iter().enumerate() {
            let start = match operand.role {
                Role::Shared => format!("arguments.operands[{slot}].offset"),
                _ => format!("ITEM_IN(arguments.operands[{slot}])"),
            };
            self.line(format!(
                "GLOBAL {}* const operand{slot} = memory{slot} + {start}; (void)operand{slot};",
                self.element_type(slot)
            ));
        }
        (0..graph.nodes.len())
            .filter(|&index| graph.nodes[index].operation.is_given())
            .for_each(|index| self.given(index));
        self.line("staging_barrier();");
        self.line(if self.can_run_without_item() {
            "{"
        } else {
            "if (TEAM_SIZE > 1 || HAS_ITEM) {"
        });
        for number in 0..self.allocation.clusters.len() {
            let (nodes, is_elementwise) = (
                self.allocation.clusters[number].nodes.clone(),
                self.allocation.clusters[number].is_elementwise,
            );
            nodes.iter().for_each(|&index| self.declare(index));
            if is_elementwise { self.cluster(&nodes) } else { self.step(nodes[0]) }
        }
        graph.results().for_each(|(slot, node)| self.result(slot, node));
        let status = self.load(Term::of(graph.status), &access::ORIGIN);
        self.line(format!(
            "write_status(member, range, status, arguments.status, (int)real_part({status}));\n}}"
        ));
        self.line("staging_barrier();");
        for (slot, _) in graph.results() {
            if let Some(&tile) = self.allocation.outputs.get(&slot) {
                self.staged_batch("out", slot, tile);
                self.line(format!("stage_out(out{slot}, WHOLE);"));
            }
        }
    }

    /// Whether a team without an item can harmlessly compute on whatever its tiles hold. That saves a divergent branch
    /// around the program, which would cost many registers by keeping the staging out of the uniform ones.
    fn can_run_without_item(&self) -> bool {
        let graph = self.graph;
        let is_harmless = |(node, storage): (&Node, &Storage)| match (node.operation, *storage) {
            (
                Operation::Begin { .. } | Operation::Decompose { .. } | Operation::Gather { .. },
                _,
            ) => false,
            (_, Storage::Workspace(_)) => false,
            (_, Storage::Operand(slot)) => graph.operands[slot].role == Role::Shared,
            _ => true,
        };
        graph.nodes.iter().zip(&self.allocation.nodes).all(is_harmless)
            && graph.results().all(|(slot, _)| self.allocation.outputs.contains_key(&slot))
    }

    fn staged_batch(&mut self, name: &str, slot: usize, SharedTile { at, pitch, .. }: SharedTile) {
        let (shape, form) = (self.problem.item_shape(slot), self.forms[slot]);
        let (mut lens, mut strides) =
            (shape.stacked(), form.stacked_strides(shape).unwrap_or_default());
        if has_row_major_tile(shape, self.graph.dtype) {
            lens.reverse();
            strides.reverse();
        }
        let ([rows, cols], [down, across]) = (lens, strides);
        let is_interleaved = form.is_interleaved;
        self.line(format!("BATCH({name}{slot}, {slot}, {rows}, {cols}, {down}, {across}, {is_interleaved}, {at}, {pitch});"));
    }

    fn declare(&mut self, index: usize) {
        let declaration = match self.allocation.nodes[index] {
            Storage::None => return,
            Storage::Private => format!(
                "number v{index}[{}];",
                stored_shape(self.graph, self.graph.nodes[index]).elements()
            ),
            Storage::Local(tile) => format!("LOCAL number* const v{index} = IN_TEAM({});", tile.at),
            Storage::Operand(slot) => {
                format!("GLOBAL {}* const v{index} = operand{slot};", self.element_type(slot))
            }
            Storage::Table(at) => format!("GLOBAL number* const v{index} = constants + {at};"),
            Storage::Workspace(at) => {
                let at = self.length(at);
                format!(
                    "GLOBAL number* const v{index} = workspace + ITEM_IN(arguments.workspace) + {at}{};",
                    self.workspace_pitch()
                )
            }
        };
        // A program need not use all that it declares, or all the results of a decomposition.
        self.line(format!("{declaration} (void)v{index};"));
    }

    /// Declares an operand, a scalar or a constant, and starts to stage it in.
    fn given(&mut self, index: usize) {
        self.declare(index);
        let Node { operation, shape, .. } = self.graph.nodes[index];
        match (operation, self.allocation.nodes[index]) {
            (Operation::Operand(slot), Storage::Local(tile)) => {
                self.staged_batch("in", slot, tile);
                self.line(format!("stage_in(in{slot}, WHOLE);"));
            }
            (Operation::Scalar(slot), _) => {
                self.line(format!("v{index}[0] = from_parts(arguments.scalars[{slot}][0], arguments.scalars[{slot}][1]);"));
            }
            (Operation::Constant(bits), _) => {
                self.line(format!("v{index}[0] = {};", self.literal(bits)))
            }
            (Operation::Table(table), Storage::Private) => {
                for (at, &bits) in shape.indices().zip(self.graph.tables[table].iter()) {
                    let offset: isize = at
                        .into_iter()
                        .zip(self.strides(index))
                        .map(|(at, stride)| at as isize * stride)
                        .sum();
                    self.line(format!("v{index}[{offset}] = {};", self.literal(bits)));
                }
            }
            _ => {}
        }
    }

    /// A step that is not a cluster of elementwise nodes.
    fn step(&mut self, index: usize) {
        match self.graph.nodes[index].operation {
            Operation::Blank => {}
            Operation::Begin { steps, is_reversed, condition } => {
                let steps = self.length(steps);
                self.line(format!("NO_UNROLL for (int step{index} = 0, steps{index} = (int){steps}; step{index} < steps{index}; ++step{index}) {{"));
                let position = if is_reversed {
                    format!("steps{index} - 1 - step{index}")
                } else {
                    format!("step{index}")
                };
                self.line(format!("const int c{index} = {position}; (void)c{index};"));
                if let Some(condition) = condition {
                    let is_running = self.load(condition, &access::ORIGIN);
                    self.line(format!(
                        "if (!takes_step(member, IS_PRESENT && !is_zero({is_running}))) break;"
                    ));
                }
            }
            Operation::End(_) => self.line("}"),
            Operation::Assign { to, from } => self.copy(self.access(to), from),
            Operation::Reduce(how, x) => self.reduce_in_team(index, how, x),
            _ => self.routine(index),
        }
    }

    /// Puts a result in the tile that it is staged out from, or without one, in global memory.
    fn result(&mut self, slot: usize, node: usize) {
        let (own, shape) = (self.allocation.nodes[node], self.graph.nodes[node].shape);
        match self.allocation.outputs.get(&slot).copied() {
            Some(tile) if own == Storage::Local(tile) => {}
            None if own == Storage::Operand(slot) => {}
            Some(tile) => self.copy(self.tile_access(tile, shape), Term::of(node)),
            None => self.copy(self.operand_access(slot), Term::of(node)),
        }
    }
}
