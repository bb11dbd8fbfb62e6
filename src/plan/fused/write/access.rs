//! The expressions that address the elements of a node, and that make a `Matrix` of them.

use std::borrow::Cow;

use itertools::Itertools;

use super::Writer;
use crate::DType;
use crate::plan::fused::allocation::{Home, Storage, stored_shape, tile_strides};
use crate::plan::team::SharedTile;
use crate::problem::fused::{AXES, Operation, Role, Shape, Strided, Term, View};
use crate::view::Axis;

/// An expression for the index along each axis.
pub(super) type Index<'a> = [Cow<'a, str>; AXES];

pub(super) const ORIGIN: Index<'static> = [const { Cow::Borrowed("0") }; AXES];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Space {
    Private,
    Local,
    /// Global memory that all items share.
    Shared,
    /// Global memory of the team's own item.
    Own,
}

/// How to reach the elements of an array.
pub(super) struct Access {
    pointer: String,
    pub(super) space: Space,
    pub(super) strided: Strided,
    /// What every offset is multiplied by, such as ` * 2`.
    pitch: &'static str,
    dtype: DType,
    is_conjugated: bool,
    /// Whether it is a sequence, whose size the code must not depend on.
    pub(super) is_long: bool,
}

impl Access {
    /// The offset of an element: the array's own, plus each of the expressions in `terms` times its stride.
    fn offset<'a>(&self, terms: impl Iterator<Item = (&'a str, isize)>) -> String {
        let is_global = matches!(self.space, Space::Shared | Space::Own);
        let per_step = self
            .strided
            .per_step
            .iter()
            .map(|(of, stride)| (Cow::Owned(format!("c{of}")), *stride));
        let terms = terms.map(|(index, stride)| (Cow::Borrowed(index), stride)).chain(per_step);
        let products =
            terms.filter(|(index, stride)| *stride != 0 && index != "0").map(|(index, stride)| {
                match stride {
                    1 => index.into_owned(),
                    _ if is_global => format!("(i64){index} * {stride}"),
                    _ => format!("{index} * {stride}"),
                }
            });
        let sum = products
            .chain((self.strided.offset != 0).then(|| self.strided.offset.to_string()))
            .join(" + ");
        match (&sum[..], self.pitch) {
            ("", _) => "0".into(),
            (_, "") => sum,
            (_, pitch) => format!("({sum}){pitch}"),
        }
    }

    pub(super) fn element(&self, index: &Index<'_>) -> String {
        format!(
            "{}[{}]",
            self.pointer,
            self.offset(index.iter().map(|it| &**it).zip(self.strided.strides))
        )
    }

    /// A `Matrix` with these `axes`, which starts at the `shifts` of its other axes.
    pub(super) fn matrix(&self, [rows, cols]: [Axis; 2], shifts: &[(String, isize)]) -> String {
        let start = format!(
            "{} + {}",
            self.pointer,
            self.offset(shifts.iter().map(|(index, stride)| (&**index, *stride)))
        );
        let (sizes, pitch) = (format!("{}, {}", rows.len, cols.len), self.pitch);
        let strides = format!("{}{pitch}, {}{pitch}", rows.stride(), cols.stride());
        let matrix = match self.space {
            Space::Private => format!("with_strides(private_matrix({start}, {sizes}), {strides})"),
            Space::Local => format!("with_strides(local_matrix({start}, {sizes}, 0), {strides})"),
            Space::Shared => format!("global_matrix({start}, {sizes}, {strides})"),
            Space::Own => {
                format!("absent_unless(IS_PRESENT, global_matrix({start}, {sizes}, {strides}))")
            }
        };
        if self.is_conjugated { format!("conjugated({matrix})") } else { matrix }
    }
}

