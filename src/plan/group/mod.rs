//! The routines that a user's own kernel calls: their teams, their local memory and their source.

mod hide;
mod recipe;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use manymat_device::Source;
pub(crate) use recipe::{Form, Recipe};

use self::hide::{PRIVATE, PUBLIC, hidden, is_in_name};
use super::Policy;
use super::hardware::LOCKSTEP;
use super::source::Entry;
use super::team::{IN_GLOBAL, IN_LOCAL, Needs, Room, Seats};
use crate::plan::Hardware;
use crate::{Backend, DType, Error, Result};

static LIBRARY: Entry = Entry::new("", "user/define.h");

const GROUP_SIZE: usize = 128;
/// A group with more local memory gives up teams, so that several share a multiprocessor and take turns to load.
const ROOMY_GROUP_BYTES: usize = 48 << 10;
/// Unless it is told otherwise, a team grows until each work-item has so many of a result's elements.
const ELEMENTS_EACH: usize = 32;
const LARGEST_TEAM: usize = 256;
/// With it, a matrix's elements can be counted in an `int`.
const LONGEST_SIDE: usize = 1 << 15;
const MAX_TEAMS_TO_AN_ITEM: usize = 1 << 15;

/// All that a user says of their routines.
#[derive(Clone, Debug)]
pub(crate) struct Wishes {
    pub(crate) dtype: DType,
    pub(crate) routines: Vec<(String, Recipe)>,
    pub(crate) policy: Policy,
    pub(crate) team_size: Option<usize>,
    pub(crate) teams_to_an_item: usize,
    pub(crate) workspace_limit: usize,
    pub(crate) max_group_size: usize,
}

/// The routines' text, and the launch that it is written for.
#[derive(Clone, Debug)]
pub(crate) struct Library {
    pub(crate) text: Arc<str>,
    pub(crate) seats: Seats,
    pub(crate) teams_to_an_item: usize,
    pub(crate) local_bytes: usize,
}

/// Refuses what is no identifier, or might be one of the library's.
pub(crate) fn check_name(name: &str) -> Result<()> {
    let is_taken = PUBLIC.iter().chain([&PRIVATE]).any(|prefix| name.starts_with(prefix));
    let starts_well = name.starts_with(|first: char| first.is_ascii_alphabetic());
    if starts_well && name.chars().all(is_in_name) && !is_taken {
        return Ok(());
    }
    let reason = format!(
        "{name:?} must be a letter and then letters, digits or `_`, and not start with \
         `mm_`, `MM_` or `{PRIVATE}`"
    );
    Err(Error::argument("name", reason))
}

impl Wishes {
    /// This is a pure function of the wishes and the device.
    pub(crate) fn library(&self, device: &Hardware) -> Result<Library> {
        self.check()?;
        let device = &self.restricted(device)?;
        let (limits, dtype) = (&device.limits, self.dtype);
        let budget = self.workspace_limit.min(limits.local_memory);
        let needs = |rooms: &[[Room; 2]]| {
            let team_len = rooms.iter().flatten().map(|room| room.end()).max().unwrap_or(0);
            Needs { dtype, team_len, spans_group: true }
        };

        // Copies in local memory are worth more than a full group.
        let wanted = Seats::filling(GROUP_SIZE, self.wanted_team_size(), device);
        let options = [true, false].into_iter().flat_map(|stages| {
            wanted.and_fewer().map(move |seats| (seats, self.rooms(seats.team_size, stages)))
        });
        let bytes =
            |(seats, rooms): &(Seats, Vec<[Room; 2]>)| seats.local_bytes(needs(rooms), limits);
        let fits = |option: &(Seats, _)| {
            let can_shrink = option.0.teams > 1 && option.0.group_size() > LOCKSTEP;
            bytes(option) <= if can_shrink { budget.min(ROOMY_GROUP_BYTES) } else { budget }
        };
        let Some((seats, rooms)) = options.clone().find(fits) else {
            let expected = options.map(|option| bytes(&option)).min().unwrap_or(0);
            return Err(Error::Length { operand: "workspace", found: budget, expected });
        };

        let mut source = seats.source(&LIBRARY, needs(&rooms), IN_GLOBAL | IN_LOCAL, false, device);
        source.define("", "TEAMS_TO_AN_ITEM", self.teams_to_an_item as i64);
        let definitions = self.routines.iter().zip(rooms).map(|((name, recipe), rooms)| {
            let teams = if recipe.is_shared { self.teams_to_an_item } else { 1 };
            recipe.definition(name, PRIVATE, rooms, (teams * seats.team_size, dtype, device.kind))
        });
        let heading = [hidden(&source.text()), "#line 1 \"routines\"\n".into()];
        Ok(Library {
            text: heading.into_iter().chain(definitions).collect::<String>().into(),
            seats,
            teams_to_an_item: self.teams_to_an_item,
            local_bytes: source.local_bytes,
        })
    }

