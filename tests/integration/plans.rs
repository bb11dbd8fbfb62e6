use manymat::blas::{Gemm, Plan};
use manymat::{Batch, Buffer, Error, Order, Path, Policy, View, c32};
use manymat_testkit::table::SPECIALIZED;

use crate::common::{counting, full, is_host, paths, queues, rows};

#[test]
fn a_plan_runs_any_count_and_any_buffers() {
    for queue in queues() {
        let (two, one) = (full(&queue, [1, 1, 1], 2.0), counting(&queue, [1, 1, 1]));
        for path in paths(&queue) {
            let plan = Gemm::new(&one, &one, &one).path(path).plan(&queue).unwrap();
            for count in [0, 1, 2, 1001] {
                let (a, mut c) =
                    (counting(&queue, [count, 1, 1]), full(&queue, [count, 1, 1], 1.0f32));
                plan.run(&queue, 1.0, &a, &a, 1.0, &mut c).unwrap();
                assert_eq!(
                    rows(&queue, &c),
                    (0..count).map(|i| (i * i + 1) as f32).collect::<Vec<_>>(),
                    "{path}"
                );
            }
            let mut c = full(&queue, [1, 1, 1], 0.0f32);
            plan.run(&queue, 3.0, &two, &two, 0.0, &mut c).unwrap();
            assert_eq!(rows(&queue, &c), [12.0]);
        }
    }
}

#[test]
fn a_plan_with_inner_batch_axes_runs_any_length_of_the_first() {
    for queue in queues() {
        let (weights, values) = (counting(&queue, [3, 1, 1]), counting(&queue, [12, 1, 1]));
        let values = values.view().reshape([4, 3, 1, 1], Order::RowMajor).unwrap();
        let mut c = Batch::<f32>::zeros(&queue, [4, 3, 1, 1], Order::RowMajor).unwrap();
        let plan = Gemm::new(&weights, values, &c).plan(&queue).unwrap();
        for count in [1, 4] {
            let (values, c) =
                (values.items(..count).unwrap(), c.view_mut().items(..count).unwrap());
            plan.run(&queue, 1.0, &weights, values, 1.0, c).unwrap();
        }
        assert_eq!(rows(&queue, &c), [0., 2., 8., 0., 4., 10., 0., 7., 16., 0., 10., 22.]);
    }
}

#[test]
fn a_plan_made_on_the_first_item_runs_the_whole_batch() {
    for queue in queues() {
        let scales = counting(&queue, [2, 1, 1]);
        let scales = scales.view().reshape([2, 1, 1, 1], Order::RowMajor).unwrap();
        let values =
            Batch::from_slice(&queue, [2, 3, 1, 1], Order::RowMajor, &[2.0f32; 6]).unwrap();
        let mut c = Batch::<f32>::zeros(&queue, [2, 3, 1, 1], Order::RowMajor).unwrap();
        let [first_scale, first_values, first_c] =
            [scales, values.view(), c.view()].map(|view| view.items(..1).unwrap());
        let plan = Gemm::new(first_scale, first_values, first_c).plan(&queue).unwrap();
        plan.run(&queue, 1.0, scales, &values, 0.0, &mut c).unwrap();
        assert_eq!(rows(&queue, &c), [0., 0., 0., 2., 2., 2.]);
    }
}

#[test]
fn a_plan_with_an_empty_inner_axis_runs_no_item() {
    for queue in queues() {
        let empty = Batch::<f32>::zeros(&queue, [3, 0, 1, 1], Order::RowMajor).unwrap();
        let plan = Gemm::new(&empty, &empty, &empty).policy(Policy::Generic).plan(&queue).unwrap();
        let (a, mut c) = (full(&queue, [1, 1, 1], 2.0), full(&queue, [1, 1, 1], 0.0f32));
        assert!(matches!(
            plan.run(&queue, 1.0, &a, &a, 0.0, &mut c),
            Err(Error::PlanMismatch { .. })
        ));
    }
}

