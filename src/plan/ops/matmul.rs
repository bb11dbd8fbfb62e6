//! Matrix products. They run on the product engine with the post-ops as its epilogue. A product with few rows can
//! instead run as a row reduction, as a GEMV does.

use manymat_device::Source;

use super::builder::Builder;
use super::chain::{Step, map_tensors};
use super::reduce::{ReducePlan, RowReduce};
use super::rows::RowTiling;
use super::space::{IterSpace, SpaceAxis, VECTORS, Width, broadcast_axis, number_for, real_for};
use crate::plan::blas::{Binding, Matrices, Product, Variant};
use crate::plan::schedule::Word;
use crate::problem::blas::Level3;
use crate::problem::ops::{Matmul, PACKET_BYTES, Place, PostKind, Stage};
use crate::view::{Axis, MAX_BATCH_AXES};
use crate::{DType, Error, Result};

/// Up to this many rows, reading B once matters more than reusing it.
const FEW_ROWS: usize = 4;
/// With a smaller depth, the teams of a row reduction have too little to do.
const MIN_GEMV_DEPTH: usize = 128;
/// Tensor cores are fast on 8-bit factors only if those are K-major. From this size on, that is worth a copy.
const BYTES_WORTH_A_COPY: usize = 128;

/// `out` = `chain` of α·A·B. The batch axes of A and B broadcast to those of `out`.
#[derive(Clone, Copy)]
pub(super) struct Multiplication<'a> {
    pub(super) a: Place,
    pub(super) b: Place,
    pub(super) alpha: Word,
    pub(super) zero_points: [Word; 2],
    pub(super) chain: &'a [Step],
    pub(super) out: Place,
}

impl<'a> Multiplication<'a> {
    pub(super) fn plain(a: Place, b: Place, chain: &'a [Step], out: Place) -> Self {
        Self { a, b, alpha: Word::Constant(1.0), zero_points: [Word::Fixed(0); 2], chain, out }
    }

    /// The chain, starting with α.
    fn scaled_chain(&self) -> Vec<Step> {
        [&[Step::new(PostKind::Scale, self.alpha, None)], self.chain].concat()
    }
}

/// A multiplication in the engine's form.
struct Engine {
    product: Product,
    count: usize,
    rows: usize,
    alpha: Word,
    /// The epilogue's operands. It is `None` if there are none, and a BLAS kernel is then used.
    space: Option<IterSpace>,
}

enum Method<'a> {
    Tiles(Box<dyn Variant>),
    RowReduce(&'a ReducePlan<'a>, RowTiling),
}

