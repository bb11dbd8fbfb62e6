//! Tuning a description: who enters the contest, and what is saved of it.

use itertools::Itertools;

use super::description::Description;
use super::rehearsal::Rehearsal;
use crate::tuning::{Contest, Entrant, Report, Search, Standing, Winner};
use crate::{Queue, Result};

impl Description {
    pub(super) fn tune(&self, queue: &Queue, search: Search<'_>) -> Result<Report> {
        let (device, request) = (queue.device(), queue.asking(self.request).unforced());
        let product = self.product_on(device)?;
        let (listed, names): (Vec<_>, Vec<_>) = product.named(device.hardware(), request)?.unzip();
        let allowed = self.implementations(queue)?;
        if allowed.is_empty() {
            // Planning says why.
            self.plan::<()>(queue)?;
        }
        let key = product.key(request);
        let rehearsal = Rehearsal::new(queue, self, product)?;

        let earlier = device.winners.get(&key);
        let earlier =
            earlier.and_then(|earlier| names.iter().position(|name| *name == earlier.winner));
        let seeded = [0].into_iter().chain(earlier).unique().collect_vec();
        // Every path's first comes before any path's second, so that an interrupted search has met them all.
        let usable = (0..listed.len()).filter(|&index| allowed.contains(&listed[index]));
        let by_path =
            usable.unique_by(|&index| &names[index]).chunk_by(|&index| listed[index].path());
        let ranked =
            by_path.into_iter().flat_map(|(_, of_path)| of_path.take(search.per_path).enumerate());
        let others =
            ranked.sorted().map(|(_, index)| index).filter(|index| !seeded.contains(index));
        let entrants = [seeded.clone(), others.collect()].map(|indices| {
            let entrant = |index: usize| Entrant { index, implementation: listed[index].clone() };
            indices.into_iter().map(entrant).collect()
        });

        let save = |Standing { index, seconds, default_seconds }| {
            let winner = Winner {
                winner: names[index].clone(),
                default: names[0].clone(),
                seconds: Some(seconds),
                default_seconds,
                driver: Some(device.info().driver.clone()),
                release: Some(env!("CARGO_PKG_VERSION").into()),
            };
            device.winners.save(&key, winner)
        };
        Contest::run(&rehearsal, entrants, search, save)
    }
}
