//! Products of matrices so small that one or more fit in a pair of AVX-512 registers.
//!
//! The items are loaded as they lie in memory. For each term of the sums, a permutation brings every element of C its
//! factor from X, and another its factor from Y. The terms are added in order, so the bits are the micro-kernel's.

use std::arch::x86_64::*;
use std::ops::Range;

use bytemuck::cast;
use manymat_device::InstructionSet;
use num_complex::Complex64;
use pulp::x86::V4;

use crate::Matrix;
use crate::simd::{F32s, F64s, Real, prefetch};

/// The 32-bit words of a pair of registers.
const WORDS: usize = 32;
/// With fewer items, finding the permutations takes longer than the products do.
const MIN_ITEMS: usize = 64;
const PREFETCH_BYTES: usize = 2 << 10;

/// Where the words of some consecutive items are within the pair of registers of each operand: C, X and Y.
struct Permutations {
    /// The words that belong to elements.
    masks: [u32; 3],
    /// For each word of C, that of its first factor in X and in Y.
    sources: [[u32; WORDS]; 2],
}

struct Tiny<'a> {
    operands: [Matrix<'a>; 3],
    /// For each operand, the words from one item, one row and one column to the next.
    strides: [[usize; 3]; 3],
    element_words: usize,
}

/// Computes the product and returns true, if it is real and its items fill at least half of the registers.
pub(super) fn try_multiply(operands @ [c, ..]: [Matrix<'_>; 3], scalars: [Complex64; 2]) -> bool {
    let (block, format) = (c.block(), c.block().format);
    if block.items < MIN_ITEMS || format.instruction_set != InstructionSet::Avx512 || c.is_complex()
    {
        return false;
    }
    // A negative stride becomes too large to fit.
    let words = |it: Matrix<'_>| {
        [it.group_stride, it.strides[0], it.strides[1]].map(|bytes| bytes as usize / 4)
    };
    let tiny = Tiny {
        operands,
        strides: operands.map(words),
        element_words: format.primitive_bytes() / 4,
    };
    let Some(step) = tiny.items_that_fit() else { return false };
    let whole = block.items - block.items % step;
    assert!(V4::is_available() && operands.iter().all(|it| std::ptr::eq(it.block(), block)));
    for (items, step) in [(0..whole, step), (whole..block.items, block.items - whole)] {
        match format.is_double {
            true => tiny.run::<F64s<V4>>(items, step, scalars),
            false => tiny.run::<F32s<V4>>(items, step, scalars),
        }
    }
    true
}

impl Tiny<'_> {
    fn items_that_fit(&self) -> Option<usize> {
        let mut items = WORDS;
        for (matrix, [item, down, across]) in self.operands.iter().zip(self.strides) {
            let last = (matrix.rows() - 1)
                .saturating_mul(down)
                .saturating_add((matrix.cols() - 1).saturating_mul(across));
            let spare = (WORDS - self.element_words).checked_sub(last)?;
            items = items.min(spare.checked_div(item).map_or(WORDS, |more| 1 + more));
        }
        let ([c, x, _], [c_item, ..]) = (self.operands, self.strides[0]);
        let is_worthwhile =
            2 * items * c.rows() * c.cols() * self.element_words >= WORDS && x.cols() <= WORDS;
        (is_worthwhile && c_item > 0).then_some(items)
    }

    fn permutations(&self, items: usize) -> Permutations {
        let mut found = Permutations { masks: [0; 3], sources: [[0; WORDS]; 2] };
        let word = |operand: usize, [item, row, col]: [usize; 3]| {
            let [next, down, across] = self.strides[operand];
            item * next + row * down + col * across
        };
        for (operand, matrix) in self.operands.iter().enumerate() {
            for (item, col) in
                (0..items).flat_map(|item| (0..matrix.cols()).map(move |col| (item, col)))
            {
                for (row, half) in (0..matrix.rows())
                    .flat_map(|row| (0..self.element_words).map(move |half| (row, half)))
                {
                    let at = word(operand, [item, row, col]) + half;
                    found.masks[operand] |= 1 << at;
                    if operand == 0 {
                        found.sources[0][at] = (word(1, [item, row, 0]) + half) as u32;
                        found.sources[1][at] = (word(2, [item, 0, col]) + half) as u32;
                    }
                }
            }
        }
        found
    }

    /// Takes the `items` in steps of `step`.
    fn run<V: Real>(&self, items: Range<usize>, step: usize, [alpha, beta]: [Complex64; 2]) {
        if items.is_empty() {
            return;
        }
        let (Permutations { masks, sources }, depth) =
            (self.permutations(step), self.operands[1].cols());
        let strides = self.operands.map(|it| it.group_stride as usize * step);
        let mut addresses =
            self.operands.map(|it| it.data.wrapping_add(items.start * it.group_stride as usize));
        let term_strides = [self.strides[1][2] as i32, self.strides[2][1] as i32];
        V::vectorize(
            #[inline(always)]
            // SAFETY: the processor has AVX-512, and the masks select only elements of these items.
            move || unsafe {
                let (sources, is_added) =
                    (cast::<_, [[__m512i; 2]; 2]>(sources), beta != Complex64::ZERO);
                let (alpha, beta) = (V::constant(alpha.re), V::constant(beta.re));
                for _ in 0..items.len() / step {
                    let factors = [load(addresses[1], masks[1]), load(addresses[2], masks[2])];
                    let (mut sums, mut sources) = ([V::zeroed(); 2], sources);
                    for _ in 0..depth {
                        for (half, sum) in sums.iter_mut().enumerate() {
                            let mut term = [V::zeroed(); 2];
                            for (of, [low, high]) in factors.into_iter().enumerate() {
                                let source = &mut sources[of][half];
                                term[of] = cast(_mm512_permutex2var_epi32(low, *source, high));
                                *source =
                                    _mm512_add_epi32(*source, _mm512_set1_epi32(term_strides[of]));
                            }
                            *sum = term[0].fma(term[1], *sum);
                        }
                    }
                    let mut results = [sums[0] * alpha, sums[1] * alpha];
                    if is_added {
                        let old: [V; 2] = cast(load(addresses[0], masks[0]));
                        results = [results[0] + old[0] * beta, results[1] + old[1] * beta];
                    }
                    for (half, result) in results.into_iter().enumerate() {
                        let to = addresses[0].wrapping_add(half * size_of::<V>());
                        _mm512_mask_storeu_epi32(
                            to.cast(),
                            (masks[0] >> (16 * half)) as u16,
                            cast(result),
                        );
                    }
                    for (address, stride) in addresses.iter_mut().zip(strides) {
                        prefetch(address.wrapping_add(PREFETCH_BYTES));
                        prefetch(address.wrapping_add(PREFETCH_BYTES + size_of::<V>()));
                        *address = address.wrapping_add(stride);
                    }
                }
            },
        );
    }
}

/// # Safety
/// The processor must have AVX-512, and the words that `mask` selects must be valid.
#[inline(always)]
unsafe fn load(from: *const u8, mask: u32) -> [__m512i; 2] {
    let second = from.wrapping_add(size_of::<__m512i>());
    // SAFETY: masked-off words are not accessed.
    unsafe {
        [
            _mm512_maskz_loadu_epi32(mask as u16, from.cast()),
            _mm512_maskz_loadu_epi32((mask >> 16) as u16, second.cast()),
        ]
    }
}
