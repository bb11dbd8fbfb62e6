//! The parts of the group interface other than the BLAS and LAPACK routines.

use manymat::group::{Arg, Routine, Routines};
use manymat::ops::Reduction;
use manymat::{Buffer, Policy, Uplo};

use super::kernel_queues;
use crate::common::{batch, full, rows};

#[test]
fn elements_reduce_and_statuses_reach_every_work_item() {
    const SOURCE: &str = "
    // The library uses all of these names internally, and they must not clash.
    #define ONE 1
    typedef int real;
    MM_INLINE real get(real x) { return x + ONE; }

    MM_KERNEL survey(MM_VIEW(x), MM_VIEW(out), MM_LAUNCH) {
        MM_BEGIN(team);
        const mm_matrix x = MM_MATRIX(team, x), out = MM_MATRIX(team, out), own = scratch(team);
        row_sums(team, x, mm_t(mm_submatrix(out, 0, 0, 1, 2)));
        column_maxima(team, x, mm_submatrix(out, 0, 2, 1, 2));
        square(team, x, x, own);
        const mm_number cubes = inner(team, x, own);
        const int info = factor(team, own);
        if (mm_lane(team) == MM_TEAM_SIZE - 1) {
            mm_set(out, 0, 4, cubes);
            mm_set(out, 0, 5, info);
            mm_set(out, 0, 6, get(mm_item(team)));
        }
    }";
    for queue in kernel_queues() {
        let routines = Routines::<f32>::new()
            .with("scratch", Routine::local(2, 2))
            .with("row_sums", Routine::reduce_rows(Reduction::Sum, 2, 2))
            .with("column_maxima", Routine::reduce_cols(Reduction::Max, 2, 2))
            .with("square", Routine::hadamard(2, 2))
            .with("inner", Routine::dot(2, 2))
            .with("factor", Routine::potrf(Uplo::Lower, 2));
        let kernel = routines.module(&queue).unwrap().compile("survey", SOURCE).unwrap();
        let x = batch(&queue, [2, 2, 2], &[3f32, 1., 1., 2., 1., -2., 3., 1.]);
        let mut out = full(&queue, [2, 1, 7], f32::NAN);
        // SAFETY: the kernel reads 2×2 and writes 1×7.
        unsafe { kernel.launch(&queue, 2, &[Arg::view(&x), Arg::view_mut(&mut out)]) }.unwrap();
        assert_eq!(
            rows(&queue, &out),
            [[4., 3., 3., 2., 37., 0., 1.], [-1., 4., 3., 1., 21., 2., 2.]].concat()
        );
    }
}

#[test]
fn reductions_lane_masks_and_dropout_work() {
    const SOURCE: &str = "
    MM_KERNEL utilities(MM_GLOBAL const unsigned* mask, MM_GLOBAL float* out, MM_LAUNCH) {
        MM_BEGIN(team);
        const float lanes = mm_team_reduce(team, MM_SUM, 1), group = mm_group_reduce(team, MM_SUM, 1);
        const float last = mm_team_reduce(team, MM_MAX, mm_lane(team));
        const float set = mm_team_reduce(team, MM_SUM, mm_lane_is_set(team, mask));
        if (!mm_has_item(team) || mm_lane(team) != 0) return;
        out += 6 * mm_item(team);
        out[0] = lanes, out[1] = group, out[2] = last, out[3] = set, out[4] = mm_linear_group_id();
        out[5] = mm_dropout(3, 0.25f, 7, 0, mm_item(team));
    }";
    const COUNT: usize = 100;
    for (queue, policy) in itertools::iproduct!(kernel_queues(), [Policy::Auto, Policy::Generic]) {
        let module = Routines::<f32>::new().team_size(8).policy(policy).module(&queue).unwrap();
        let mask = Buffer::from_slice(&queue, &[0b0101_0101u32]).unwrap();
        let mut out = Buffer::<f32>::zeros(&queue, 6 * COUNT).unwrap();
        let kernel = module.compile("utilities", SOURCE).unwrap();
        // SAFETY: the kernel reads one word, and writes six floats for each item.
        unsafe { kernel.launch(&queue, COUNT, &[Arg::buffer(&mask), Arg::buffer_mut(&mut out)]) }
            .unwrap();

        let (out, team, group) =
            (out.to_vec(&queue).unwrap(), module.team_size(), module.group_size());
        for (item, found) in out.chunks(6).enumerate() {
            let expected = [team, group, team - 1, team.div_ceil(2), item * team / group];
            assert_eq!(found[..5], expected.map(|value| value as f32));
        }
        let kept =
            |value: f32| out.chunks(6).filter(|found| (found[5] - value).abs() < 1e-6).count();
        assert!(kept(0.0) + kept(4.0) == COUNT && (12..=38).contains(&kept(0.0)), "{out:?}");
    }
}