impl Engine {
    fn new(job: &Multiplication<'_>) -> Result<Self> {
        let Multiplication { a, b, out, .. } = *job;
        let (is_integer, depth, rank) = (a.dtype.is_integer(), a.back(1).len, out.rank());
        let (rows, cols) = (rank - 2, rank - 1);
        let number = number_for(a.dtype);
        let chain = if is_integer { job.scaled_chain() } else { job.chain.to_vec() };

        // A, B and the output are added to the space only to constrain how its axes coalesce.
        let mut space = IterSpace::over(&out.shape(), number, []);
        space.read(None, Width::Scalar);
        space.then(&chain, VECTORS, &space.all_axes());
        let first = space.read(a.stepped(a.rank() - 1, 0, 1, 1), Width::Scalar);
        space.read(b.stepped(b.rank() - 2, 0, 1, 1), Width::Scalar);
        space.read(out, Width::Scalar);
        // Batch axes that share B become more rows where the strides allow.
        let mut batch = space.merged((0..=rows).rev());
        let down =
            if batch[0].strides[first + 1] == 0 { batch.remove(0) } else { broadcast_axis(1) };
        if batch.len() > MAX_BATCH_AXES {
            let reason =
                format!("a product takes up to {MAX_BATCH_AXES} batch axes that do not merge");
            return Err(Error::NoImplementation { reason });
        }
        let across = space.axes[cols];
        let of =
            |axis: SpaceAxis, operand: usize| Axis::new(axis.len, axis.strides[first + operand]);
        let axes =
            [[of(down, 0), a.back(1)], [b.back(2), of(across, 1)], [of(down, 2), of(across, 2)]];
        let matrices = [0, 1, 2].map(|operand| {
            let Place { dtype, offset, .. } = [a, b, out][operand];
            Matrices { dtype, offset, axes: axes[operand], conjugate: false, is_indirect: false }
        });
        let items: Vec<_> = batch
            .iter()
            .map(|axis| Axis { len: axis.len, strides: [0, 1, 2].map(|n| axis.strides[first + n]) })
            .collect();
        let product = Product::of(Level3::Gemm, matrices, &items);

        let [engine_rows, engine_cols, _] = product.in_order([down, across, across]);
        space.axes = [vec![engine_rows, engine_cols], batch].concat();
        space.truncate(first);
        let [of_x, of_y, _] =
            product.in_order([job.zero_points[0], job.zero_points[1], Word::Fixed(0)]);
        space.scalars.extend([of_x, of_y]);
        let alpha = match (is_integer, depth) {
            (_, 0) => Word::Fixed(0),
            (true, _) => Word::Fixed(1),
            (false, _) => job.alpha,
        };
        let is_fused = !chain.is_empty() || out.dtype.scalar() != number;
        let (count, space) = (Axis::count(&items), is_fused.then_some(space));
        Ok(Self { product, count, rows: down.len, alpha, space })
    }
}