    fn check(&self) -> Result<()> {
        if self.team_size.is_some_and(|size| !size.is_power_of_two()) {
            return Err(Error::argument("team_size", "it must be a power of two"));
        }
        if !(1..=MAX_TEAMS_TO_AN_ITEM).contains(&self.teams_to_an_item) {
            let reason = format!("it must be from 1 to {MAX_TEAMS_TO_AN_ITEM}");
            return Err(Error::argument("teams_per_item", reason));
        }
        for (index, (name, recipe)) in self.routines.iter().enumerate() {
            check_name(name)?;
            if self.routines[..index].iter().any(|(earlier, _)| earlier == name) {
                return Err(Error::argument("name", format!("two routines are called `{name}`")));
            }
            let is_unfit =
                |shape: &&[usize; 2]| shape.iter().any(|side| !(1..=LONGEST_SIDE).contains(side));
            if let Some(shape) = recipe.shapes.iter().find(is_unfit) {
                let requirement = format!("the sides of `{name}` must be from 1 to {LONGEST_SIDE}");
                return Err(Error::shape("routine", shape, requirement));
            }
            if recipe.is_shared && !recipe.form.can_be_shared() {
                return Err(Error::argument("routine", format!("teams cannot share `{name}`")));
            }
            // Of the reductions, the sum and the product come first.
            if recipe.form == Form::Reduce && recipe.option > 1 && self.dtype.is_complex() {
                let expected = "real, to have a least and a greatest";
                return Err(Error::TypeNotTaken {
                    operand: "routine",
                    found: self.dtype,
                    expected,
                });
            }
        }
        Ok(())
    }

    /// The device with only the subgroups that the policy allows, and groups no larger than were asked for.
    fn restricted(&self, device: &Hardware) -> Result<Hardware> {
        if device.backend == Backend::Host {
            return Err(Error::NoImplementation { reason: "the host runs no kernels".into() });
        }
        self.policy.check(&device.limits)?;
        if self.max_group_size == 0 {
            return Err(Error::argument("max_group_size", "a group has at least one work-item"));
        }
        let mut device = device.clone();
        device.limits.max_group_size = device.limits.max_group_size.min(self.max_group_size);
        if self.policy != Policy::Auto {
            device.limits.subgroup_widths = Vec::from_iter(self.policy.subgroup_width());
        }
        Ok(device)
    }

    fn wanted_team_size(&self) -> usize {
        let of_routine = |(_, recipe): &(_, Recipe)| {
            let [rows, cols] = recipe.shapes[2];
            let teams = if recipe.is_shared { self.teams_to_an_item } else { 1 };
            rows.max(cols).min(LOCKSTEP).max(rows * cols / teams / ELEMENTS_EACH)
        };
        let by_size = self.routines.iter().map(of_routine).max().unwrap_or(LOCKSTEP);
        let by_size = by_size.next_power_of_two().min(LARGEST_TEAM);
        self.team_size.or(self.policy.subgroup_width()).unwrap_or(by_size)
    }

    /// For each routine. The user's own matrices come first, and all copies share what follows.
    fn rooms(&self, team_size: usize, stages: bool) -> Vec<[Room; 2]> {
        let (mut rooms, mut end) = (vec![[Room::default(); 2]; self.routines.len()], 0);
        for ((_, recipe), [own, _]) in self.routines.iter().zip(&mut rooms) {
            if recipe.form == Form::Local {
                *own = Room::new(recipe.shapes[0], self.dtype, team_size).from(end, self.dtype);
                end = own.end();
            }
        }
        for ((_, recipe), copies) in self.routines.iter().zip(&mut rooms) {
            if stages && recipe.form != Form::Local {
                *copies = recipe.staging(end, self.dtype, team_size);
            }
        }
        rooms
    }
}

impl Library {
    /// The kernel `name` of the user's `text`, after the routines. Messages about it give `name` as its file.
    pub(crate) fn source(&self, name: &str, text: &str) -> Result<Source> {
        check_name(name)?;
        let library = &self.text;
        let body =
            format!("#undef GROUP_SIZE\n#undef LOCAL_BYTES\n{library}#line 1 \"{name}\"\n{text}\n");
        let mut source = Source::new(name.to_owned(), body.into(), self.seats.group_size());
        source.local_bytes = self.local_bytes;
        Ok(source)
    }

    /// A compiler's `log` for the kernel `name` in `source`, with the user's own lines. Some compilers ignore
    /// `#line`, and count through the library too.
    pub(crate) fn in_users_lines(log: &str, name: &str, source: &Source) -> String {
        let (text, mark) = (source.text(), format!("#line 1 \"{name}\""));
        let before = text.lines().enumerate().filter(|(_, line)| *line == mark).last();
        let before = before.map_or(usize::MAX, |(index, _)| index + 1);
        let relabelled = |message: &str| {
            let (file, rest) = message.split_once(':').filter(|(file, _)| *file != name)?;
            let (line, rest) = rest.split_once(':')?;
            let line = line.parse::<usize>().ok()?.checked_sub(before).filter(|&line| line > 0)?;
            (!text.contains(file)).then(|| format!("{name}:{line}:{rest}"))
        };
        log.split_inclusive('\n').map(|line| relabelled(line).unwrap_or(line.into())).collect()
    }

    /// Those that `count` items need, if that can be counted.
    pub(crate) fn groups(&self, count: usize) -> Option<usize> {
        Some(count.checked_mul(self.teams_to_an_item)?.div_ceil(self.seats.teams))
    }
}
