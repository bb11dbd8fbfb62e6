//! A model of a tensor kernel's time, which ranks its tilings.
//!
//! A multiprocessor has several resources that work at once, and the busiest sets the pace. The
//! constants are an H100's, fitted to timings from `manymat bench --implementations`.

use super::Tensor;
use super::shape::{ATOM, Copies, LAGS, WARP_SIZE, mma_depth};
use crate::plan::library::{BANK_ROW_BYTES, SCHEDULERS, bottleneck, local_memory_per_unit};
use crate::plan::product::problem::{Alias, Operand, PACKET_BYTES, Product, Structure};
use crate::{DType, Limits};

// Cycles of a scheduler for one atom: of doubles, of other types, and as a part of a crew's instruction.
const PER_DOUBLE_ATOM: f64 = 32.0;
const PER_ATOM: f64 = 7.2;
const PER_CREW_ATOM: f64 = 4.0;
// The shares of that which are lost with no other group to fill a warp's waits, and to warps that load the
// schedulers unevenly.
const LOST_ALONE: f64 = 0.17;
const LOST_UNEVENLY: f64 = 0.15;

// A warp's instructions.
const PER_STEP: f64 = 36.0;
const PER_BULK_STEP: f64 = 88.0;
const PER_COPY: f64 = 10.3;
const PER_READ: f64 = 0.33;
const PER_WIDENING: f64 = 0.58;
const PER_TILE: f64 = 73.0;
const PER_PART: f64 = 2.9;
const PER_PACKET: f64 = 10.6;

// Cycles that a group waits.
const START_WAIT: f64 = 970.0;
const COPY_WAIT: f64 = 2500.0;
const DIAGONAL_WAIT: f64 = 1500.0;
const BARRIER_WAIT: f64 = 74.0;
const STEP_INSTRUCTION_WAIT: f64 = 3.5;
const STORE_INSTRUCTION_WAIT: f64 = 3.0;

// What one multiprocessor moves in a cycle.
const MEMORY_BYTES: f64 = 12.9;
const CACHE_BYTES: f64 = 59.0;
/// The bytes that stay in the shared cache while others stream through it.
const CACHE_CAPACITY: f64 = 16e6;

// The shares by which memory is slower for a lone group, for lagging lines, for narrow copies when local
// memory leaves them no cache to pass through, and for unaligned lines of `SHORT_LINE_BYTES`.
const LONE_GROUP_LOSS: f64 = 0.03;
const LAG_LOSS: f64 = 0.03;
const NARROW_COPY_LOSS: f64 = 0.17;
const SHORT_LINE_LOSS: f64 = 0.075;
const SHORT_LINE_BYTES: f64 = 64.0;

// What is not the bottleneck still holds it up at times, and draws power, which sets the clock.
const DRAG_OF_INSTRUCTIONS: f64 = 0.062;
const DRAG_OF_CACHE: f64 = 0.078;
const DRAG_OF_WAITS: f64 = 0.23;

/// How a batch of the usual count falls into tiles.
struct Work {
    /// For the busiest multiprocessor.
    tiles: f64,
    /// The groups that it runs at once.
    resident: f64,
    /// For each tile, and those of them that hold a mirrored diagonal.
    steps: f64,
    diagonal_steps: f64,
    /// The shares of a tile's rows and columns that C has, and of its warps that are in C.
    filled: [f64; 2],
    busy: f64,
}

impl Work {
    fn new(tensor: &Tensor, product: &Product, limits: &Limits) -> Self {
        let (shape, [m, n, k]) = (&tensor.shape, product.sizes());
        let (lens, tile) = ([m, n], shape.tile());
        let [down, across] = [0, 1].map(|axis| lens[axis].div_ceil(tile[axis]) as f64);
        let halved = |is_halved: bool, tiles: f64| match is_halved {
            true => (tiles + 1.0) / (2.0 * tiles),
            false => 1.0,
        };
        let shares = tensor.tiles().shares(product, 1) as f64;
        let wanted = shares * halved(product.c.triangle.is_some(), down.min(across));
        let groups = (wanted * product.usual_count() as f64 / limits.compute_units as f64).ceil();

        // A tile on the diagonal has only one of a mirror's two terms.
        let terms =
            if product.mirror == Structure::General { 1.0 } else { 1.0 / halved(true, down) };
        let skipped =
            halved(product.x.is_triangular(), down) * halved(product.y.is_triangular(), across);
        let mirrored = [&product.x, &product.y].iter().position(|factor| factor.is_mirrored());
        let filled = |axis: usize, unit: usize| {
            lens[axis].next_multiple_of(unit) as f64
                / lens[axis].next_multiple_of(tile[axis]) as f64
        };
        let busy = [0, 1].map(|axis| filled(axis, shape.atoms[axis] * ATOM[axis]));
        Self {
            tiles: groups * down * across / shares,
            resident: groups.min(tensor.resident as f64),
            steps: terms * skipped * k.div_ceil(shape.depth) as f64,
            diagonal_steps: mirrored.map_or(0.0, |axis| tile[axis] as f64 / shape.depth as f64),
            filled: [0, 1].map(|axis| filled(axis, 1)),
            busy: if shape.has_crews { 1.0 } else { busy[0] * busy[1] },
        }
    }
}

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

