//! f64 products that are large enough for tensor cores, with sizes that are not multiples of the MMA tile.

use fastrand::Rng;
use manymat::Order::{ColMajor, RowMajor};
use manymat::fused::{Builder, Operands};
use manymat::lapack::Status;
use manymat::{DType, c64, reference};

use crate::common::queues;
use crate::matrices::{Matrix, assert_near, drawn, uploaded};

const COUNT: usize = 3;
const SIDES: [usize; 3] = [35, 21, 9];

#[test]
fn teams_of_every_size_multiply_doubles() {
    let ([m, k, n], builder) = (SIDES, Builder::<f64>::new());
    let (a, b, c) =
        (builder.shared("a", [m, k]), builder.input("b", [k, n]), builder.state("c", [m, m]));
    builder.update("c", c - a * b * (a * b).t() + (a * b).gram() * c);
    let program = builder.build().unwrap();

    let mut rng = Rng::with_seed(0);
    let mut draw =
        |count, shape| Vec::from_iter((0..count).map(|_| drawn(&mut rng, DType::F64, shape)));
    let (a, b, c) = (draw(1, [m, k]), draw(COUNT, [k, n]), draw(COUNT, [m, m]));
    let expected = |item: usize| -> Matrix {
        let gram = &a[0] * &b[item] * (&a[0] * &b[item]).transpose();
        &c[item] - &gram + &gram * &c[item]
    };
    for queue in queues().filter(|queue| queue.device().supports(DType::F64)) {
        let upload = |matrices, order| uploaded(&queue, DType::F64, matrices, order);
        let (a, b) = (upload(&a, RowMajor), upload(&b, ColMajor));
        for index in 0..4 {
            let (mut c, mut status) = (upload(&c, ColMajor), Status::new(&queue, COUNT).unwrap());
            let mut operands = Operands::new()
                .input("a", a.view().typed().unwrap())
                .input("b", b.view().typed().unwrap())
                .output("c", c.view_mut().typed().unwrap());
            let description = program.describe(&operands);
            if index >= description.implementations(&queue).unwrap().len() {
                break;
            }
            let plan = description.implementation(index).plan(&queue).unwrap();
            plan.run(&queue, &mut operands, &mut status).unwrap();
            drop(operands);
            for (item, found) in reference::read::<c64, _>(&queue, &c).unwrap().iter().enumerate() {
                assert_near(found, &expected(item), DType::F64, 50.0, &format!("{plan:?}"));
            }
        }
    }
}
