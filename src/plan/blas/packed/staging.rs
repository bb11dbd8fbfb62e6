//! The layout of an operand's matrices in local memory, for `Staging` in `kernels/blas/stage.h`.

use manymat_device::Source;

use super::shape::Shape;
use crate::plan::Hardware;
use crate::plan::blas::problem::{PACKET_BYTES, Product, Structure};
use crate::plan::search::power_of_two_in;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Staging {
    pub(super) lines_are_cols: bool,
    pub(super) line_pitch: usize,
    pub(super) item_pitch: usize,
    /// The elements in a packet.
    pub(super) width: usize,
    /// The most elements of a line that one aligned read of local memory can take.
    pub(super) read_width: usize,
    /// Whether the matrices have no gaps in global memory. If they are indirect, there may be gaps between them.
    pub(super) is_dense: bool,
    pub(super) is_shared: bool,
    /// The packets of one matrix.
    pub(super) packets: usize,
    /// The size in local memory, rounded up to whole packets.
    pub(super) bytes: usize,
}

impl Staging {
    /// The layout of X, Y or C, which `index` numbers from zero.
    pub(super) fn new(product: &Product, index: usize, shape: Shape, device: &Hardware) -> Self {
        let (operand, types, is_factor) = (product.operands()[index], product.types, index < 2);
        // The size of an element in local memory, and the most elements in a packet of global memory.
        let (element_bytes, widest) = match operand.triangle {
            _ if is_factor => (types.input.size(), PACKET_BYTES / types.input.size()),
            Some(_) => (types.number.size(), 1),
            None => (types.number.size(), PACKET_BYTES / types.output.size()),
        };
        // Whether neighbouring work-items touch different lines at once.
        let crosses_lines =
            !is_factor || !operand.lines_are_cols() || operand.structure != Structure::General;
        let [line, lines] = operand.line_axes();
        let (len, packet) = (line.len * lines.len, PACKET_BYTES / element_bytes);
        let is_shared = is_factor && operand.is_shared();
        let items = if is_shared { 1 } else { shape.items };
        let is_dense = (line.len == 1 || line.stride() == 1)
            && (lines.len == 1 || lines.stride() == line.len as isize)
            && (is_shared
                || operand.is_indirect
                || product.inner_axes() == 0 && operand.item_stride == len as isize);

        let in_lines = operand.line_width().min(widest);
        let across_lines = match (is_dense, is_shared) {
            (false, _) => 1,
            _ if operand.is_indirect => power_of_two_in(len, operand.alignment.min(widest)),
            (true, true) => operand.alignment.min(widest),
            (true, false) => power_of_two_in(items * len, operand.alignment.min(widest)),
        };
        let (width, line_pitch, item_pitch) = if across_lines > in_lines {
            (across_lines, line.len, len)
        } else if !shape.may_pad {
            (in_lines, line.len, len)
        } else {
            // A pitch that is an odd multiple of the widest read puts successive lines in different banks.
            let unit = power_of_two_in(line.len, packet).max(in_lines);
            let odd = |len: usize| ((len / unit) | 1) * unit;
            let spans_banks = lines.len > 1 && len * element_bytes > device.arch.bank_row_bytes;
            let line_pitch = if crosses_lines && spans_banks { odd(line.len) } else { line.len };
            let item_len = line_pitch * lines.len;
            (in_lines, line_pitch, if items > 1 { odd(item_len) } else { item_len })
        };
        let bytes = (items * item_pitch * element_bytes).next_multiple_of(PACKET_BYTES);
        Self {
            lines_are_cols: operand.lines_are_cols(),
            line_pitch,
            item_pitch,
            width,
            read_width: power_of_two_in(line.len | line_pitch | item_pitch, packet),
            is_dense,
            is_shared,
            packets: len / width,
            bytes,
        }
    }

    /// Where an element is in local memory, in elements.
    pub(super) fn offset(&self, item: usize, row: usize, col: usize) -> usize {
        let (line, along) = if self.lines_are_cols { (col, row) } else { (row, col) };
        (if self.is_shared { 0 } else { item * self.item_pitch }) + line * self.line_pitch + along
    }

    pub(super) fn define(&self, source: &mut Source, prefix: &'static str, start: usize) {
        source.define(prefix, "AT", start as i64);
        source.define(prefix, "LINE_PITCH", self.line_pitch as i64);
        source.define(prefix, "ITEM_PITCH", self.item_pitch as i64);
        source.define(prefix, "WIDTH", self.width as i64);
        source.define(prefix, "READ_WIDTH", self.read_width as i64);
        source.define(prefix, "DENSE", self.is_dense.into());
        source.define(prefix, "SHARED", self.is_shared.into());
    }
}