/// The share by which memory is slower for lines that are not whole packets.
fn unaligned_loss(tensor: &Tensor, product: &Product, limits: &Limits) -> f64 {
    let (shape, size, [m, n, k]) = (&tensor.shape, product.types.input.size(), product.sizes());
    let taken =
        (tensor.resident * tensor.storage.bytes) as f64 / local_memory_per_unit(limits) as f64;
    let of = |factor: &Operand| {
        let width = shape.copy_width(product, factor);
        let is_cut = !factor.lines_are_cols() && shape.depth < k && width * size < PACKET_BYTES;
        let of_copies = match width {
            LAGS => LAG_LOSS,
            _ if width * size < PACKET_BYTES => {
                NARROW_COPY_LOSS * taken.powi(4) * factor.rows as f64 / (m + n) as f64
            }
            _ => 0.0,
        };
        let shortness = if is_cut { SHORT_LINE_BYTES / (shape.depth * size) as f64 } else { 0.0 };
        of_copies + SHORT_LINE_LOSS * shortness
    };
    of(&product.x) + of(&product.y)
}

/// In place, a group reads its strip of C again for each tile. The bytes of that which miss the cache.
fn reread_in_place(tensor: &Tensor, product: &Product, limits: &Limits) -> f64 {
    let across = match product.alias {
        Alias::CIsX => tensor.shape.tile()[0],
        Alias::CIsY => tensor.shape.tile()[1],
        _ => return 0.0,
    };
    let strip = product.sizes()[2] as f64 * (across * product.types.input.size()) as f64;
    let held = strip * (tensor.resident * limits.compute_units) as f64;
    strip / 2.0 * (1.0 - CACHE_CAPACITY / held).max(0.0)
}

/// Estimated cycles for a batch of the usual count.
pub(super) fn cycles(tensor: &Tensor, product: &Product, limits: &Limits) -> f64 {
    let (Tensor { shape, multiplied, .. }, types) = (tensor, product.types);
    let Work { tiles, resident, steps, diagonal_steps, filled, busy } =
        Work::new(tensor, product, limits);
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
        * (1.0 + unevenness + lost / to_a_scheduler.min(resident));

    let [reads, copies] = reads_and_copies(tensor, product);
    let packets = rows * cols / (WARP_SIZE * product.c.line_width().min(ATOM[0])) as f64;
    let local = steps * (reads + (rows + cols) * depth * input_bytes / bank_row)
        + 2.0 * (result_bytes / bank_row + packets);

    let widens = *multiplied == DType::F64 && types.number.real() == DType::F32;
    let per_read = PER_READ + if widens { PER_WIDENING } else { 0.0 };
    let of_fragments = if is_crew { 0.0 } else { per_read * reads / warps + atoms };
    let per_step = if shape.copies == Copies::Bulk { PER_BULK_STEP } else { PER_STEP };
    let in_step = per_step + PER_COPY * copies / warps + of_fragments;
    let parts = planes * rows * cols / WARP_SIZE as f64;
    let in_store = PER_TILE + (PER_PART * parts + PER_PACKET * packets) / warps;
    let issue = warps * (steps * in_step + in_store) / schedulers;

    let k = product.sizes()[2];
    let depths = steps * k as f64 / k.div_ceil(shape.depth) as f64;
    let loaded = (rows * filled[0] + cols * filled[1]) * depths * input_bytes;
    let cache = (loaded + result_bytes * filled[0] * filled[1]) / CACHE_BYTES;
    let bytes = product.bytes(product.usual_count()) as f64 / limits.compute_units as f64;
    let memory = (bytes / tiles + reread_in_place(tensor, product, limits)) / MEMORY_BYTES
        * (1.0 + LONE_GROUP_LOSS / resident + unaligned_loss(tensor, product, limits));

    let multiplying_alone = atoms * per_atom * (warps / schedulers).ceil();
    let step = multiplying_alone
        + if is_crew { 0.0 } else { BARRIER_WAIT }
        + if is_crew && shape.copies == Copies::Bulk {
            0.0
        } else {
            STEP_INSTRUCTION_WAIT * in_step
        };
    let in_flight = (shape.lookahead + usize::from(shape.copies == Copies::Bulk)) as f64;
    let (start, stalled) = match shape.persists && tiles > resident {
        true => (0.0, steps),
        false => (START_WAIT, (steps - shape.lookahead as f64).max(0.0)),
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
