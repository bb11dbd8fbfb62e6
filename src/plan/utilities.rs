//! Tests of the device-side utilities. Each is called from a small kernel on every device that is found.

use std::thread;
use std::time::{Duration, Instant};

use manymat_device::{Arg, Source};

use super::made_up::{announce, compile_with_nvrtc, real_queues};
use super::schedule::launch;
use super::source::{Entry, define_teams};
use crate::plan::Hardware;
use crate::{Buffer, DType, Element, Float, Queue, c64};

/// Runs `groups` groups of a kernel whose only buffer holds `values`, and returns the buffer's new contents.
fn run<T: Element>(queue: &Queue, source: &Source, groups: usize, values: &[T]) -> Vec<T> {
    println!("{} on {}", source.entry, queue.device());
    let kernel = queue.device().raw.kernel(source).unwrap();
    let buffer = Buffer::from_slice(queue, values).unwrap();
    launch(queue, &kernel, groups, &[Arg::Write(buffer.memory())]).unwrap();
    buffer.to_vec(queue).unwrap()
}

const GROUP_SIZE: usize = 128;
/// The size and stride of three teams: the whole group, and the rows and the columns of a tile of 8 by 16.
const TEAMS: [[usize; 2]; 3] = [[GROUP_SIZE, 1], [16, 1], [8, 16]];

fn reducing(device: &Hardware, real: DType, [size, stride]: [usize; 2]) -> Source {
    const TEXT: &str = r#"
#include "common/reduce.h"

SUBGROUP_KERNEL reduce_teams(GLOBAL real* values, i64 first_group) {
    LOCAL_STORAGE(scratch);
    const Team team = {TEAM_SIZE, TEAM_STRIDE, (LOCAL real*)scratch};
    GLOBAL real* own = values + group_id() * 4 * GROUP_SIZE + lane_ordered_id();
    own[0 * GROUP_SIZE] = team_reduce(team, SUM, own[0 * GROUP_SIZE]);
    own[1 * GROUP_SIZE] = team_reduce(team, PRODUCT, own[1 * GROUP_SIZE]);
    own[2 * GROUP_SIZE] = team_reduce(team, MINIMUM, own[2 * GROUP_SIZE]);
    own[3 * GROUP_SIZE] = team_reduce(team, MAXIMUM, own[3 * GROUP_SIZE]);
}"#;
    let entry = Entry::with_text("reduce_teams", TEXT);
    let mut source = entry.computing_in(real, &device.limits, GROUP_SIZE, true);
    source.local_bytes = define_teams(&mut source, &device.limits, size * stride, real).max(1);
    source.define_all([("TEAM_SIZE", size), ("TEAM_STRIDE", stride)]);
    source
}

fn check_teams<T: Float>(queue: &Queue, team @ [size, stride]: [usize; 2]) {
    const REDUCTIONS: [fn(f64, f64) -> f64; 4] = [|a, b| a + b, |a, b| a * b, f64::min, f64::max];
    // Sums of whole numbers and products of powers of two are exact in any order.
    let mut rng = fastrand::Rng::with_seed(0);
    let draw = |index: usize| match index / GROUP_SIZE {
        1 => [-2.0, -0.5, 0.5, 2.0][rng.usize(..4)],
        _ => f64::from(rng.i16(..)),
    };
    // One work-item of the second group has a NaN. It must reach all of that item's team, and no other team.
    let mut values = (0..4 * GROUP_SIZE).map(draw).collect::<Vec<_>>().repeat(2);
    values.chunks_mut(GROUP_SIZE).skip(4).for_each(|of_group| of_group[37] = f64::NAN);

    let given: Vec<_> = values.iter().map(|&value| T::from_c64(c64::from(value))).collect();
    let found = run(queue, &reducing(queue.device().hardware(), T::DTYPE, team), 2, &given);
    for (index, found) in found.iter().map(|found| found.to_c64().re).enumerate() {
        let (first, reduction) = (index - index / stride % size * stride, index / GROUP_SIZE % 4);
        let members = (0..size).map(|member| values[first + member * stride]);
        let is_right = match members.clone().any(f64::is_nan) {
            true => found.is_nan(),
            false => members.reduce(REDUCTIONS[reduction]) == Some(found),
        };
        let (dtype, item) = (T::DTYPE, index % GROUP_SIZE);
        assert!(is_right, "{dtype} reduction {reduction} over {team:?} gave item {item} {found}");
    }
}

#[test]
fn teams_reduce_over_a_group_and_along_both_axes_of_a_tile() {
    for queue in real_queues() {
        TEAMS.into_iter().for_each(|team| check_teams::<f32>(&queue, team));
        if queue.device().supports(DType::F64) {
            TEAMS.into_iter().for_each(|team| check_teams::<f64>(&queue, team));
        }
    }
}

/// The source of a kernel that needs no constants of its own.
fn plain(device: &Hardware, name: &'static str, text: &str, group_size: usize) -> Source {
    Entry::with_text(name, text).computing_in(DType::F32, &device.limits, group_size, true)
}