impl Writer<'_> {
    /// Work-items that each have an item interleave their parts of the workspace, so that their accesses coalesce.
    pub(super) fn workspace_pitch(&self) -> &'static str {
        if self.fusion.mapping.home == Home::Registers { " * arguments.count" } else { "" }
    }

    /// The strides of a node's own storage.
    pub(super) fn strides(&self, node: usize) -> [isize; AXES] {
        let (shape, sequences) =
            (stored_shape(self.graph, self.graph.nodes[node]), &self.allocation.sequences);
        match self.allocation.nodes[node] {
            Storage::Operand(slot) => self.forms[slot].strides,
            Storage::Local(tile) => tile_strides(shape, tile, self.graph.dtype),
            Storage::Table(_) => shape.row_major(),
            // The steps of a sequence are its slowest axis, so no stride depends on their number.
            Storage::Workspace(_) if sequences.is_long(node) || sequences.is_streamed(node) => {
                shape.row_major()
            }
            _ => shape.strides_in([1, shape.stacked()[0] as isize]),
        }
    }

    pub(super) fn access(&self, term: Term) -> Access {
        let located = self.graph.locate(term);
        let (node, sequences) = (located.node, &self.allocation.sequences);
        let operand = if let Operation::Operand(slot) = self.graph.nodes[node].operation {
            Some(slot)
        } else {
            None
        };
        let (space, pitch, dtype) = match self.allocation.nodes[node] {
            Storage::None | Storage::Private => (Space::Private, "", self.graph.dtype),
            Storage::Local(_) => (Space::Local, "", self.graph.dtype),
            Storage::Table(_) => (Space::Shared, "", self.graph.dtype),
            Storage::Workspace(_) => (Space::Own, self.workspace_pitch(), self.graph.dtype),
            Storage::Operand(slot) => (self.operand_access(slot).space, "", self.forms[slot].dtype),
        };
        let is_conjugated =
            located.is_conjugated != operand.is_some_and(|slot| self.forms[slot].is_conjugated);
        let is_long = !located.is_streamed()
            && space != Space::Local
            && (sequences.is_long(node) || sequences.is_streamed(node));
        Access {
            pointer: format!("v{node}"),
            space,
            strided: located.view.strided(self.strides(node)),
            pitch,
            dtype,
            is_conjugated,
            is_long,
        }
    }

    pub(super) fn operand_access(&self, slot: usize) -> Access {
        let form = self.forms[slot];
        let space =
            if self.graph.operands[slot].role == Role::Shared { Space::Shared } else { Space::Own };
        let (pointer, strided) =
            (format!("operand{slot}"), Strided { strides: form.strides, ..Strided::default() });
        Access {
            pointer,
            space,
            strided,
            pitch: "",
            dtype: form.dtype,
            is_conjugated: form.is_conjugated,
            is_long: false,
        }
    }

    pub(super) fn tile_access(&self, tile: SharedTile, shape: Shape) -> Access {
        let (pointer, strided) = (
            format!("IN_TEAM({})", tile.at),
            View::whole(shape).strided(tile_strides(shape, tile, self.graph.dtype)),
        );
        Access {
            pointer,
            space: Space::Local,
            strided,
            pitch: "",
            dtype: self.graph.dtype,
            is_conjugated: false,
            is_long: false,
        }
    }

    /// The `number` that is stored in `element`.
    pub(super) fn read(&self, access: &Access, element: String) -> String {
        let value = match access.dtype {
            DType::U8 => format!("from_real({element} != 0)"),
            dtype if dtype != self.graph.dtype => format!("from_real({element})"),
            _ if access.is_conjugated => format!("conjugate({element})"),
            _ => element,
        };
        if self.needs_guard(access) { format!("(IS_PRESENT ? {value} : ZERO)") } else { value }
    }

    pub(super) fn needs_guard(&self, access: &Access) -> bool {
        access.space == Space::Own
            && self.fusion.group_shape.team_size > 1
            && self.fusion.group_shape.teams > 1
    }

    pub(super) fn load(&self, term: Term, index: &Index<'_>) -> String {
        let access = self.access(term);
        self.read(&access, access.element(index))
    }

    /// The statement that stores the `number` in `value`.
    pub(super) fn store(&self, access: &Access, index: &Index<'_>, value: &str) -> String {
        let (guard, element) =
            (if self.needs_guard(access) { "if (IS_PRESENT) " } else { "" }, access.element(index));
        match access.dtype {
            DType::U8 => format!("{guard}{element} = !is_zero({value});"),
            DType::I32 => format!("{guard}{element} = (int)real_part({value});"),
            dtype if dtype != self.graph.dtype => format!("{guard}{element} = real_part({value});"),
            _ => format!("{guard}{element} = {value};"),
        }
    }

    /// A term that is one matrix, as a `Matrix`.
    pub(super) fn matrix(&self, term: Term) -> String {
        let (access, shape) = (self.access(term), self.graph.shape(term));
        // A pivot's address is counted from the start of its column, so even a single row needs a stride.
        let down = if shape.rows() > 1 { access.strided.strides[2] } else { 1 };
        let across =
            if shape.cols() > 1 { access.strided.strides[3] } else { shape.rows() as isize };
        access.matrix([Axis::new(shape.rows(), down), Axis::new(shape.cols(), across)], &[])
    }

    /// All that is stored for node `index`, which may be more than its value, as a `Matrix` of this `shape`.
    pub(super) fn stored_matrix(&self, index: usize, shape: Shape) -> String {
        let [.., down, across] = self.strides(index);
        self.access(Term::of(index))
            .matrix([Axis::new(shape.rows(), down), Axis::new(shape.cols(), across)], &[])
    }
}
