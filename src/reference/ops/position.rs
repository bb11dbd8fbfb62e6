//! Operators that depend on where tokens are in their sequence.

use super::memory::{Mapping, Word};
use super::{Job, item};
use crate::Result;
use crate::problem::ops::{Angles, Id, KvAppend, Pairing, Positions, Rope};

/// The positions of the tokens in a tensor of [.., S, D]. Tokens are numbered over all axes but the last.
struct Tokens {
    start: i128,
    given: Option<Vec<Word>>,
    is_per_token: bool,
    sequence: usize,
}

impl Tokens {
    fn new(job: &Job<'_>, positions: Positions, x: Id) -> Result<Self> {
        Ok(Self {
            start: job.integer(positions.start),
            given: positions.broadcast(job.stage, x)?.map(|given| job.read(given)).transpose()?,
            is_per_token: positions.is_per_token,
            sequence: job.stage[x].back(2).len,
        })
    }

    fn position(&self, token: usize) -> i128 {
        let given = self.given.as_ref().map_or(0, |given| given[token]);
        let along = if self.is_per_token { 0 } else { token % self.sequence };
        self.start + i128::from(given) + along as i128
    }

    /// The token's position, if that is in `0..limit`.
    fn position_below(&self, token: usize, limit: usize) -> Option<usize> {
        usize::try_from(self.position(token)).ok().filter(|&position| position < limit)
    }
}

pub(super) fn rope(job: &Job<'_>, kind: Rope) -> Result<()> {
    let (x, tokens) = (job.stage[kind.x], Tokens::new(job, kind.positions, kind.x)?);
    let (mut values, size) = (job.read::<f64>(x)?, x.back(1).len);
    let heads = values.chunks_mut(size.max(1)).enumerate();
    match kind.angles {
        Angles::Theta(theta) => {
            let frequency = |pair| job.real(theta).powf(-2.0 * pair as f64 / size as f64);
            for (token, head) in heads {
                let position = tokens.position(token) as f64;
                rotate(head, kind, |pair| (position * frequency(pair)).sin_cos());
            }
            job.write(job.out(), &values);
        }
        Angles::Tables(tables) => {
            let [cos, sin] = tables.map(|id| job.stage[id]);
            let position = |token| tokens.position_below(token, cos.back(2).len);
            let mut is_any_missing = false;
            for (token, head) in heads {
                let Some(position) = position(token) else {
                    is_any_missing = true;
                    continue;
                };
                let [cos, sin] = [cos, sin].map(|table| job.read(item(table, 1, position)?));
                let (cos, sin) = (cos?, sin?);
                rotate(head, kind, |pair| (sin[pair], cos[pair]));
            }
            job.write_mapped(job.out(), &values, Some(&|slot| position(slot / size).map(|_| slot)));
            if is_any_missing {
                job.raise_flag(1);
            }
        }
    }
    Ok(())
}

/// Rotates each pair of `head` by the angle whose sine and cosine are `sin_cos(pair)`.
fn rotate(head: &mut [f64], kind: Rope, sin_cos: impl Fn(usize) -> (f64, f64)) {
    let pairs = head.len() / 2;
    for pair in 0..pairs {
        let (first, second) = match kind.pairing {
            Pairing::Halves => (pair, pair + pairs),
            Pairing::Adjacent => (2 * pair, 2 * pair + 1),
        };
        let ((sin, cos), x, y) = (sin_cos(pair), head[first], head[second]);
        let sin = kind.direction() * sin;
        (head[first], head[second]) = (x * cos - y * sin, x * sin + y * cos);
    }
}

/// New keys or values. They are read as bits if the cache has the same type, so that the copy is exact.
enum Entries {
    Bits(Vec<Word>),
    Reals(Vec<f64>),
}

pub(super) fn kv_append(job: &Job<'_>, KvAppend { new, positions }: KvAppend) -> Result<()> {
    let (caches, tokens) = (&job.stage.outputs, Tokens::new(job, positions, new[0])?);
    let (sequence, capacity) = (tokens.sequence, job.out().back(2).len);
    // A token's row of the cache, if all of its sequence fits.
    let cache_row = |token: usize| {
        let (head, along) = (token / sequence, token % sequence);
        let start = tokens.position_below(token - along, (capacity + 1).checked_sub(sequence)?)?;
        Some(head * capacity + start + along)
    };
    let [keys, values] = [0, 1].map(|index| match job.stage[new[index]] {
        place if place.dtype == caches[index].dtype => job.read(place).map(Entries::Bits),
        place => job.read(place).map(Entries::Reals),
    });
    for (&cache, entries) in caches.iter().zip([keys?, values?]) {
        let size = cache.back(1).len;
        let target: Mapping<'_> = &|slot| Some(cache_row(slot / size)? * size + slot % size);
        match entries {
            Entries::Bits(bits) => job.write_mapped(cache, &bits, Some(target)),
            Entries::Reals(reals) => job.write_mapped(cache, &reals, Some(target)),
        }
    }
    // If the starts are not in device memory, the call's check has already shown that every token fits.
    let mut unchecked = 0..tokens.given.as_ref().map_or(0, Vec::len);
    if unchecked.any(|token| cache_row(token).is_none()) {
        job.raise_flag(2);
    }
    Ok(())
}
