//! Cases whose last run, tile or turn is short, or whose data takes a rare branch. A draw seldom gets these.

use manymat::DType::{BF16, F32, F64, I32};
use manymat::{Device, Path};

use super::rows::peaked;
use crate::operators::Role::{self, Bias, Indices, K, Mean, Q, V, Variance, Weight, X};
use crate::operators::{Case, Family, Fill, Operand, Operator};
use crate::{Route, Storage};

pub fn of_family(device: &Device, family: Family) -> Vec<(Case, Route)> {
    let dense = |shape: &[usize]| Operand::new(F32, shape);
    let case = |operator, inputs: Vec<(Role, Operand)>, result: &[usize]| {
        let mut case = Case { inputs: inputs.into_iter().collect(), ..Case::new(operator) };
        // A line too many lands in the gap after a matrix.
        let spaced = Storage { gaps: [0, 0, 48], ..Storage::default() };
        case.output(dense(result).stored((0..result.len()).rev().collect(), spaced));
        case
    };
    match family {
        // Squares are cut on both sides.
        Family::Elementwise => {
            let shape = [2, 33, 35];
            let x = dense(&shape).stored(vec![1, 2, 0], Storage::default());
            vec![(case(Operator::Eltwise, vec![(X, x)], &shape), Route::BEST)]
        }
        // Runs of halves go across columns, whose length is prime.
        Family::Rows => {
            let shape = [2, 13, 24];
            let mut norm = case(Operator::LayerNorm, vec![(X, Operand::new(BF16, &shape))], &shape);
            norm.options.axis = 1;
            let of_doubles = device.supports(F64).then(rows_that_share_a_packet);
            let x = peaked(dense(&[9, 70]), 70);
            let confident = case(Operator::LogSoftmax, vec![(X, x)], &[9, 70]);
            let cases = [norm, confident].into_iter().chain(of_doubles);
            cases.map(|case| (case, Route::BEST)).collect()
        }
        // The squares of some rows overflow. The group norm measures each channel, and pools those statistics.
        Family::Norms => {
            let with_huge = |operator, shape: &[usize], share| {
                case(operator, vec![(X, dense(shape).sprinkled(1e30, share))], shape)
            };
            let mut pooled = with_huge(Operator::GroupNorm, &[2, 64, 8], 0.005);
            pooled.options.groups = 4;
            vec![
                (with_huge(Operator::LayerNorm, &[7, 600], 0.001), Route::BEST),
                (pooled, Route::BEST),
            ]
        }
        // The sort takes two passes over several tiles, and the most frequent index spans several windows.
        Family::Indexing => {
            let indices = Operand::new(I32, &[2100]).filled(Fill::whole(-1, 200));
            let inputs = vec![(X, dense(&[2100, 2])), (Indices, indices.sprinkled(7.0, 0.6))];
            let mut scatter = case(Operator::ScatterAdd, inputs, &[200, 2]);
            (scatter.options.axis, scatter.outputs[0].fill) = (0, Fill::Any);
            vec![(scatter, Route::BEST)]
        }
        // More queries than a work-item holds.
        Family::Attention => {
            let [queries, keys] = [11, 70].map(|positions| [2, 1, positions, 8]);
            let inputs = vec![(Q, dense(&queries)), (K, dense(&keys)), (V, dense(&keys))];
            vec![(case(Operator::MhaDense, inputs, &queries), Route::on(Path::Decode))]
        }
        _ => Vec::new(),
    }
}

/// A row's last run, if taken for whole, overwrites the start of the next with other statistics.
fn rows_that_share_a_packet() -> Case {
    let ([rows, len], mut case) = ([15, 467], Case::new(Operator::LayerNorm));
    case.input(X, Operand::new(F64, &[rows, len]));
    case.input(Weight, Operand::new(F32, &[len]));
    case.input(Bias, Operand::new(F64, &[len]));
    case.input(Mean, Operand::new(BF16, &[rows, 1]));
    case.input(Variance, Operand::new(F64, &[rows, 1]).filled(Fill::Between(0.5, 2.0)));
    case.output(Operand::new(F64, &[rows, len]));
    case
}