impl Builder<'_> {
    pub(super) fn matmul(&mut self, stage: &Stage, op: Matmul) -> Result<()> {
        let scales =
            op.scales.into_iter().flatten().map(|id| Step::with_tensor(PostKind::Mul, stage[id]));
        let bias = op.bias.map(|id| Step::with_tensor(PostKind::Add, stage[id]));
        let addend = op
            .addend
            .map(|(beta, id)| Step::new(PostKind::Add, Word::Scalar(beta), Some(stage[id])));
        let chain: Vec<_> = scales.chain(bias).chain(addend).chain(stage.chain()).collect();
        let (a, b) = (stage[op.a], stage[op.b]);
        let out = match stage.outputs[..] {
            [out] => out,
            _ => self.workspace.take(real_for(a.dtype), &stage.outputs[0].shape())?,
        };
        let (alpha, zero_points) = (Word::Scalar(op.alpha), op.zero_points.map(Word::Integer));
        self.multiply(Multiplication { a, b, alpha, zero_points, chain: &chain, out })?;
        match stage.outputs[..] {
            [levels, scales] => self.quantize(out, [levels, scales]),
            _ => Ok(()),
        }
    }

    pub(super) fn multiply(&mut self, given: Multiplication<'_>) -> Result<()> {
        let Multiplication { a, b, out, .. } = given;
        if out.layout.is_empty() {
            return Ok(());
        }
        let (engine, depth) = (Engine::new(&given)?, a.back(1).len);
        let is_reused = engine.rows.min(b.back(1).len).min(depth) >= BYTES_WORTH_A_COPY;
        if a.dtype.is_integer() && self.limits.has_tensor_cores() && is_reused {
            let copies =
                [self.aligned_temporary(a)?, self.aligned_temporary(b.t())?.map(|b| b.t())];
            return self.multiply_copies(given, copies);
        }

        // As a row reduction, the product has the axes [.., rows, depth, columns], and is summed over the depth.
        let chain =
            &map_tensors(&given.scaled_chain(), |place| place.unsqueezed(place.rank() - 1))?;
        let along = [out.rank() - 1];
        let plan = if engine.rows <= FEW_ROWS && depth > 0 && !a.dtype.is_integer() {
            let out = out.unsqueezed(out.rank() - 1)?;
            let mut shape = out.shape();
            shape[along[0]] = depth;
            let x = b.unsqueezed(b.rank() - 2)?.broadcast("b", &shape)?;
            let factor = Some(a.unsqueezed(a.rank())?.broadcast("a", &shape)?);
            let sum = RowReduce::sum(x, &along, real_for(a.dtype), out);
            Some(self.reduce_plan(RowReduce { factor, chain, ..sum })?)
        } else {
            None
        };
        let mut reductions = Vec::from_iter(plan.iter().flat_map(|plan| {
            let tilings = self.row_tilings(&plan.first).into_iter();
            tilings.map(move |(path, tiling)| (path, Method::RowReduce(plan, tiling)))
        }));
        let is_strided = b.back(1).stride() != 1 && b.back(1).len > 1;
        let prefers_gemv = depth >= MIN_GEMV_DEPTH && (!self.is_cpu() || is_strided);
        let early = if prefers_gemv { std::mem::take(&mut reductions) } else { Vec::new() };

        let variants = engine.product.variants(self.device, self.engine_request());
        let tilings = variants.map(|(path, variant)| (path, Method::Tiles(variant)));
        let describe = |method: &Method<'_>| match method {
            Method::RowReduce(_, tiling) => tiling.to_string(),
            Method::Tiles(variant) => variant.to_string(),
        };
        match self.choose_with(early.into_iter().chain(tilings).chain(reductions), describe)? {
            Method::RowReduce(plan, tiling) => self.launch_reduce(plan, tiling),
            Method::Tiles(variant) => self.launch_engine(&given, &engine, variant),
        }
    }

    /// Multiplies on the engine, with A and B first copied to the places that are given for them.
    fn multiply_copies(
        &mut self,
        given: Multiplication<'_>,
        [a, b]: [Option<Place>; 2],
    ) -> Result<()> {
        let job = Multiplication { a: a.unwrap_or(given.a), b: b.unwrap_or(given.b), ..given };
        let (engine, device, request) = (Engine::new(&job)?, self.device, self.engine_request());
        let variant = self.choose(engine.product.variants(device, request))?;
        for (from, to) in [(given.a, a), (given.b, b)] {
            to.map_or(Ok(()), |to| self.copy(from, to, &[]))?;
        }
        self.launch_engine(&job, &engine, variant)
    }

    /// A temporary for an 8-bit factor whose last axis is the depth, with every line aligned to a packet. It is
    /// `None` if the factor is stored that way already.
    fn aligned_temporary(&mut self, factor: Place) -> Result<Option<Place>> {
        let (mut shape, last) = (factor.shape(), factor.rank() - 1);
        let lines = factor.axes()[..last].iter().filter(|axis| axis.len > 1);
        let mut starts = lines.map(|axis| axis.stride().unsigned_abs()).chain([factor.offset]);
        if factor.back(1).stride() == 1 && starts.all(|start| start.is_multiple_of(PACKET_BYTES)) {
            return Ok(None);
        }
        shape[last] = shape[last].next_multiple_of(PACKET_BYTES);
        Ok(Some(self.workspace.take(factor.dtype, &shape)?.stepped(last, 0, factor.back(1).len, 1)))
    }

    fn launch_engine(
        &mut self,
        job: &Multiplication<'_>,
        engine: &Engine,
        variant: Box<dyn Variant>,
    ) -> Result<()> {
        let Engine { product, count, alpha, space, .. } = engine;
        let places = [job.a, job.b, job.out];
        let binding = Binding {
            places: places.map(|place| (place.memory, place.offset)),
            scalars: [*alpha, Word::Fixed(0)],
            products_per_item: *count,
        };
        let epilogue = |source: &mut Source| {
            let Some(space) = space else { return Vec::new() };
            let [x, y, _] =
                product.in_order(places).map(|factor| usize::from(factor.dtype == DType::U8));
            source.define_all([("X_IS_UNSIGNED", x), ("Y_IS_UNSIGNED", y)]);
            space.bind(source, *count)
        };
        product.lower(variant.into(), binding, &epilogue, self.device, &mut self.schedule);
        Ok(())
    }
}