#[test]
fn a_plan_refuses_other_views_and_writes_nothing() {
    for queue in queues() {
        let (ones, mut c) =
            (Buffer::from_slice(&queue, &[c32::ONE; 64]).unwrap(), full(&queue, [2, 4, 4], c32::I));
        let view = |offset, shape: [usize; 3], strides: [isize; 3]| {
            View::from_parts(&ones, offset, shape, strides).unwrap()
        };
        let a = view(0, [2, 4, 4], [16, 4, 1]);
        let plan = Gemm::new(a, a, &c).policy(Policy::Generic).plan(&queue).unwrap();
        let others = [
            (view(1, [2, 4, 4], [16, 4, 1]), "`a` has an offset that is not a multiple of 2"),
            (view(0, [2, 4, 4], [32, 4, 1]), "`a` has batch strides"),
            (view(0, [1, 4, 4], [16, 4, 1]), "`a` has batch strides"),
            (a.t(), "`a` has matrix strides"),
            (a.conj(), "`a` has the other conjugation"),
        ];
        for (other, complaint) in others {
            let error = plan.run(&queue, c32::ONE, other, a, c32::ZERO, &mut c).unwrap_err();
            assert!(
                matches!(error, Error::PlanMismatch { .. })
                    && error.to_string().contains(complaint),
                "{error}"
            );
        }
        let (thin, wide) = (a.submatrix(.., ..2).unwrap(), a.submatrix(..2, ..).unwrap());
        assert!(matches!(
            plan.run(&queue, c32::ONE, thin, wide, c32::ZERO, &mut c),
            Err(Error::PlanMismatch { .. })
        ));
        assert!(matches!(
            plan.run(&queue, c32::ONE, a, a, c32::ZERO, c.view_mut().t()),
            Err(Error::PlanMismatch { .. })
        ));
        assert_eq!(rows(&queue, &c), [c32::I; 32]);
        plan.run(&queue, c32::ONE, view(2, [2, 4, 4], [16, 4, 1]), a, c32::ZERO, &mut c).unwrap();
        assert_eq!(rows(&queue, &c), [c32::new(4.0, 0.0); 32]);
    }
}

#[test]
fn a_split_plan_runs_any_count_from_any_thread_with_the_same_bits() {
    const DEPTH: usize = 1003;
    for queue in queues().filter(|queue| !is_host(queue.device())) {
        let values: Vec<_> = (0..5 * 2 * DEPTH).map(|index| (index as f32).sin()).collect();
        let a = Batch::from_slice(&queue, [5, 2, DEPTH], Order::RowMajor, &values).unwrap();
        let (first, gram) = (a.view().items(..1).unwrap(), full(&queue, [1, 2, 2], 0.0f32));
        let gemm = Gemm::new(first, first.t(), &gram).policy(Policy::Generic);
        let plan = gemm.path(Path::SplitK).plan(&queue).unwrap();
        assert!(plan.workspace_bytes() > 0 && plan.explain().contains(" slices of "));
        let run = |plan: &Plan<Gemm<f32>>, alpha: f32| {
            let own = queue.device().queue().unwrap();
            let mut c = full(&own, [5, 2, 2], f32::NAN);
            plan.run(&own, alpha, &a, a.t(), 0.0, &mut c).unwrap();
            rows(&own, &c)
        };
        let once = run(&plan, 1.0);
        let last: f64 = values[9 * DEPTH..].iter().map(|&value| f64::from(value).powi(2)).sum();
        assert!((f64::from(once[19]) / last - 1.0).abs() < 1e-5, "{once:?}");
        std::thread::scope(|scope| {
            // Powers of two scale every partial sum exactly.
            for alpha in [1.0, 2.0, -4.0] {
                let (plan, run, once) = (plan.clone(), &run, &once);
                let scaled: Vec<_> = once.iter().map(|value| alpha * value).collect();
                scope.spawn(move || (0..10).for_each(|_| assert_eq!(run(&plan, alpha), scaled)));
            }
        });
    }
}

