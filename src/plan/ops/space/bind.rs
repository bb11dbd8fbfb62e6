//! Passing an iteration space to a kernel, as macros and arguments.

use manymat_device::Source;

use super::{Content, IterSpace, SpaceAxis, Width};
use crate::plan::schedule::{Argument, Word};
use crate::plan::source::type_code;
use crate::problem::ops::Slot;

/// Indices and offsets below this use 32-bit arithmetic. The margin allows for tiles that overhang an edge.
const NARROW_LIMIT: usize = 1 << 30;
const COUNTER_CODE: i64 = 14;

impl IterSpace {
    /// Defines the macros and returns the arguments. `indices` bounds the linear indices that the kernel computes.
    pub(in crate::plan::ops) fn bind(&self, source: &mut Source, indices: usize) -> Vec<Argument> {
        let extent = |operand: usize| {
            let end =
                |axis: &SpaceAxis| axis.len.saturating_mul(axis.strides[operand].unsigned_abs());
            self.axes.iter().map(end).fold(0, usize::saturating_add)
        };
        let extents =
            (0..self.operands.len()).map(extent).chain(self.axes.iter().map(|axis| axis.len));
        let is_wide = extents.chain([indices]).any(|extent| extent >= NARROW_LIMIT);
        let mut scalars = self.scalars.clone();
        scalars.extend(self.chain.iter().flat_map(|(step, _)| step.scalars));
        // C has no empty arrays.
        scalars.push(Word::Fixed(0));
        source.define_all([
            ("AXES", self.axes.len()),
            ("OPERANDS", self.operands.len()),
            ("SCALARS", scalars.len()),
            ("WIDE_INDICES", is_wide.into()),
            ("VEC_LEN", self.vec_len),
            ("PEELS", self.peels.into()),
            ("PREDICATED", self.is_predicated.into()),
            ("POST_STEPS", self.chain.len()),
            ("POST_SCALAR", self.scalars.len()),
        ]);
        let types = self.operands.iter().map(|(content, _)| match content {
            Content::Absent => 0,
            Content::Counter => COUNTER_CODE + 1,
            Content::Memory { dtype, .. } => type_code(*dtype) + 1,
        });
        let vec_axis =
            |&(_, width): &_| if let Width::Vector(axis) = width { axis as i64 } else { 0 };
        let accesses = (0..self.operands.len()).map(|operand| self.access(operand) as i64);
        source.define("", "TYPES", digits(types));
        source.define("", "ACCESSES", digits(accesses));
        source.define("", "VEC_AXES", digits(self.operands.iter().map(vec_axis)));
        source.define("", "POST_KINDS", digits(self.chain.iter().map(|(step, _)| step.code())));
        let tensors =
            self.chain.iter().map(|(_, operand)| operand.map_or(0, |operand| operand as i64));
        source.define("", "POST_TENSORS", digits(tensors));

        self.arguments(scalars, is_wide)
    }

    /// The kernel's `Geometry`, followed by each operand's buffer.
    fn arguments(&self, scalars: Vec<Word>, is_wide: bool) -> Vec<Argument> {
        let bind = |&(content, _): &(Content, Width)| match content {
            Content::Memory { slot, offset, is_written, .. } => {
                let access = if is_written { Argument::Write } else { Argument::Read };
                (Word::Offset(slot, offset), access(slot))
            }
            _ => (Word::Fixed(0), Argument::Read(Slot::Operand(0))),
        };
        let (mut words, memory): (Vec<_>, Vec<_>) = self.operands.iter().map(bind).unzip();
        words.extend(scalars);
        let strides = |operand| self.axes.iter().map(move |axis| axis.strides[operand] as i64);
        let lens = self.axes.iter().flat_map(|axis| divisor(axis.len));
        let indexing: Vec<_> = lens.chain((0..self.operands.len()).flat_map(strides)).collect();
        // Some devices allow only 1 KiB of arguments, so 32-bit indices are packed two to a word.
        let pack = |word: &[i64]| match *word {
            [low, high] => high << 32 | low & 0xffff_ffff,
            _ => word[0],
        };
        words.extend(indexing.chunks(if is_wide { 1 } else { 2 }).map(pack).map(Word::Fixed));
        [Argument::Words(words)].into_iter().chain(memory).collect()
    }
}

/// Packs values as hexadecimal digits, least significant first.
fn digits(values: impl DoubleEndedIterator<Item = i64>) -> i64 {
    values.rev().fold(0, |packed, digit| packed << 4 | digit)
}

/// The length, and the multiplier and shift that divide by it (Granlund and Montgomery, 1994).
fn divisor(len: usize) -> [i64; 3] {
    let narrow = len.clamp(1, NARROW_LIMIT) as u64;
    let shift = narrow.next_power_of_two().ilog2();
    [len as i64, (1u64 << (31 + shift)).div_ceil(narrow) as i64, shift.into()]
}
