//! The sizes and positions of the matrices of a ragged batch.

use std::fmt;
use std::sync::Arc;

use itertools::iproduct;
use manymat_device::process::Mutex;

use crate::plan::PlanCache;
use crate::plan::ragged::{ById, Place};
use crate::view::zeroed_vec;
use crate::{Error, Layout, Order, Result};

/// The number of plans that one `Shapes` caches.
const PLANS_KEPT: usize = 32;
/// Kernels count rows and columns in an `int`, which must not overflow when a loop steps past the end.
const MAX_DIMENSION: usize = 1 << 30;

/// The size and position of one matrix. Its element (i, j) is at `offset + i·strides[0] + j·strides[1]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Placement {
    /// The position of the first element, in elements from the start of the buffer.
    pub offset: usize,
    /// The numbers of rows and columns, each from 0 to 2³⁰.
    pub shape: [usize; 2],
    /// The distance between rows and the distance between columns, in elements.
    pub strides: [isize; 2],
}

/// The sizes and positions of a batch's matrices. They are immutable, and clones share their cached plans.
#[derive(Clone)]
pub struct Shapes(pub(super) Arc<Table>);

pub(super) struct Table {
    pub(super) places: ById<Arc<Vec<Place>>>,
    /// The number of elements of all matrices.
    pub(super) elements: usize,
    space: usize,
    disjointness: Mutex<Option<Result<()>>>,
    /// The plans of the calls that write to these shapes.
    pub(super) plans: ById<Arc<PlanCache>>,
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
        if self.shape.iter().any(|&len| len > MAX_DIMENSION) {
            let requirement = format!("no dimension may exceed {MAX_DIMENSION}");
            return Err(Error::shape("shapes", &self.shape, requirement));
        }
        let layout = self.layout()?;
        layout.check_within(self.offset, isize::MAX as usize)?;
        let end = if layout.is_empty() { 0 } else { self.offset + layout.reach().1 as usize + 1 };
        // An offset or stride that is never used to reach an element is replaced, so that it cannot overflow.
        let stride = |axis: usize| {
            if end > 0 && self.shape[axis] > 1 { self.strides[axis] as i64 } else { 1 }
        };
        let offset = if end > 0 { self.offset as i64 } else { 0 };
        let dims = self.shape.map(|len| len as i64);
        Ok((Place { offset, dims, strides: [0, 1].map(stride) }, end))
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

    /// Matrices at any positions in a buffer. They may overlap, unless they are written.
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
            (ById::new(places.into()), ById::new(PlanCache::new(PLANS_KEPT).into()));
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

    /// The placement of each matrix. An offset or stride that is never used to reach an element, as in an empty
    /// matrix, may differ from the one that was given.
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

    /// Fails if two elements have the same position. Blocks of a larger matrix are disjoint although their address
    /// ranges overlap, so this marks every element in a bitmap.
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
                            "matrix {item} is written, but overlaps itself or another at element {position}"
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
