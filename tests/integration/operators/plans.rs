use manymat::ops::kind::Attention;
use manymat::ops::{self, Operator, Post};
use manymat::{Any, DeviceError, Error, Path, Result, Tensor, bf16};

use super::support::{NAN, Shorthand, assert_close, poison};
use crate::common::{host, is_host, queues};

/// An operator that needs a workspace on every device. Each element of its result is the mean of the column `x`.
fn block<'a>(
    x: &'a Tensor<f32>,
    [zero, one]: &'a [Tensor<f32>; 2],
) -> Operator<'a, Attention, Tensor<Any>> {
    ops::attention_block(ops::linear(x, zero), ops::linear(x, zero), ops::linear(x, one), 1, 1)
}

#[test]
fn an_implementation_is_chosen_by_index_or_by_path() -> Result<()> {
    for queue in queues() {
        let (x, mut out) = (queue.zeros([1, 1, 2, 1]), queue.zeros([1, 1, 2, 1]));
        let description = ops::mha_dense(&x, &x, &x).describe(&mut out);
        let listed = description.implementations(&queue)?;
        assert_eq!(description.plan(&queue)?.implementation(), &listed[0]);
        let last = description.clone().implementation(listed.len() - 1).plan(&queue)?;
        assert_eq!(Some(last.implementation()), listed.last());
        let explanation = last.explain();
        assert!(explanation.starts_with("attention to f32 [1, 1, 2, 1]"), "{explanation}");
        assert!(explanation.contains(&last.implementation().to_string()), "{explanation}");

        let of_path = description.clone().path(last.path()).implementations(&queue)?;
        assert!(of_path.iter().eq(listed.iter().filter(|other| other.path() == last.path())));
        let has = |path| listed.iter().any(|implementation| implementation.path() == path);
        assert_eq!([has(Path::Host), !has(Path::Composed)], [is_host(queue.device()); 2]);
    }
    Ok(())
}

#[test]
fn an_index_or_a_path_that_is_not_listed_is_refused() -> Result<()> {
    for queue in queues() {
        let (x, mut out) = (queue.zeros([2, 4]), queue.zeros([2, 4]));
        let description = ops::softmax(&x, -1).describe(&mut out);
        let count = description.implementations(&queue)?.len();
        for unlisted in [description.clone().implementation(count), description.path(Path::Sparse)]
        {
            let outcome = unlisted.plan(&queue);
            assert!(matches!(outcome, Err(Error::NoImplementation { .. })), "{outcome:?}");
        }
    }
    Ok(())
}

#[test]
fn a_plan_takes_other_buffers_scalars_and_queues_and_outlives_the_cache() -> Result<()> {
    for queue in queues() {
        let (zeros, mut out) = (queue.zeros([2]), queue.zeros([2]));
        let description = ops::add(&zeros, &zeros).then(Post::linear(1.0, 0.0)).describe(&mut out);
        let plan = description.plan(&queue)?;
        queue.device().clear_cache();
        let (x, other_queue) = (queue.vector(&[1f32, 2.]), queue.device().queue()?);
        for (plan, queue) in [(plan, &other_queue), (description.plan(&queue)?, &queue)] {
            let mut out = queue.full([2], NAN);
            plan.run(queue, &ops::add(&x, &x).alpha(4).then(Post::linear(2.0, 1.0)), &mut out)?;
            assert_eq!(queue.read(&out), [11., 21.]);
        }
    }
    Ok(())
}

#[test]
fn one_plan_appends_at_every_start_until_the_cache_is_full() -> Result<()> {
    for queue in queues() {
        let [mut keys, mut values] = [(); 2].map(|()| queue.zeros([1, 3, 1]));
        let new = queue.zeros([1, 1, 1]);
        let plan = ops::kv_append(&new, &new).describe((&mut keys, &mut values)).plan(&queue)?;
        let outcomes = [0, 1, 2, 3].map(|start| {
            let new = queue.full([1, 1, 1], 10. + start as f32);
            plan.run(&queue, &ops::kv_append(&new, &new).start(start), (&mut keys, &mut values))
        });
        assert!(matches!(
            outcomes,
            [Ok(()), Ok(()), Ok(()), Err(Error::Range { end: 4, len: 3, .. })]
        ));
        assert_eq!(queue.read(&keys), [10., 11., 12.]);
    }
    Ok(())
}

