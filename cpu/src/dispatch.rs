//! Choosing the compiled form of a kernel for the instruction set, the mapping and the type of a block.

/// Evaluates `$body` with `$R` bound to the [`Real`](crate::simd::Real) type of `$format`.
macro_rules! with_real {
    ($format:expr, $R:ident => $body:expr) => {
        $crate::dispatch::with_vector!($format, V => match $format.mapping {
            // With one lane, the two mappings are the same.
            $crate::Mapping::RowPerLane if const { <V as $crate::simd::Real>::LANES > 1 } => {
                type $R = $crate::simd::Single<V>;
                $body
            }
            _ => {
                type $R = V;
                $body
            }
        })
    };
}

/// Evaluates `$body` with `$V` bound to the type of SIMD vector of `$format`.
macro_rules! with_vector {
    ($format:expr, $V:ident => $body:expr) => {
        $crate::simd::with_isa!($format.instruction_set, I => if $format.is_double {
            type $V = $crate::simd::F64s<I>;
            $body
        } else {
            type $V = $crate::simd::F32s<I>;
            $body
        })
    };
}

/// Evaluates `$body` with `$N` bound to the [`Number`](crate::simd::Number) type of `$format`, which is complex
/// if `$is_complex`.
macro_rules! with_number {
    ($format:expr, $is_complex:expr, $N:ident => $body:expr) => {
        $crate::dispatch::with_real!($format, R => if $is_complex {
            type $N = $crate::simd::Complex<R>;
            $body
        } else {
            type $N = R;
            $body
        })
    };
}

/// Runs a kernel on each group of a block, with the features of its instruction set.
///
/// In `$body`, each of the listed [`Matrix`](crate::Matrix) variables is a [`View`](crate::view::View) of one group, and `$N` is the
/// type of number of the first. With the keyword `real`, the kernel is compiled only for real numbers.
macro_rules! for_each_group {
    (real $R:ident, [$first:ident $(, $matrix:ident)*] => $body:expr) => {
        $crate::dispatch::with_real!($first.block().format, $R => {
            $crate::dispatch::for_each_group!(@run $R, $first, [$first $(, $matrix)*] => $body)
        })
    };
    ($N:ident, [$first:ident $(, $matrix:ident)*] => $body:expr) => {
        $crate::dispatch::with_number!($first.block().format, $first.is_complex(), $N => {
            $crate::dispatch::for_each_group!(@run $N, $first, [$first $(, $matrix)*] => $body)
        })
    };
    (@run $N:ident, $first:ident, [$($matrix:ident),*] => $body:expr) => {
        <<$N as $crate::simd::Number>::Real as $crate::simd::Real>::vectorize(
            #[inline(always)]
            || {
                let block = $first.block();
                $(let $matrix = $matrix.groups(block);)*
                for group in 0..block.groups {
                    $(let $matrix = $matrix.at(group);)*
                    $body;
                }
            },
        )
    };
}

pub(crate) use {for_each_group, with_number, with_real, with_vector};
