//! A model of a tensor kernel's time, which ranks its tilings.
//!
//! A multiprocessor has several resources that work at once, and the busiest sets the pace. The
//! constants are fitted to an H100's timings from `manymat bench --implementations`, so that the first
//! tiling is fast. They rank well, and overstate the time.

mod traffic;
mod work;

use self::work::Work;
use super::Tensor;
use super::shape::{ATOM, Copies, LAGS, WARP_SIZE, mma_depth};
use crate::plan::blas::problem::{Operand, PACKET_BYTES, Product};
use crate::plan::hardware::{BANK_ROW_BYTES, SCHEDULERS};
use crate::plan::search::bottleneck;
use crate::{DType, Limits};

// Cycles of a scheduler for one atom: of doubles, of other types, and as a part of a crew's instruction.
const PER_DOUBLE_ATOM: f64 = 32.0;
const PER_ATOM: f64 = 7.27;
const PER_CREW_ATOM: f64 = 4.0;
// The shares of that which are lost with no other group to fill a warp's waits, and to warps that load the
// schedulers unevenly.
const LOST_ALONE: f64 = 0.221;
const LOST_UNEVENLY: f64 = 0.106;

// A warp's instructions.
const PER_STEP: f64 = 38.8;
const PER_BULK_STEP: f64 = 98.1;
const PER_COPY: f64 = 11.3;
const PER_READ: f64 = 0.422;
const PER_WIDENING: f64 = 0.463;
const PER_TILE: f64 = 58.3;
const PER_PART: f64 = 7.18;
const PER_PACKET: f64 = 2.32;

// Cycles that a group waits.
const START_WAIT: f64 = 1860.0;
const BULK_START_WAIT: f64 = 1040.0;
const COPY_WAIT: f64 = 3020.0;
const DIAGONAL_WAIT: f64 = 5340.0;
const BARRIER_WAIT: f64 = 117.0;
const STEP_INSTRUCTION_WAIT: f64 = 3.39;
const STORE_INSTRUCTION_WAIT: f64 = 4.81;

// What is not the bottleneck still holds it up at times, and draws power, which sets the clock.
const DRAG_OF_INSTRUCTIONS: f64 = 0.0451;
const DRAG_OF_CACHE: f64 = 0.242;
const DRAG_OF_WAITS: f64 = 0.0454;

/// The passes of local memory in which a step's panels are read, and the copies of a warp that bring them.
fn reads_and_copies(tensor: &Tensor, product: &Product) -> [f64; 2] {
    let (shape, size) = (&tensor.shape, product.types.input.size());
    let readers = [shape.warps[1] / shape.crew(), shape.warps[0]];
    let of = |factor: &Operand, axis: usize| {
        let elements = (shape.tile()[axis] * shape.depth) as f64;
        let (passes, width) = match shape.copy_width(product, factor) {
            LAGS if size == 2 && !factor.lines_are_cols() => (4, PACKET_BYTES / size),
            LAGS => (2, PACKET_BYTES / size),
            width => (1, width),
        };
        let reads = elements * (passes * size * readers[axis]) as f64 / BANK_ROW_BYTES as f64;
        [
            reads,
            if shape.copies == Copies::Bulk { 0.0 } else { elements / (width * WARP_SIZE) as f64 },
        ]
    };
    let (x, y) = (of(&product.x, 0), of(&product.y, 1));
    [x[0] + y[0], x[1] + y[1]]
}

/// Estimated cycles for a batch of the usual count.
pub(super) fn cycles(tensor: &Tensor, product: &Product, limits: &Limits) -> f64 {
    let (Tensor { shape, multiplied, .. }, types) = (tensor, product.types);
    let work = Work::new(tensor, product, limits);
    let Work { tiles, resident, steps, diagonal_steps, busy, .. } = work;
    let is_bulk = shape.copies == Copies::Bulk;
    let ([rows, cols], depth) = (shape.tile().map(|side| side as f64), shape.depth as f64);
    let (warps, is_crew) = ((shape.warps[0] * shape.warps[1]) as f64, shape.has_crews);
    let (schedulers, bank_row) = (SCHEDULERS as f64, BANK_ROW_BYTES as f64);
    let (input_bytes, result_bytes) =
        (types.input.size() as f64, rows * cols * types.output.size() as f64);
    let planes = if types.input.is_complex() { 2.0 } else { 1.0 };

    let atoms = planes * planes * (shape.atoms[0] * shape.atoms[1]) as f64 * depth
        / mma_depth(*multiplied) as f64;
    let (per_atom, lost) = match (multiplied, is_crew) {
        (_, true) => (PER_CREW_ATOM, 0.0),
        (DType::F64, _) => (PER_DOUBLE_ATOM, LOST_ALONE),
        _ => (PER_ATOM, LOST_ALONE),
    };
    let unevenness = if warps > 2.0 && warps % schedulers != 0.0 { LOST_UNEVENLY } else { 0.0 };
    let to_a_scheduler = resident * warps / schedulers;
    let on_busiest = if resident > 2.0 { to_a_scheduler } else { to_a_scheduler.ceil() };
    let multiplying = steps * atoms * per_atom * busy * on_busiest / resident
        * (1.0 + unevenness + lost / resident);

    let [reads, copies] = reads_and_copies(tensor, product);
    let packets = rows * cols / (WARP_SIZE * product.c.line_width().min(ATOM[0])) as f64;
    let local = steps * (reads + (rows + cols) * depth * input_bytes / bank_row)
        + 2.0 * (result_bytes / bank_row + packets);

    let widens = *multiplied == DType::F64 && types.number.real() == DType::F32;
    let per_read = PER_READ + if widens { PER_WIDENING } else { 0.0 };
    let of_fragments = if is_crew { 0.0 } else { per_read * reads / warps + atoms };
    let per_step = if is_bulk { PER_BULK_STEP } else { PER_STEP };
    let in_step = per_step + PER_COPY * copies / warps + of_fragments;
    let parts = planes * rows * cols / WARP_SIZE as f64;
    let in_store = PER_TILE + (PER_PART * parts + PER_PACKET * packets) / warps;
    let issue = warps * (steps * in_step + in_store) / schedulers;

    let cache = traffic::through_cache(tensor, product, &work);
    let memory = traffic::from_memory(tensor, product, &work, limits);

    let multiplying_alone = atoms * per_atom * (warps / schedulers).ceil();
    let step = multiplying_alone
        + if is_crew { 0.0 } else { BARRIER_WAIT }
        + if is_crew && is_bulk { 0.0 } else { STEP_INSTRUCTION_WAIT * in_step };
    let in_flight = (shape.lookahead + usize::from(is_bulk)) as f64;
    let first_wait = START_WAIT + if is_bulk { BULK_START_WAIT } else { 0.0 };
    let (start, stalled) = match shape.persists && tiles > resident {
        true => (0.0, steps),
        false => (first_wait, (steps - shape.lookahead as f64).max(0.0)),
    };
    let lifetime = start
        + steps * step
        + stalled * (COPY_WAIT / in_flight - step).max(0.0)
        + diagonal_steps * DIAGONAL_WAIT
        + STORE_INSTRUCTION_WAIT * in_store;

    let pace = bottleneck([memory.max(cache), multiplying, local.max(issue), lifetime / resident]);
    let waits = (lifetime - steps * multiplying_alone) / resident;
    let drag =
        DRAG_OF_INSTRUCTIONS * (local + issue) + DRAG_OF_CACHE * cache + DRAG_OF_WAITS * waits;
    tiles * (pace + drag)
}
