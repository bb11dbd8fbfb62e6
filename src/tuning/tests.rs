//! Which calls take a winner. Timing cannot promise one that is not the default, so these are made up.

use super::Winner;
use crate::blas::Gemm;
use crate::plan::Request;
use crate::plan::blas::{Name, Product};
use crate::problem::blas::Level3;
use crate::{Backend, Batch, Device, Order, Path, Policy, Queue, Specialize, View, blas, survey};

fn square_of(a: &Batch<f32>) -> Product {
    let view = a.view().erase();
    let batch = View::broadcast(["a"; 3], [&view; 3], 2).unwrap();
    Product::new(Level3::Gemm, [&view; 3], &batch).0
}

/// What a one-line call takes whose size alone would give it `policy`.
fn chosen(queue: &Queue, product: &Product, policy: Policy) -> Path {
    let (device, request) = (queue.device(), Request { policy, ..Request::default() });
    device.winners.choose(product, device, request).unwrap().prepared.implementation.path()
}

#[test]
fn a_winner_is_taken_unless_something_is_forced_or_it_is_of_another_release() {
    for info in survey().devices.iter().filter(|info| info.backend != Backend::Host) {
        let queue = Device::open(&info.id).unwrap().with_tuning(None).queue().unwrap();
        let a = Batch::<f32>::from_slice(&queue, [1, 2, 2], Order::RowMajor, &[0., 1., 2., 3.])
            .unwrap();
        let mut c = Batch::<f32>::zeros(&queue, [1, 2, 2], Order::RowMajor).unwrap();
        let product = square_of(&a);
        let listed: Vec<_> =
            product.named(queue.device().hardware(), Request::default()).unwrap().collect();
        let (default, default_name) = &listed[0];
        let is_other = |path| path != default.path() && [Path::Item, Path::Packed].contains(&path);
        let (other, name) = listed.iter().find(|(listed, _)| is_other(listed.path())).unwrap();
        let save = |winner: &Name, default: &Name| {
            let (winner, default) = (winner.clone(), default.clone());
            let (seconds, default_seconds) = (Some(1.0), Some(1.5));
            let winner =
                Winner { winner, default, seconds, default_seconds, driver: None, release: None };
            queue.device().winners.save(&product.key(Request::default()), winner).unwrap();
        };
        let gemm = Gemm::new(&a, &a, &c);
        assert_eq!(gemm.plan(&queue).unwrap().implementation(), default);

        save(name, default_name);
        let plan = gemm.plan(&queue).unwrap();
        assert_eq!(plan.implementation(), other);
        assert!(plan.explain().contains("\n  tuned: 1.50 times as fast"), "{}", plan.explain());
        for forced in [gemm.clone().implementation(0), gemm.clone().path(default.path())] {
            assert_eq!(forced.plan(&queue).unwrap().implementation(), default);
        }
        assert_eq!(chosen(&queue, &product, Policy::Generic), other.path());
        for queue in [queue.clone(), queue.specializing(Specialize::Never)] {
            blas::gemm(&queue, 1.0, &a, &a, 0.0, &mut c).unwrap();
            assert_eq!(c.to_vec(&queue, Order::RowMajor).unwrap(), [2., 3., 6., 11.]);
        }

        let recompiled = Name { constants: "0".repeat(16), ..name.clone() };
        let renamed = Name { implementation: "quantum: one tile".into(), ..name.clone() };
        let stale = [
            (&recompiled, default_name, "does not have it"),
            (&renamed, default_name, "does not have it"),
            (name, &renamed, "another default"),
        ];
        for (winner, its_default, reason) in stale {
            save(winner, its_default);
            let plan = gemm.plan(&queue).unwrap();
            assert_eq!(plan.implementation(), default);
            assert!(plan.explain().contains(reason), "{}", plan.explain());
        }
    }
}

#[test]
fn the_largest_batches_have_one_key_with_no_number_in_it() {
    let queue = Device::open("host").unwrap().queue().unwrap();
    let product = square_of(&Batch::zeros(&queue, [1, 2, 2], Order::ColMajor).unwrap());
    for count in [1 << 22, 1 << 40] {
        let key = product.usually(count).key(Request::default());
        assert!(key.starts_with("product 2x2x2, f32 to f32 in f32, count many; x: "), "{key}");
    }
}
