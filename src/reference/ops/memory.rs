//! Copying between tensors in the host device's memory and row-major arrays.
//!
//! Each element is accessed by itself, so operands may share a buffer.

use super::Job;
use crate::problem::ops::Place;
use crate::reference::elements::Elements;
use crate::view::{Axis, merge, zeroed_vec};
use crate::{DType, Element, Float, Result, bf16, f16};

/// The low 64 bits of an integer, or the bits of a float. Storing one keeps as many as fit.
pub(super) type Word = i64;

/// The integer of type `dtype` that storing `word` gives.
pub(super) fn exact(word: Word, dtype: DType) -> i128 {
    let (min, max) = dtype.integer_range().unwrap_or(0..=0).into_inner();
    min + ((i128::from(word) - min) & (max - min))
}

/// An element of a tensor.
pub(super) trait Stored: Element {
    fn to_real(self) -> f64;
    /// An integer truncates and clamps, with zero for NaN.
    fn from_real(real: f64) -> Self;
    fn to_word(self) -> Word;
    fn from_word(word: Word) -> Self;
}

macro_rules! stored {
    ($($Integer:ty),*; $($Float:ty),*) => {
        $(impl Stored for $Integer {
            fn to_real(self) -> f64 { self as _ }
            fn from_real(real: f64) -> Self { real as _ }
            fn to_word(self) -> Word { self as _ }
            fn from_word(word: Word) -> Self { word as _ }
        })*
        $(impl Stored for $Float {
            fn to_real(self) -> f64 { self.to_c64().re }
            fn from_real(real: f64) -> Self { Self::from_c64(real.into()) }
            fn to_word(self) -> Word { self.to_bits() as _ }
            fn from_word(word: Word) -> Self { Self::from_bits(word as _) }
        })*
    };
}
stored!(i8, u8, i16, u16, i32, u32, i64, u64; f16, bf16, f32, f64);

/// Evaluates `$body` with `$T` as the type that `$dtype` names, which is known not to be complex.
macro_rules! with_stored {
    ($dtype:expr, $T:ident => $body:expr) => {
        with_stored!(@each $dtype, $T, $body, F16 f16, BF16 bf16, F32 f32, F64 f64,
            I8 i8, U8 u8, I16 i16, U16 u16, I32 i32, U32 u32, I64 i64, U64 u64)
    };
    (@each $dtype:expr, $T:ident, $body:expr, $($variant:ident $type:ty),*) => {
        match $dtype {
            $(DType::$variant => {
                type $T = $type;
                $body
            })*
            complex => unreachable!("{complex} was to be refused"),
        }
    };
}

/// An element of an array: `f64` to compute with reals, or [`Word`] to keep integers and bits exact.
pub(super) trait Value: Element {
    fn load(stored: impl Stored) -> Self;
    fn store<T: Stored>(self) -> T;
}

impl Value for f64 {
    fn load(stored: impl Stored) -> Self {
        stored.to_real()
    }

    fn store<T: Stored>(self) -> T {
        T::from_real(self)
    }
}

impl Value for Word {
    fn load(stored: impl Stored) -> Self {
        stored.to_word()
    }

    fn store<T: Stored>(self) -> T {
        T::from_word(self)
    }
}

/// For an element of an array, the row-major index of its element in a tensor, if it has one.
pub(super) type Mapping<'a> = &'a dyn Fn(usize) -> Option<usize>;

/// Gives `visit` the position of each of an array's `len` elements, and the position in the buffer of its element of
/// `place`, whose slot starts at `base`. Without a `mapping`, the array is the whole tensor.
fn for_each_element(
    (place, base): (Place, usize),
    len: usize,
    mapping: Option<Mapping<'_>>,
    mut visit: impl FnMut(usize, usize),
) {
    let (first, axes) =
        (base.wrapping_add(place.offset), merge(place.axes().iter().rev().copied()));
    let at = |index| first.wrapping_add_signed(Axis::offsets(&axes, index)[0]);
    if let Some(mapping) = mapping {
        let mapped = (0..len).filter_map(|slot| Some((slot, mapping(slot)?)));
        return mapped.for_each(|(slot, index)| visit(slot, at(index)));
    }
    let line = axes.first().copied().unwrap_or(Axis::new(1, 0));
    for start in (0..len).step_by(line.len.max(1)) {
        let mut position = at(start);
        for slot in start..start + line.len {
            visit(slot, position);
            position = position.wrapping_add_signed(line.stride());
        }
    }
}

impl Job<'_> {
    /// All elements of `place`.
    pub(super) fn read<V: Value>(&self, place: Place) -> Result<Vec<V>> {
        self.read_mapped(place, place.layout.len(), None)
    }

    /// `len` elements of `place`, with zero for those that `mapping` leaves out.
    pub(super) fn read_mapped<V: Value>(
        &self,
        place: Place,
        len: usize,
        mapping: Option<Mapping<'_>>,
    ) -> Result<Vec<V>> {
        let (buffer, base) = self.chunk.locate(place.memory);
        let mut values = zeroed_vec(len)?;
        with_stored!(place.dtype, T => {
            let stored = Elements::<T>::of(buffer);
            for_each_element((place, base), len, mapping, |slot, at| values[slot] = V::load(stored.get(at)));
        });
        Ok(values)
    }

    /// Applies `change` to each of `values` and its element of `place`.
    pub(super) fn combine(
        &self,
        values: &mut [f64],
        place: Place,
        change: impl Fn(f64, f64) -> f64,
    ) -> Result<()> {
        values.iter_mut().zip(self.read(place)?).for_each(|(x, other)| *x = change(*x, other));
        Ok(())
    }

    /// Sets all elements of `place`.
    pub(super) fn write<V: Value>(&self, place: Place, values: &[V]) {
        self.write_mapped(place, values, None);
    }

    /// Sets the elements of `place` that `mapping` names.
    pub(super) fn write_mapped<V: Value>(
        &self,
        place: Place,
        values: &[V],
        mapping: Option<Mapping<'_>>,
    ) {
        let (buffer, base) = self.chunk.locate(place.memory);
        with_stored!(place.dtype, T => {
            let stored = Elements::<T>::of(buffer);
            for_each_element((place, base), values.len(), mapping, |slot, at| stored.set(at, values[slot].store()));
        });
    }
}