#[test]
fn a_plan_refuses_any_other_call() -> Result<()> {
    for queue in &queues().collect::<Vec<_>>() {
        let (long, halves) = (queue.zeros([8]), queue.full([2, 2], bf16::ZERO));
        let from = |offset| long.view().narrow(0, offset..offset + 4)?.reshape([2, 2]);
        let (x, mut out) = (from(0)?, queue.full([2, 2], 7f32));
        let plan = ops::softmax(x, -1).describe(&mut out).plan(queue)?;
        let outcomes = [
            plan.run(queue, &ops::softmax(from(1)?, -1), &mut out),
            plan.run(queue, &ops::softmax(x.transpose(0, 1)?, -1), &mut out),
            plan.run(queue, &ops::softmax(x, -1), out.view_mut().transpose(0, 1)?),
            plan.run(queue, &ops::softmax(x.narrow(0, ..1)?, -1), out.view_mut().narrow(0, ..1)?),
            plan.run(queue, &ops::softmax(&halves, -1), &mut out),
            plan.run(queue, &ops::softmax(x, 0), &mut out),
            plan.run(queue, &ops::softmax(x, -1).mask(x), &mut out),
            plan.run(queue, &ops::softmax(x, -1).then(Post::exp()), &mut out),
            plan.run(queue, &ops::log_softmax(x, -1), &mut out),
            plan.run(queue, &ops::eltwise(x), &mut out),
        ];
        for (index, outcome) in outcomes.into_iter().enumerate() {
            assert!(matches!(outcome, Err(Error::PlanMismatch { .. })), "{index}: {outcome:?}");
        }
        assert_eq!(queue.read(&out), [7.; 4]);
        plan.run(queue, &ops::softmax(from(4)?, -1), &mut out)?;
        assert_close(queue.read(&out), [0.5; 4]);
    }
    Ok(())
}

#[test]
fn a_workspace_is_the_plans_own_or_one_that_is_large_enough() -> Result<()> {
    for queue in &queues().collect::<Vec<_>>() {
        let (x, weights) =
            (queue.floats([2, 1], &[1., 3.]), [0f32, 1.].map(|w| queue.full([1, 1], w)));
        let (block, mut out) = (block(&x, &weights), queue.full([2, 1], 7f32));
        let description = block.describe(&mut out);
        let (owning, bare) =
            (description.plan(queue)?, description.without_workspace().plan(queue)?);
        let bytes = bare.workspace_bytes();
        assert!(bytes > 0 && bytes == owning.workspace_bytes());

        let lacking = [
            bare.run(queue, &block, &mut out),
            owning.run_with(queue, &block, &mut out, &mut poison(queue, bytes - 1)),
        ];
        for outcome in lacking {
            let is_named = matches!(outcome, Err(Error::Length { operand: "workspace", expected, .. }) if expected == bytes);
            assert!(is_named, "{outcome:?}");
        }
        assert_eq!(queue.read(&out), [7.; 2]);

        bare.run_with(queue, &block, &mut out, &mut poison(queue, bytes + 3))?;
        assert_close(queue.read(&out), [2.; 2]);
        let mut out = queue.full([2, 1], NAN);
        owning.run(queue, &block, &mut out)?;
        assert_close(queue.read(&out), [2.; 2]);
    }
    Ok(())
}

#[test]
fn threads_share_a_plan_and_its_workspace() -> Result<()> {
    for queue in queues() {
        let weights = [0f32, 1.].map(|weight| queue.full([1, 1], weight));
        let [x, mut out] = [(); 2].map(|()| queue.zeros([2, 1]));
        let plan = block(&x, &weights).describe(&mut out).plan(&queue)?;
        let work = |own: f32| {
            let queue = queue.device().queue().unwrap();
            let (x, mut out) = (queue.floats([2, 1], &[own - 1., own + 1.]), queue.zeros([2, 1]));
            for _ in 0..20 {
                plan.run(&queue, &block(&x, &weights), &mut out).unwrap();
                assert_close(queue.read(&out), [own; 2]);
            }
        };
        std::thread::scope(|scope| _ = [1., 2., 3., 4.].map(|own| scope.spawn(move || work(own))));
    }
    Ok(())
}

#[test]
fn a_tensor_plan_or_workspace_of_another_device_is_refused() -> Result<()> {
    let host = host();
    let (elsewhere, mut host_out) = (host.zeros([2]), host.full([2], 7f32));
    let host_plan = ops::eltwise(&elsewhere).describe(&mut host_out).plan(&host)?;
    for queue in &queues().filter(|queue| !is_host(queue.device())).collect::<Vec<_>>() {
        let (x, mut out) = (queue.zeros([2]), queue.full([2], 7f32));
        let (copy, mut workspace) = (ops::eltwise(&elsewhere), poison(queue, 16));
        let outcomes = [
            (ops::add(&x, &elsewhere).run_into(queue, &mut out), "other"),
            (copy.run_into(&host, &mut out), "the output"),
            (host_plan.run(queue, &ops::eltwise(&x), &mut out), "the plan"),
            (host_plan.run_with(&host, &copy, &mut host_out, &mut workspace), "workspace"),
        ];
        for (outcome, name) in outcomes {
            let is_named = matches!(outcome, Err(Error::Device(DeviceError::WrongDevice { what, .. })) if what == name);
            assert!(is_named, "{name}: {outcome:?}");
        }
        assert_eq!(queue.read(&out), [7.; 2]);
    }
    assert_eq!(host.read(&host_out), [7.; 2]);
    Ok(())
}
