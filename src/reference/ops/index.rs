use std::collections::HashMap;

use super::Job;
use super::memory::{Value, Word};
use crate::Result;
use crate::problem::ops::{Gather, Place, ScatterAdd, SortIndices};
use crate::view::{Axis, zeroed_vec};

/// Relates picks of [batch, outer, pick, inner] to a table of [batch, outer, len, inner].
struct Picks {
    /// [batch, pick]
    indices: Vec<Word>,
    outer: usize,
    picks: usize,
    len: usize,
    inner: usize,
}

impl Picks {
    fn new(job: &Job<'_>, kind: Gather, table: Place) -> Result<Self> {
        Ok(Self {
            indices: job.read(job.stage[kind.indices])?,
            outer: Axis::count(&table.axes()[kind.batch_axes..kind.axis]),
            picks: kind.picks(job.stage).iter().product(),
            len: table.axes()[kind.axis].len,
            inner: Axis::count(&table.axes()[kind.axis + 1..]),
        })
    }

    /// Puts the indices back in the order of their picks, if they were read from the `keys` of sorted pairs.
    fn undo_sort(&mut self, job: &Job<'_>, keys: Place) -> Result<()> {
        let picks = job.read::<Word>(Place { offset: keys.offset + 1, ..keys })?;
        let mut indices = zeroed_vec(picks.len())?;
        for (slot, (&key, pick)) in self.indices.iter().zip(picks).enumerate() {
            indices[slot - slot % self.picks + pick as usize] = key;
        }
        self.indices = indices;
        Ok(())
    }

    /// The element of the table for element `slot` of the picks, if its index is in range.
    fn target(&self, slot: usize) -> Option<usize> {
        let (line, within) = (slot / self.inner, slot % self.inner);
        let (before, pick) = (line / self.picks, line % self.picks);
        let index = self.indices[before / self.outer * self.picks + pick];
        let index = usize::try_from(index).ok().filter(|&index| index < self.len)?;
        Some((before * self.len + index) * self.inner + within)
    }

    /// Raises the flag if any element of `picked` has none in the table.
    fn report(&self, job: &Job<'_>, picked: Place) {
        let mut lines = (0..picked.layout.len()).step_by(self.inner.max(1));
        if lines.any(|slot| self.target(slot).is_none()) {
            job.raise_flag(1);
        }
    }
}

pub(super) fn gather(job: &Job<'_>, kind: Gather) -> Result<()> {
    let (table, out) = (job.stage[kind.source], job.out());
    let picks = Picks::new(job, kind, table)?;
    let (len, target) = (out.layout.len(), |slot| picks.target(slot));
    if job.copies(kind.source) {
        job.write::<Word>(out, &job.read_mapped(table, len, Some(&target))?);
    } else {
        job.finish(job.read_mapped(table, len, Some(&target))?)?;
    }
    picks.report(job, out);
    Ok(())
}

pub(super) fn sort_indices(job: &Job<'_>, kind: SortIndices) -> Result<()> {
    let (indices, picks) = (job.read::<Word>(job.stage[kind.indices])?, job.out().axes()[1].len);
    let mut words = zeroed_vec::<Word>(2 * indices.len())?;
    let pairs: &mut [[Word; 2]] = bytemuck::cast_slice_mut(&mut words);
    for (slot, (pair, index)) in pairs.iter_mut().zip(indices).enumerate() {
        *pair = [(index as u64).min(kind.len as u64) as Word, (slot % picks) as Word];
    }
    pairs.chunks_mut(picks).for_each(<[_]>::sort_unstable);
    job.write(job.out(), &words);
    Ok(())
}

pub(super) fn scatter_add(job: &Job<'_>, kind: ScatterAdd) -> Result<()> {
    let source = job.stage[kind.inverse.source];
    if source.layout.is_empty() {
        return Ok(());
    }
    let mut picks = Picks::new(job, kind.inverse, job.out())?;
    if kind.sorted_batch_axes.is_some() {
        picks.undo_sort(job, job.stage[kind.inverse.indices])?;
    }
    if source.dtype.is_integer() {
        accumulate(job, source, &picks, Word::wrapping_add)?;
    } else {
        accumulate(job, source, &picks, |sum: f64, term| sum + term)?;
    }
    picks.report(job, source);
    Ok(())
}

/// Reads and writes only those lines of the output that an index points to. A line is `inner` elements.
fn accumulate<V: Value>(
    job: &Job<'_>,
    source: Place,
    picks: &Picks,
    add: fn(V, V) -> V,
) -> Result<()> {
    let (terms, inner) = (job.read::<V>(source)?, picks.inner);
    let targets = || (0..terms.len()).step_by(inner).map(|slot| picks.target(slot));
    // Where each line that is reached starts in the output, and which of those lines starts at each place.
    let (mut starts, mut lines) = (Vec::new(), HashMap::new());
    for start in targets().flatten() {
        lines.entry(start).or_insert_with(|| {
            starts.push(start);
            starts.len() - 1
        });
    }
    let mapping = |slot: usize| Some(starts[slot / inner] + slot % inner);
    let mut sums = job.read_mapped::<V>(job.out(), starts.len() * inner, Some(&mapping))?;
    for (terms, start) in terms.chunks(inner).zip(targets()) {
        let Some(start) = start else { continue };
        let sums = &mut sums[lines[&start] * inner..][..inner];
        sums.iter_mut().zip(terms).for_each(|(sum, &term)| *sum = add(*sum, term));
    }
    job.write_mapped(job.out(), &sums, Some(&mapping));
    Ok(())
}
