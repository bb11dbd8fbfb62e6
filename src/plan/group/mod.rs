//! Planning for the group routines that a user's own kernel calls: their teams, their local memory and their source.

mod descriptor;
mod mangle;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub(crate) use descriptor::{Descriptor, Kind};
use manymat_device::Source;

use self::mangle::{PRIVATE_PREFIX, PUBLIC_PREFIXES, is_in_name, mangled};
use super::source::Entry;
use super::team::{GroupShape, IN_GLOBAL, IN_LOCAL, MicroTile, Needs, SharedTile};
use super::{Hardware, Policy};
use crate::{Backend, DType, Error, Result};

static LIBRARY: Entry = Entry::new("", "user/define.h");

const GROUP_SIZE: usize = 128;
/// A group that would need more local memory than this gets fewer teams, so that several groups are resident on a
/// multiprocessor and one can compute while another loads.
const PREFERRED_MAX_GROUP_BYTES: usize = 48 << 10;
/// By default, a team grows until each of its members has this many elements of a result.
const ELEMENTS_PER_MEMBER: usize = 32;
const MAX_TEAM_SIZE: usize = 256;
/// This keeps a matrix's number of elements within an `int`.
const MAX_DIMENSION: usize = 1 << 15;
const MAX_TEAMS_PER_ITEM: usize = 1 << 15;

/// Everything that a user has specified through [`Routines`](crate::group::Routines).
#[derive(Clone, Debug)]
pub(crate) struct Specification {
    pub(crate) dtype: DType,
    pub(crate) routines: Vec<(String, Descriptor)>,
    pub(crate) policy: Policy,
    pub(crate) team_size: Option<usize>,
    pub(crate) teams_per_item: usize,
    pub(crate) workspace_limit: usize,
    pub(crate) max_group_size: usize,
}

/// The routines' source, and the launch configuration that it was generated for.
#[derive(Clone, Debug)]
pub(crate) struct Library {
    pub(crate) text: Arc<str>,
    pub(crate) group_shape: GroupShape,
    pub(crate) teams_per_item: usize,
    pub(crate) local_bytes: usize,
    shuffle_width: usize,
}

/// Rejects a name that is not an identifier, or that could collide with one of the library's.
fn check_name(name: &str) -> Result<()> {
    let is_reserved =
        PUBLIC_PREFIXES.iter().chain([&PRIVATE_PREFIX]).any(|prefix| name.starts_with(prefix));
    let starts_with_letter = name.starts_with(|first: char| first.is_ascii_alphabetic());
    if starts_with_letter && name.chars().all(is_in_name) && !is_reserved {
        return Ok(());
    }
    let reason = format!(
        "{name:?} must start with a letter, contain only letters, digits and `_`, and not start with \
         `mm_`, `MM_` or `{PRIVATE_PREFIX}`"
    );
    Err(Error::argument("name", reason))
}

impl Specification {
    pub(crate) fn new(dtype: DType) -> Self {
        Self {
            dtype,
            routines: Vec::new(),
            policy: Policy::Auto,
            team_size: None,
            teams_per_item: 1,
            workspace_limit: usize::MAX,
            max_group_size: usize::MAX,
        }
    }

    /// Generates the routines' source. This is a pure function of the specification and the device.
    pub(crate) fn library(&self, device: &Hardware) -> Result<Library> {
        self.check()?;
        let device = &self.restricted(device)?;
        let (limits, dtype, simd_width) = (&device.limits, self.dtype, device.arch.simd_width);
        let budget = self.workspace_limit.min(limits.local_memory);
        let needs = |tiles: &[[SharedTile; 2]]| {
            let team_len = tiles.iter().flatten().map(|tile| tile.end()).max().unwrap_or(0);
            Needs { dtype, team_len, spans_group: true, tile: None }
        };

        // Staging gains more than a full group does, so every number of teams is tried with staging first.
        let wanted = GroupShape::filling(GROUP_SIZE, self.wanted_team_size(simd_width), device);
        let candidates = [true, false].into_iter().flat_map(|stages| {
            wanted
                .and_fewer()
                .map(move |group_shape| (group_shape, self.tiles(group_shape.team_size, stages)))
        });
        let bytes = |(group_shape, tiles): &(GroupShape, Vec<[SharedTile; 2]>)| {
            group_shape.local_bytes(needs(tiles), device)
        };
        let fits = |candidate: &(GroupShape, _)| {
            let can_shrink = candidate.0.teams > 1 && candidate.0.group_size() > simd_width;
            bytes(candidate)
                <= if can_shrink { budget.min(PREFERRED_MAX_GROUP_BYTES) } else { budget }
        };
        let Some((group_shape, tiles)) = candidates.clone().find(fits) else {
            let expected = candidates.map(|candidate| bytes(&candidate)).min().unwrap_or(0);
            return Err(Error::Length { operand: "workspace", found: budget, expected });
        };

        let mut source =
            group_shape.source(&LIBRARY, needs(&tiles), IN_GLOBAL | IN_LOCAL, false, device);
        source.define("", "TEAMS_PER_ITEM", self.teams_per_item as i64);
        let definitions = self.routines.iter().zip(tiles).map(|((name, descriptor), tiles)| {
            let workers = self.teams_for(descriptor) * group_shape.team_size;
            let micro_tile = MicroTile::of(descriptor.shapes[2], workers, dtype, device.kind);
            descriptor.definition(name, tiles, micro_tile)
        });
        let heading = [mangled(&source.text()), "#line 1 \"routines\"\n".into()];
        Ok(Library {
            text: heading.into_iter().chain(definitions).collect::<String>().into(),
            group_shape,
            teams_per_item: self.teams_per_item,
            local_bytes: source.local_bytes,
            shuffle_width: source.shuffle_width,
        })
    }

