use super::Job;
use super::memory::{Value, Word};
use crate::Result;
use crate::operation::{Gather, Place, ScatterAdd};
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

pub(super) fn scatter_add(job: &Job<'_>, ScatterAdd { inverse, .. }: ScatterAdd) -> Result<()> {
    let (source, picks) = (job.stage[inverse.source], Picks::new(job, inverse, job.out())?);
    if source.dtype.is_integer() {
        accumulate(job, source, &picks, Word::wrapping_add)?;
    } else {
        accumulate(job, source, &picks, |sum: f64, term| sum + term)?;
    }
    picks.report(job, source);
    Ok(())
}

fn accumulate<V: Value>(
    job: &Job<'_>,
    source: Place,
    picks: &Picks,
    add: fn(V, V) -> V,
) -> Result<()> {
    let mut sums = job.read(job.out())?;
    let mut is_reached = zeroed_vec::<u8>(sums.len())?;
    for (slot, term) in job.read(source)?.into_iter().enumerate() {
        if let Some(target) = picks.target(slot) {
            (sums[target], is_reached[target]) = (add(sums[target], term), 1);
        }
    }
    job.write_mapped(job.out(), &sums, Some(&|slot| (is_reached[slot] == 1).then_some(slot)));
    Ok(())
}
