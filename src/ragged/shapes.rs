//! The sizes and positions of the matrices of a ragged batch.

use std::fmt;
use std::sync::Arc;

use itertools::iproduct;
use manymat_device::process::Mutex;

use crate::plan::PlanCache;
use crate::plan::ragged::{Place, Shared};
use crate::view::zeroed_vec;
use crate::{Error, Layout, Order, Result};

/// The number of plans that one set of shapes keeps.
const PLANS_KEPT: usize = 32;
/// Kernels count rows and columns in an `int`, with room for a last step.
const LONGEST_SIDE: usize = 1 << 30;

/// Where one matrix is: its element (i, j) is at `offset + i·strides[0] + j·strides[1]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Placement {
    /// In elements, from the start of the buffer.
    pub offset: usize,
    /// Rows and columns, each from 0 to 2³⁰.
    pub shape: [usize; 2],
    /// From row to row, and from column to column.
    pub strides: [isize; 2],
}

/// The sizes and places of a batch's matrices. They never change, and clones share the plans made for them.
#[derive(Clone)]
pub struct Shapes(pub(super) Arc<Table>);

pub(super) struct Table {
    pub(super) places: Shared<Arc<Vec<Place>>>,
    /// The number of elements of all matrices.
    pub(super) elements: usize,
    space: usize,
    disjointness: Mutex<Option<Result<()>>>,
    /// The plans of the calls that write to these shapes.
    pub(super) plans: Shared<Arc<PlanCache>>,
}

impl Placement {
    fn of(place: Place) -> Self {
        let strides = place.strides.map(|stride| stride as isize);
        Self { offset: place.offset as usize, shape: place.shape(), strides }
    }

    fn layout(self) -> Result<Layout> {
        Layout::of_axes(&self.shape, self.strides.into_iter())
    }

    /// The position in the buffer of one of its elements.
    pub(super) fn position(self, row: usize, col: usize) -> usize {
        self.offset
            .wrapping_add_signed(row as isize * self.strides[0] + col as isize * self.strides[1])
    }

    /// Returns it in the form that kernels take, with the length of the shortest buffer that holds it.
    fn checked(self) -> Result<(Place, usize)> {
        if self.shape.iter().any(|&side| side > LONGEST_SIDE) {
            return Err(Error::shape(
                "shapes",
                &self.shape,
                format!("no side may exceed {LONGEST_SIDE}"),
            ));
        }
        let layout = self.layout()?;
        layout.check_within(self.offset, isize::MAX as usize)?;
        let end = if layout.is_empty() { 0 } else { self.offset + layout.reach().1 as usize + 1 };
        // An offset or stride that leads to no element is replaced, so that it cannot overflow.
        let stride = |axis: usize| {
            if end > 0 && self.shape[axis] > 1 { self.strides[axis] as i64 } else { 1 }
        };
        let (offset, sides) =
            (if end > 0 { self.offset as i64 } else { 0 }, self.shape.map(|side| side as i64));
        Ok((Place { offset, sides, strides: [0, 1].map(stride) }, end))
    }
}

impl Shapes {
    /// Matrices of these `[rows, cols]`, one after another without gaps.
    pub fn packed(shapes: impl IntoIterator<Item = [usize; 2]>, order: Order) -> Result<Self> {
        let mut end = 0usize;
        let shapes = Self::from_parts(shapes.into_iter().map(|shape @ [rows, cols]| {
            let strides =
                if order == Order::ColMajor { [1, rows as isize] } else { [cols as isize, 1] };
            let offset = end;
            end = end.saturating_add(rows.saturating_mul(cols));
            Placement { offset, shape, strides }
        }))?;
        *shapes.0.disjointness.lock() = Some(Ok(()));
        Ok(shapes)
    }

    /// Matrices anywhere in a buffer. They may overlap, unless they are written.
    pub fn from_parts(placements: impl IntoIterator<Item = Placement>) -> Result<Self> {
        let (mut places, mut elements, mut space) = (Vec::new(), 0usize, 0);
        for (item, placement) in placements.into_iter().enumerate() {
            let (place, end) =
                placement.checked().map_err(|error| error.about(&format!("matrix {item}")))?;
            places.push(place);
            elements = elements.saturating_add(placement.shape[0] * placement.shape[1]);
            space = end.max(space);
        }
        let (places, plans) =
            (Shared::new(places.into()), Shared::new(PlanCache::new(PLANS_KEPT).into()));
        Ok(Self(Arc::new(Table { places, elements, space, disjointness: Mutex::default(), plans })))
    }

    /// The number of matrices.
    pub fn count(&self) -> usize {
        self.0.places.value.len()
    }

    /// The length of the shortest buffer that holds them.
    pub fn space(&self) -> usize {
        self.0.space
    }

    /// Where each is. An offset or stride that leads to no element may differ from what was given.
    pub fn placements(&self) -> impl ExactSizeIterator<Item = Placement> {
        self.0.places.value.iter().copied().map(Placement::of)
    }

    pub(super) fn check_within(&self, len: usize) -> Result<()> {
        if self.space() <= len {
            return Ok(());
        }
        self.placements().enumerate().try_for_each(|(item, placement)| {
            let outcome = placement.layout()?.check_within(placement.offset, len);
            outcome.map_err(|error| error.about(&format!("matrix {item}")))
        })
    }

    /// Refuses matrices of which two elements are one. Blocks of a larger matrix interleave, so it marks each.
    pub(super) fn check_disjoint(&self) -> Result<()> {
        let check = || {
            let mut marks = zeroed_vec::<u8>(self.space().div_ceil(8))?;
            for (item, placement) in self.placements().enumerate().filter(|(_, it)| it.shape[0] > 0)
            {
                for (col, row) in iproduct!(0..placement.shape[1], 0..placement.shape[0]) {
                    let position = placement.position(row, col);
                    let (byte, bit) = (&mut marks[position / 8], 1 << (position % 8));
                    if *byte & bit != 0 {
                        let reason = format!(
                            "matrix {item} is to be written, but element {position} is reached twice"
                        );
                        return Err(Error::layout(reason));
                    }
                    *byte |= bit;
                }
            }
            Ok(())
        };
        self.0.disjointness.lock().get_or_insert_with(check).clone()
    }
}

impl fmt::Debug for Shapes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Shapes")
            .field("count", &self.count())
            .field("space", &self.space())
            .finish()
    }
}
