use std::collections::HashMap;

use super::Job;
use super::memory::{Value, Word};
use crate::Result;
use crate::problem::ops::{Gather, Place, ScatterAdd, SortIndices};
use crate::view::{Axis, zeroed_vec};

/// Maps gathered elements, of shape [batch, outer, count, inner], to a table of [batch, outer, len, inner].
struct IndexMap {
    /// [batch, count]
    indices: Vec<Word>,
    outer: usize,
    count: usize,
    len: usize,
    inner: usize,
}

impl IndexMap {
    fn new(job: &Job<'_>, kind: Gather, table: Place) -> Result<Self> {
        Ok(Self {
            indices: job.read(job.stage[kind.indices])?,
            outer: Axis::count(&table.axes()[kind.batch_axes..kind.axis]),
            count: kind.index_shape(job.stage).iter().product(),
            len: table.axes()[kind.axis].len,
            inner: Axis::count(&table.axes()[kind.axis + 1..]),
        })
    }

    /// Restores the original order of indices that were read from the `keys` of sorted pairs.
    fn undo_sort(&mut self, job: &Job<'_>, keys: Place) -> Result<()> {
        let sources = job.read::<Word>(Place { offset: keys.offset + 1, ..keys })?;
        let mut indices = zeroed_vec(sources.len())?;
        for (slot, (&key, j)) in self.indices.iter().zip(sources).enumerate() {
            indices[slot - slot % self.count + j as usize] = key;
        }
        self.indices = indices;
        Ok(())
    }

    /// The element of the table for gathered element `slot`, if its index is in range.
    fn target(&self, slot: usize) -> Option<usize> {
        let (line, within) = (slot / self.inner, slot % self.inner);
        let (before, j) = (line / self.count, line % self.count);
        let index = self.indices[before / self.outer * self.count + j];
        let index = usize::try_from(index).ok().filter(|&index| index < self.len)?;
        Some((before * self.len + index) * self.inner + within)
    }

    /// Raises the flag if the index of any element of `gathered` is out of range.
    fn report(&self, job: &Job<'_>, gathered: Place) {
        let mut lines = (0..gathered.layout.len()).step_by(self.inner.max(1));
        if lines.any(|slot| self.target(slot).is_none()) {
            job.raise_flag(1);
        }
    }
}

pub(super) fn gather(job: &Job<'_>, kind: Gather) -> Result<()> {
    let (table, out) = (job.stage[kind.source], job.out());
    let map = IndexMap::new(job, kind, table)?;
    let (len, target) = (out.layout.len(), |slot| map.target(slot));
    if job.copies(kind.source) {
        job.write::<Word>(out, &job.read_mapped(table, len, Some(&target))?);
    } else {
        job.finish(job.read_mapped(table, len, Some(&target))?)?;
    }
    map.report(job, out);
    Ok(())
}

pub(super) fn sort_indices(job: &Job<'_>, kind: SortIndices) -> Result<()> {
    let (indices, count) = (job.read::<Word>(job.stage[kind.indices])?, job.out().axes()[1].len);
    let mut words = zeroed_vec::<Word>(2 * indices.len())?;
    let pairs: &mut [[Word; 2]] = bytemuck::cast_slice_mut(&mut words);
    for (slot, (pair, index)) in pairs.iter_mut().zip(indices).enumerate() {
        *pair = [(index as u64).min(kind.len as u64) as Word, (slot % count) as Word];
    }
    pairs.chunks_mut(count).for_each(<[_]>::sort_unstable);
    job.write(job.out(), &words);
    Ok(())
}

pub(super) fn scatter_add(job: &Job<'_>, kind: ScatterAdd) -> Result<()> {
    let source = job.stage[kind.inverse.source];
    if source.layout.is_empty() {
        return Ok(());
    }
    let mut map = IndexMap::new(job, kind.inverse, job.out())?;
    if kind.sorted_batch_axes.is_some() {
        map.undo_sort(job, job.stage[kind.inverse.indices])?;
    }
    if source.dtype.is_integer() {
        accumulate(job, source, &map, Word::wrapping_add)?;
    } else {
        accumulate(job, source, &map, |sum: f64, term| sum + term)?;
    }
    map.report(job, source);
    Ok(())
}

/// Reads and writes only those lines of the output that an index points to. A line is `inner` elements.
fn accumulate<V: Value>(
    job: &Job<'_>,
    source: Place,
    map: &IndexMap,
    add: fn(V, V) -> V,
) -> Result<()> {
    let (terms, inner) = (job.read::<V>(source)?, map.inner);
    let targets = || (0..terms.len()).step_by(inner).map(|slot| map.target(slot));
    // `starts` has the output offset of each line that an index points to, and `lines` is its inverse.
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