    fn check(&self) -> Result<()> {
        let dtype = self.dtype;
        if self.team_size.is_some_and(|size| !size.is_power_of_two()) {
            return Err(Error::argument("team_size", "it must be a power of two"));
        }
        if !(1..=MAX_TEAMS_PER_ITEM).contains(&self.teams_per_item) {
            let reason = format!("it must be from 1 to {MAX_TEAMS_PER_ITEM}");
            return Err(Error::argument("teams_per_item", reason));
        }
        for (index, (name, descriptor)) in self.routines.iter().enumerate() {
            check_name(name)?;
            if self.routines[..index].iter().any(|(earlier, _)| earlier == name) {
                return Err(Error::argument("name", format!("two routines are called `{name}`")));
            }
            let is_out_of_range =
                |shape: &&[usize; 2]| shape.iter().any(|len| !(1..=MAX_DIMENSION).contains(len));
            if let Some(shape) = descriptor.shapes.iter().find(is_out_of_range) {
                let requirement = format!("`{name}` needs dimensions from 1 to {MAX_DIMENSION}");
                return Err(Error::shape("routine", shape, requirement));
            }
            if descriptor.is_shared && !descriptor.kind.can_be_shared() {
                let reason = format!(
                    "`{name}` cannot be shared, because its teams would have to synchronise"
                );
                return Err(Error::argument("routine", reason));
            }
            // The first two reductions are the sum and the product.
            if descriptor.kind == Kind::Reduce && descriptor.option > 1 && dtype.is_complex() {
                let expected = "real, because complex numbers have no minimum or maximum";
                return Err(Error::TypeNotTaken { operand: "routine", found: dtype, expected });
            }
        }
        Ok(())
    }

    /// The device, restricted to the subgroup widths that the policy allows and to the requested maximum group size.
    fn restricted(&self, device: &Hardware) -> Result<Hardware> {
        if device.backend == Backend::Host {
            let reason = "the host runs no kernels. To run yours on the CPU, install an OpenCL \
                driver such as PoCL, and open the device `opencl:cpu` or set MANYMAT_DEVICE=opencl:cpu";
            return Err(Error::NoImplementation { reason: reason.into() });
        }
        self.policy.check(&device.limits)?;
        if self.max_group_size == 0 {
            return Err(Error::argument("max_group_size", "it must be at least one"));
        }
        let mut device = device.clone();
        device.limits.max_group_size = device.limits.max_group_size.min(self.max_group_size);
        if !matches!(self.policy, Policy::Auto | Policy::SizeClass) {
            device.limits.subgroup_widths = Vec::from_iter(self.policy.subgroup_width());
        }
        Ok(device)
    }

    /// The number of teams that split the result of one routine.
    fn teams_for(&self, descriptor: &Descriptor) -> usize {
        if descriptor.is_shared { self.teams_per_item } else { 1 }
    }

    fn wanted_team_size(&self, simd_width: usize) -> usize {
        let of_routine = |(_, descriptor): &(_, Descriptor)| {
            let ([rows, cols], teams) = (descriptor.shapes[2], self.teams_for(descriptor));
            rows.max(cols).min(simd_width).max(rows * cols / teams / ELEMENTS_PER_MEMBER)
        };
        let by_size = self.routines.iter().map(of_routine).max().unwrap_or(simd_width);
        let by_size = by_size.next_power_of_two().min(MAX_TEAM_SIZE);
        self.team_size.or(self.policy.subgroup_width()).unwrap_or(by_size)
    }

    /// The shared tiles of each routine's A and B. The user's own local matrices come first. The staging tiles of all
    /// routines overlap in the space after them, since only one routine runs at a time.
    fn tiles(&self, team_size: usize, stages: bool) -> Vec<[SharedTile; 2]> {
        let (mut tiles, mut end) = (vec![[SharedTile::default(); 2]; self.routines.len()], 0);
        for ((_, descriptor), [own, _]) in self.routines.iter().zip(&mut tiles) {
            if descriptor.kind == Kind::Local {
                *own = SharedTile::new(descriptor.shapes[0], self.dtype, team_size)
                    .from(end, self.dtype);
                end = own.end();
            }
        }
        for ((_, descriptor), copies) in self.routines.iter().zip(&mut tiles) {
            if descriptor.kind != Kind::Local {
                *copies = descriptor.staging(end, self.dtype, team_size, stages);
            }
        }
        tiles
    }
}

impl Library {
    /// The source of the kernel `name`: the routines, followed by the user's `text`. Compiler messages about that text
    /// give `name` as its file.
    pub(crate) fn source(&self, name: &str, text: &str) -> Result<Source> {
        check_name(name)?;
        let library = &self.text;
        let body =
            format!("#undef GROUP_SIZE\n#undef LOCAL_BYTES\n{library}#line 1 \"{name}\"\n{text}\n");
        let mut source = Source::new(name.to_owned(), body.into(), self.group_shape.group_size());
        (source.local_bytes, source.shuffle_width) = (self.local_bytes, self.shuffle_width);
        Ok(source)
    }

    /// Rewrites a compiler's `log` for the kernel `name` to use the line numbers of the user's text. Some compilers
    /// ignore `#line`, and count the library's lines too.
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
}
