//! The shapes of ragged batches, and the operands that they describe.

use std::collections::VecDeque;
use std::ffi::c_int;

use manymat::interop::bindings::Mutex;
use manymat::ragged::{self, Placement, View, ViewMut};
use manymat::{Any, Buffer, Order};

use crate::argument::{HostArray, HostOutput, Named, Pointer, Size, arguments};
use crate::call::Call;
use crate::export::export;
use crate::status::{Failure, Result};

/// The number of offsets for which a table keeps its moved copy.
const OFFSETS_KEPT: usize = 32;

/// What a `manymatShapes_t` points to.
pub struct Description {
    matrices: Table,
    /// A column for each matrix, with as many rows as the matrix.
    pivots: Table,
}

impl Description {
    pub fn count(&self) -> usize {
        self.matrices.shapes.count()
    }
}

/// Shapes whose offsets count from the caller's pointer.
struct Table {
    shapes: ragged::Shapes,
    /// The lowest offset of a matrix that is not empty.
    start: usize,
    /// The caller's pointer may be anywhere in its buffer, but a ragged view counts from the buffer's start. These
    /// are the shapes moved by recent offsets. Plans are cached in them, so they must outlive a call.
    moved: Mutex<VecDeque<(usize, ragged::Shapes)>>,
}

impl Table {
    fn new(shapes: ragged::Shapes) -> Self {
        let occupied = shapes.placements().filter(|placement| !placement.shape.contains(&0));
        let start = occupied.map(|placement| placement.offset).min().unwrap_or(0);
        Self { shapes, start, moved: Mutex::default() }
    }

    /// The shapes with their lowest matrix at `start`.
    fn starting_at(&self, start: usize) -> Result<ragged::Shapes> {
        if start == self.start {
            return Ok(self.shapes.clone());
        }
        let mut moved = self.moved.lock();
        if let Some((_, shapes)) = moved.iter().find(|(known, _)| *known == start) {
            return Ok(shapes.clone());
        }
        let shapes = ragged::Shapes::from_parts(self.shapes.placements().map(|placement| {
            Placement { offset: placement.offset.saturating_sub(self.start) + start, ..placement }
        }))?;
        moved.truncate(OFFSETS_KEPT - 1);
        moved.push_front((start, shapes.clone()));
        Ok(shapes)
    }
}

/// Ragged matrices that lie within their allocation, and that do not overlap any other operand unless both are inputs.
pub struct RaggedOperand {
    buffer: Buffer<Any>,
    shapes: ragged::Shapes,
}

impl RaggedOperand {
    pub fn view(&self) -> manymat::Result<View<'_, Any>> {
        View::from_parts(&self.buffer, &self.shapes)
    }

    pub fn view_mut(&mut self) -> manymat::Result<ViewMut<'_, Any>> {
        ViewMut::from_parts(&mut self.buffer, &self.shapes)
    }
}

impl Call {
    pub fn ragged(&self, pointer: Pointer, shapes: &Description) -> Result<RaggedOperand> {
        self.placed(pointer, &shapes.matrices)
    }

    /// The pivots of matrices that have these `shapes`.
    pub fn ragged_pivots(&self, pointer: Pointer, shapes: &Description) -> Result<RaggedOperand> {
        self.placed(pointer, &shapes.pivots)
    }

    /// For the overlap check, the operand occupies everything from its lowest element to its highest.
    fn placed(&self, pointer: Pointer, table: &Table) -> Result<RaggedOperand> {
        let address = match pointer.address {
            0 => 0,
            address => address.saturating_add(table.start.saturating_mul(pointer.dtype.size())),
        };
        let len = table.shapes.space() - table.start;
        let span = self.array(Pointer { address, ..pointer }, [1, len, 1], [0, 1, 0])?;
        let mut operand =
            RaggedOperand { shapes: table.starting_at(span.offset)?, buffer: span.buffer };
        if pointer.is_written
            && let Err(error) = operand.view_mut()
        {
            return Err(Failure::invalid(pointer.name, format!("is invalid: {error}")));
        }
        Ok(operand)
    }
}

arguments! {
    Shapes(*const Description) -> &'static Description = |at, name| {
        // SAFETY: they are shapes that have not been destroyed.
        unsafe { at.as_ref() }.ok_or_else(|| Failure::null(name))
    };
    /// Shapes that the function destroys.
    OwnedShapes(*mut Description) -> Box<Description> = |at, name| match at.is_null() {
        true => Err(Failure::null(name)),
        // SAFETY: they are from `CreateShapes`, and are not used again.
        false => Ok(unsafe { Box::from_raw(at) }),
    };
}

type NewShapes = HostOutput<*mut Description>;

/// Element `item` of a host array, which must be at least `min`. It is `None` if the array is null.
///
/// # Safety
/// The array must be null, or have that element.
unsafe fn element<T: Copy + Into<i64>>(
    array: Named<*const T>,
    item: usize,
    min: usize,
) -> Result<Option<usize>> {
    if array.value.is_null() {
        return Ok(None);
    }
    // SAFETY: the caller guarantees that the element exists.
    let value = unsafe { array.value.add(item).read_unaligned() }.into();
    if value < min as i64 {
        let reason = format!("is {value} for matrix {item}, but must be at least {min}");
        return Err(Failure::invalid(array.name, reason));
    }
    Ok(Some(value as usize))
}

export! {
    /// Describes count column-major matrices of differing sizes. The arrays are in host memory, and are copied.
    /// Matrix i starts offsets[i] elements after the pointer that you pass to a routine. If offsets is null, each
    /// matrix follows the one before it. If lds is null, the columns are not padded. Plans are cached in the
    /// shapes, so create them once and reuse them.
    fn CreateShapes(
        shapes: NewShapes, count: Size, rows: HostArray<c_int>, cols: HostArray<c_int>, lds: HostArray<c_int>,
        offsets: HostArray<i64>,
    ) {
        let mut end = 0usize;
        // SAFETY: each array is null, or has `count` elements.
        let placements = Result::<Vec<_>>::from_iter((0..count).map(|item| unsafe {
            let [rows, cols] = [rows, cols].map(|lens| element(lens, item, 0)?.ok_or_else(|| Failure::null(lens.name)));
            let shape @ [rows, cols] = [rows?, cols?];
            let ld = element(lds, item, rows.max(1))?.unwrap_or(rows);
            let offset = element(offsets, item, 0)?.unwrap_or(end);
            end = offset.saturating_add(ld * cols);
            Ok(Placement { offset, shape, strides: [1, ld as isize] })
        }))?;
        let pivots = ragged::Shapes::packed(placements.iter().map(|it| [it.shape[0], 1]), Order::ColMajor)?;
        let matrices = Table::new(ragged::Shapes::from_parts(placements)?);
        shapes.write(Box::into_raw(Box::new(Description { matrices, pivots: Table::new(pivots) })));
        Ok(())
    }

    /// Destroys shapes. Work that has been enqueued with them continues.
    fn DestroyShapes(shapes: OwnedShapes) {
        drop(shapes);
        Ok(())
    }
}
