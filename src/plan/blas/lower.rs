//! Turning a product and one of its tilings into the steps of a schedule.

use std::sync::Arc;

use arrayvec::ArrayVec;
use manymat_device::{Arg, Source};

use super::job::Job;
use super::problem::{Alias, Operand, Product, Structure};
use super::{MAX_MAPS, Variant};
use crate::c64;
use crate::plan::Hardware;
use crate::plan::schedule::{Argument, Arguments, Load, Schedule, Word};
use crate::problem::blas::{Level3, Symmetry};
use crate::problem::call::{Chunk, Slot};
use crate::problem::matrices::Matrices;
use crate::view::Axis;
use crate::{DType, Diag, Side};

/// Where a product within a schedule finds its operands.
#[derive(Clone, Copy)]
pub(in crate::plan) struct Binding {
    /// The slots of A, B and C, each with the offset of the first matrix in it.
    pub(in crate::plan) places: [(Slot, usize); 3],
    /// α and β.
    pub(in crate::plan) scalars: [Word; 2],
    /// The number of products for each item of the call. An operator's call is a single item with all of them.
    pub(in crate::plan) products_per_item: usize,
}

impl Binding {
    /// The binding for a BLAS call, whose operands and scalars are just those of the product.
    pub(super) const OF_CALL: Self = Self {
        places: [(Slot::Operand(0), 0), (Slot::Operand(1), 0), (Slot::Operand(2), 0)],
        scalars: [Word::ALPHA, Word::BETA],
        products_per_item: 1,
    };
}

impl Product {
    /// Adds the launches of `variant`. `epilogue` defines the constants of any post-ops, and returns their arguments.
    pub(in crate::plan) fn lower(
        &self,
        variant: Arc<dyn Variant>,
        binding: Binding,
        epilogue: &dyn Fn(&mut Source) -> Vec<Argument>,
        hardware: &Hardware,
        schedule: &mut Schedule,
    ) {
        let mut partials = None;
        if let Some(split) = variant.split() {
            let Binding { places: [a, b, _], scalars: [alpha, _], products_per_item } = binding;
            let slot =
                schedule.temporary(self.types.number, split.partials_len() * products_per_item);
            // The mirror image of a Hermitian update has the conjugate of α, so α is applied to each slice.
            let weight =
                if self.mirror == Structure::Hermitian { alpha } else { Word::Constant(1.0) };
            let of_slices = Binding {
                places: [a, b, (slot, 0)],
                scalars: [weight, Word::Constant(0.0)],
                products_per_item: split.slice_count(products_per_item),
            };
            let tiling = split.tiling.clone();
            split.slices.lower(tiling, of_slices, &|_| Vec::new(), hardware, schedule);
            partials = Some((slot, split.words()));
        }

        let count = self.usual_count().saturating_mul(binding.products_per_item);
        let groups = variant
            .folded(self, count)
            .map_or(variant.groups(self, count), |wide| variant.groups(&wide, 1));
        let elements = self.bytes(1) / self.types.input.size();
        // The slices have the work of a split product.
        if partials.is_none() {
            let work = (self.terms() as f64).max(Load::PER_ELEMENT * elements as f64)
                * binding.products_per_item as f64;
            schedule.loads.push(Load { work, groups: groups as f64 / self.usual_count() as f64 });
        }

        let mut source = variant.source(self, hardware);
        let real = if self.types.number.real() == DType::F64 { DType::F64 } else { DType::F32 };
        let epilogue = Arguments { list: epilogue(&mut source), real };
        let (product, places) = (*self, self.in_order(binding.places));
        schedule.launch(source, true, move |chunk, launcher| {
            let count = chunk.call.count() * binding.products_per_item;
            let folded = variant.folded(&product, count);
            let (product, count) = folded.as_ref().map_or((&product, count), |wide| (wide, 1));
            let located = places.map(|(slot, offset)| {
                let (buffer, start) = chunk.locate(slot);
                (buffer, start.wrapping_add(offset))
            });
            let job = Job::new(product, count, located.map(|(_, offset)| offset));
            let [alpha, beta] = binding.scalars.map(|word| word.bytes(product.types.number, chunk));
            let slices = partials.map(|(slot, [slices, depth, team_size])| {
                let (buffer, start) = chunk.locate(slot);
                (buffer, [start as i64, slices, depth, team_size])
            });
            let mut maps = ArrayVec::<_, MAX_MAPS>::new();
            for (factor, layout) in variant.maps(product, count) {
                maps.push(located[factor].0.map(located[factor].1, &layout)?);
            }

            let mut args = ArrayVec::<_, { Arg::MAX_COUNT }>::new();
            if let Some((buffer, words)) = &slices {
                args.extend([Arg::Value(bytemuck::bytes_of(words)), Arg::Read(buffer)]);
            }
            args.extend(maps.iter().map(|map| Arg::Value(map)));
            args.extend([bytemuck::bytes_of(&job), &alpha, &beta].map(Arg::Value));
            let [x, y, c] = located.map(|(buffer, _)| buffer);
            args.extend([Arg::Read(x), Arg::Read(y), Arg::Write(c)]);
            epilogue.launch(chunk, launcher, variant.groups(product, count), &args)
        });
    }

    /// A call on the host, as the level-3 routine that has this product's form, with its scalars and operands.
    pub(super) fn on_host<'a>(&self, chunk: &Chunk<'a>) -> (Level3, [c64; 2], [Matrices<'a>; 3]) {
        let Self { x, y, c, .. } = *self;
        let symmetry = |of: Structure| match of {
            Structure::Hermitian => Symmetry::Hermitian,
            _ => Symmetry::Symmetric,
        };
        let trmm = if self.alias == Alias::Distinct { Level3::Trmm } else { Level3::TrmmInPlace };
        let structured = |side, a: Operand, uplo| match a.structure {
            Structure::Triangular => trmm(side, uplo, Diag::NonUnit),
            Structure::UnitTriangular => trmm(side, uplo, Diag::Unit),
            structure => Level3::Symm(symmetry(structure), side, uplo),
        };
        let [of_x, of_y, of_c] = self.in_order([0, 1, 2]);
        let (routine, a, b) = match (x.triangle, y.t().triangle, c.triangle) {
            (Some(uplo), ..) => (structured(Side::Left, x, uplo), (of_x, x), (of_y, y.t())),
            (_, Some(uplo), _) => (structured(Side::Right, y, uplo), (of_y, y.t()), (of_x, x)),
            (.., Some(uplo)) => {
                let update = if self.is_rank_2k() { Level3::Rank2k } else { Level3::RankK };
                let conjugate = y.conjugate != (c.structure == Structure::Hermitian);
                (update(symmetry(c.structure), uplo), (of_x, x), (of_y, Operand { conjugate, ..y }))
            }
            _ => (Level3::Gemm, (of_x, x), (of_y, y.t())),
        };
        let (count, inner_axes) = (chunk.call.count(), self.inner_axes());
        let operands = [a, b, (of_c, c)].map(|(index, operand)| {
            let inner = (0..inner_axes)
                .map(|axis| Axis::new(self.inner_lens[axis], operand.inner_strides[axis]));
            let mut matrices = Matrices::of(&chunk.call, index, operand.axes(), operand.conjugate);
            // A plan with inner batch axes may be given just the first item of those.
            let outer = Axis::new(count / self.inner_count().max(1), operand.item_stride);
            matrices.batch = inner.chain([outer]).filter(|_| count > 1).collect();
            Matrices { is_indirect: operand.is_indirect, ..matrices }
        });
        (routine, [Word::ALPHA, Word::BETA].map(|word| word.value(chunk)), operands)
    }
}
