//! Cases whose last vector, tile or chunk is partial, or whose data takes a rare branch. Random choices
//! seldom produce these.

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
        // If a kernel writes one row too many, that row lands in the gap after a matrix.
        let spaced = Storage { gaps: [0, 0, 48], ..Storage::default() };
        case.output(dense(result).stored((0..result.len()).rev().collect(), spaced));
        case
    };
    match family {
        // The tiles of this transposition are partial along both axes.
        Family::Elementwise => {
            let shape = [2, 33, 35];
            let x = dense(&shape).stored(vec![1, 2, 0], Storage::default());
            vec![(case(Operator::Eltwise, vec![(X, x)], &shape), Route::BEST)]
        }
        // Vectors of 16-bit elements span neighbouring columns, and the length of a column is prime.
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
        // The squares of some rows overflow. The group norm computes statistics for each channel,
        // and then merges them.
        Family::Norms => {
            let with_huge = |operator, shape: &[usize], share| {
                case(operator, vec![(X, dense(shape).with_special(1e30, share))], shape)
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
            let inputs = vec![(X, dense(&[2100, 2])), (Indices, indices.with_special(7.0, 0.6))];
            let mut scatter = case(Operator::ScatterAdd, inputs, &[200, 2]);
            (scatter.options.axis, scatter.outputs[0].fill) = (0, Fill::Any);
            vec![(scatter, Route::BEST)]
        }
        // There are more queries than one work-item holds.
        Family::Attention => {
            let [queries, keys] = [11, 70].map(|positions| [2, 1, positions, 8]);
            let inputs = vec![(Q, dense(&queries)), (K, dense(&keys)), (V, dense(&keys))];
            vec![(case(Operator::MhaDense, inputs, &queries), Route::on(Path::Decode))]
        }
        _ => Vec::new(),
    }
}

/// If a kernel stored a row's last vector whole, it would overwrite the start of the next row with values
/// normalised by the wrong statistics.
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