#[test]
fn a_one_line_call_adds_up_a_long_sum_before_it_applies_alpha() {
    const DEPTH: usize = 5003;
    for queue in queues() {
        let signs: Vec<_> = (0..DEPTH).map(|p| if p < 2500 { -1.0f32 } else { 1.0 }).collect();
        let a = Batch::from_slice(&queue, [1, 1, DEPTH], Order::RowMajor, &signs).unwrap();
        let (b, mut c) = (full(&queue, [1, DEPTH, 1], 1.0), full(&queue, [1, 1, 1], f32::NAN));
        let path = Gemm::new(&a, &b, &c).policy(Policy::Generic).plan(&queue).unwrap().path();
        assert!(path == Path::SplitK || is_host(queue.device()), "{path}");
        let alpha = 2f32.powi(125);
        manymat::blas::gemm(&queue, alpha, &a, &b, 0.0, &mut c).unwrap();
        assert_eq!(rows(&queue, &c), [3.0 * alpha]);
    }
}

#[test]
fn a_plan_explains_every_path() {
    for queue in queues() {
        let a = counting(&queue, [3, 5, 5]);
        let plan = Gemm::new(&a, &a, &a).plan(&queue).unwrap();
        let text = plan.explain();
        assert!(
            text.contains(&plan.implementation().to_string()) && text.contains("5×5×5 f32"),
            "{text}"
        );
        if is_host(queue.device()) {
            assert!(text.contains("no other path: the host device runs no kernels"), "{text}");
            continue;
        }
        let of_products = [Path::Generic, Path::SplitK].into_iter().chain(SPECIALIZED);
        for path in of_products.filter(|&path| path != plan.path()) {
            assert!(text.contains(&format!("not {path}: ")), "{text}");
        }
    }
}

#[test]
fn implementations_can_be_listed_and_picked() {
    for queue in queues() {
        let (a, mut c) = (full(&queue, [3, 5, 5], 1.0f32), full(&queue, [3, 5, 5], 0.0f32));
        let gemm = Gemm::new(&a, &a, &c);
        let listed = gemm.implementations(&queue).unwrap();
        assert_eq!(gemm.plan(&queue).unwrap().implementation(), &listed[0]);
        let index = (listed.len() - 1).min(2);
        let plan = gemm.clone().implementation(index).plan(&queue).unwrap();
        assert_eq!(plan.implementation(), &listed[index]);
        queue.device().clear_cache();
        plan.run(&queue, 1.0, &a, &a, 0.0, &mut c).unwrap();
        assert_eq!(rows(&queue, &c), [5.0; 75]);

        let past_the_end = gemm.clone().implementation(listed.len()).plan(&queue);
        assert!(matches!(past_the_end, Err(Error::NoImplementation { .. })));
        let reason = gemm.path(Path::AlignedLarge).plan(&queue).unwrap_err().to_string();
        assert!(
            reason.contains(if is_host(queue.device()) { "no kernels" } else { "16-byte" }),
            "{reason}"
        );
    }
}

#[test]
fn a_subgroup_policy_is_met_or_refused() {
    for queue in queues() {
        let (a, widths) =
            (counting(&queue, [3, 2, 2]), &queue.device().info().limits.subgroup_widths);
        for (policy, width) in
            [(Policy::Subgroup16, 16), (Policy::Subgroup32, 32), (Policy::Subgroup64, 64)]
        {
            match Gemm::new(&a, &a, &a).policy(policy).plan(&queue) {
                Ok(plan) => assert!(widths.contains(&width) && plan.path() == Path::Subgroup),
                Err(Error::SubgroupWidth { available, .. }) => {
                    assert!(!widths.contains(&width) && available == *widths)
                }
                Err(error) => panic!("{error}"),
            }
        }
    }
}