/// The row in the diagram of `common/vector.h`: seven elements, misaligned by two, in vectors of four.
fn unpacking(device: &Hardware) -> Source {
    const TEXT: &str = r#"
#define AXES 1
#define OPERANDS 1
#define SCALARS 1
#define WIDE_INDICES 0
#define ACCESSES ACCESS_ALIGNED
#define VEC_AXES 0
#define VEC_LEN 4
#define PEELS 1
#define PREDICATED 1
#include "common/vector.h"

KERNEL unpack_vectors(GLOBAL int* out, i64 first_group) {
    IterSpace space;
    space.geometry.axis[0].len = 7;
    space.geometry.offset[0] = 2;
    const Vec vec = vec_at(&space, origin(), 1, local_id());
    FOR_ELEMENTS(e) {
        out[local_id() * VEC_LEN + e] = index_of(vec, e);
        out[(GROUP_SIZE + local_id()) * VEC_LEN + e] = lane_is_set(vec.mask, e);
    }
}"#;
    plain(device, "unpack_vectors", TEXT, 4)
}

#[test]
fn a_vector_unpacks_to_the_indices_and_mask_of_its_lanes() {
    for queue in real_queues() {
        let found = run(&queue, &unpacking(queue.device().hardware()), 1, &[i32::MIN; 32]);
        assert_eq!(found[..16], Vec::from_iter(-2..14));
        assert_eq!(found[16..], [[0, 0, 1, 1], [1; 4], [1, 0, 0, 0], [0; 4]].concat());
    }
}

/// Each group reads a counter and a key, and writes four random words and four floats.
fn drawing(device: &Hardware) -> Source {
    const TEXT: &str = r#"
#include "common/dropout.h"

INLINE u64 joined(GLOBAL const u32* words) { return (u64)words[1] << 32 | words[0]; }

KERNEL draw_words(GLOBAL u32* words, i64 first_group) {
    GLOBAL u32* own = words + group_id() * 14;
    const Packet drawn = philox(joined(own + 4), joined(own), joined(own + 2));
    UNROLL for (int w = 0; w < 4; ++w) {
        own[6 + w] = drawn.word[w];
        own[10 + w] = float_bits(dropout(w + 1, drawn.word[w] < 0x80000000u, 2));
    }
}"#;
    plain(device, "draw_words", TEXT, 1)
}

#[test]
fn dropout_draws_the_known_answers_of_random123() {
    const PI: [u32; 6] = [0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344, 0xa4093822, 0x299f31d0];
    let answers = [
        ([0; 6], [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8], [0., 4., 6., 8.]),
        ([!0; 6], [0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd], [0., 0., 6., 0.]),
        (PI, [0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1], [2., 4., 0., 0.]),
    ];
    let given = answers.map(|(counter_and_key, ..)| [&counter_and_key[..], &[!0; 8]].concat());
    for queue in real_queues() {
        let found =
            run(&queue, &drawing(queue.device().hardware()), answers.len(), &given.concat());
        for (found, (_, words, kept)) in found.chunks(14).zip(answers) {
            assert_eq!(found[6..10], words);
            assert_eq!(found[10..], kept.map(f32::to_bits));
        }
    }
}

fn numbering(device: &Hardware) -> Source {
    const TEXT: &str = r#"
#include "dialect/core.h"

KERNEL number_groups(GLOBAL i64* ids, i64 first_group) {
    ids[group_id() * GROUP_SIZE + local_id()] = linear_group_id();
}"#;
    plain(device, "number_groups", TEXT, 2)
}

/// A queue launches only one-dimensional grids, so this cannot test the second dimension.
#[test]
fn groups_are_numbered_in_order() {
    for queue in real_queues() {
        let found = run(&queue, &numbering(queue.device().hardware()), 3, &[-1i64; 6]);
        assert_eq!(found, [0, 0, 1, 1, 2, 2]);
    }
}

fn stamping(device: &Hardware) -> Source {
    const TEXT: &str = r#"
#include "dialect/core.h"

KERNEL stamp_time(GLOBAL u64* stamp, i64 first_group) {
#if HAS_CLOCK
    *stamp = time_stamp();
#else
    *stamp = 0;
#endif
}"#;
    plain(device, "stamp_time", TEXT, 1)
}

#[test]
fn time_stamps_count_nanoseconds_where_there_is_a_clock() {
    const PAUSE: Duration = Duration::from_millis(50);
    for queue in real_queues() {
        let (device, source) = (queue.device(), stamping(queue.device().hardware()));
        let stamp = || run(&queue, &source, 1, &[u64::MAX])[0];
        let has_clock = stamp() != 0;
        assert_eq!(has_clock, device.hardware().limits.ptx_arch.is_some());
        if !has_clock {
            announce(&format!("time_stamp is not tested on {device}, which has no clock"));
            continue;
        }
        let (started, first) = (Instant::now(), stamp());
        thread::sleep(PAUSE);
        let measured = Duration::from_nanos(stamp() - first);
        // The margins allow for a coarse tick, and still tell nanoseconds from other units.
        assert!((PAUSE / 2..started.elapsed() * 2).contains(&measured), "{measured:?}");
    }
}

#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_compiles_the_utilities() {
    compile_with_nvrtc(|device| {
        let teams = TEAMS.map(|team| reducing(device, DType::F32, team));
        let others = [unpacking, drawing, numbering, stamping].map(|source| source(device));
        teams.into_iter().chain(others).map(|source| (source.entry.to_string(), source)).collect()
    });
}
