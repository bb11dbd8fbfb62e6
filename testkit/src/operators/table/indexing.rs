use manymat::ops::Pairing;

use super::dealer::Dealer;
use super::elementwise::any_type;
use crate::operators::Role::*;
use crate::operators::{Case, Operator};

/// The shape of a table, its axis, that of the indices, and the axes that they have in common.
type Lookup = (&'static [usize], usize, &'static [usize], usize);

pub fn gather(dealer: &mut Dealer, case: &mut Case) {
    let small: [Lookup; 3] =
        [(&[11, 32], 0, &[2, 5], 0), (&[3, 7, 5], 1, &[3, 9], 1), (&[4, 33], 1, &[6], 0)];
    let large: [Lookup; 6] = [
        (&[2, 70_001, 2], 1, &[2, 3, 900], 1),
        (&[9, 40], 0, &[700], 0),
        (&[50, 768], 0, &[67], 0),
        (&[1025], 0, &[3000], 0),
        (&[2, 3, 9, 100], 2, &[2, 4], 1),
        (&[5, 3], 0, &[], 0),
    ];
    let ((table, axis, indices, batch_axes), dtype) =
        (dealer.sized(&small, &large), any_type(dealer));
    let picked = [&table[..axis], &indices[batch_axes..], &table[axis + 1..]].concat();
    (case.options.axis, case.options.batch_axes) = (axis as isize, batch_axes);
    let beyond = dealer.deal(&[0, 2]);
    case.input(Indices, dealer.indices(indices, -beyond, table[axis] as i64 - 1 + beyond));
    let out = if dtype.is_integer() { dtype } else { dealer.float_beside(dtype) };
    if case.operator == Operator::ScatterAdd {
        case.options.is_presorted = dealer.one_in(3);
        if dealer.one_in(3) {
            // One index is so frequent that its terms span many of the kernel's windows.
            case.inputs.entry(Indices).and_modify(|it| it.sprinkled = Some((1.0, 0.7)));
        }
        case.input(X, dealer.tensor(dtype, &picked));
        case.outputs.push(dealer.tensor(out, table));
    } else {
        case.input(X, dealer.tensor(dtype, table));
        match dtype.size() {
            1 if dealer.one_in(2) => {
                let out = dealer.float();
                dealer.result(case, out, &picked, 128.0);
            }
            _ if dtype.is_integer() => case.output(dealer.tensor(dtype, &picked)),
            _ => dealer.result(case, out, &picked, 1.0),
        }
    }
    dealer.flag(case);
}

fn heads(dealer: &mut Dealer) -> [usize; 4] {
    dealer.sized(
        &[[3, 2, 5, 6], [4, 3, 1, 32]],
        &[[2, 3, 67, 64], [5, 1, 9, 2], [2, 2, 33, 80], [6, 4, 1, 128]],
    )
}

pub fn rope(dealer: &mut Dealer, case: &mut Case) {
    let (dtype, shape @ [batch, _, tokens, size]) = (dealer.float(), heads(dealer));
    let has_tables = case.operator == Operator::RopeWithTables;
    case.options.pairing = dealer.deal(&[Pairing::Halves, Pairing::Adjacent]);
    case.options.theta = dealer.deal(&[10_000.0, 500_000.0]);
    case.options.start = if has_tables { 3 } else { dealer.deal(&[0, 3, 1_000_000]) };
    case.input(X, dealer.tensor(dtype, &shape));
    let rows = tokens + 8;
    // Tables lack some of these.
    let (first, last) = if has_tables { (-5, rows as i64) } else { (0, 100_000) };
    match dealer.deal(&[None, Some(Starts), Some(Positions)]) {
        Some(Starts) => case.input(Starts, dealer.indices(&[batch], first, last / 2)),
        Some(role) => case.input(role, dealer.indices(&[batch, 1, tokens], first, last)),
        None => {}
    }
    if has_tables {
        let of_tables = dealer.float_beside(dtype);
        case.inputs
            .extend([Cos, Sin].map(|role| (role, dealer.tensor(of_tables, &[rows, size / 2]))));
    }
    case.output(dealer.beside(dtype, &shape));
    if case.outputs[0].dtype == dtype && dealer.one_in(2) {
        case.in_place(X);
    }
    dealer.flag(case);
}

pub fn kv_append(dealer: &mut Dealer, case: &mut Case) {
    let (dtype, [batch, heads, tokens, size]) = (any_type(dealer), heads(dealer));
    let (capacity, value_size) = (tokens + 6, dealer.deal(&[size, size + 3]));
    let cached = if dtype.is_integer() { dtype } else { dealer.float_beside(dtype) };
    for (role, size) in [(K, size), (V, value_size)] {
        case.input(role, dealer.tensor(dtype, &[batch, heads, tokens, size]));
        case.outputs.push(dealer.tensor(cached, &[batch, heads, capacity, size]));
    }
    if dealer.one_in(2) {
        case.options.start = 6;
    } else {
        case.options.start = 1;
        case.input(Starts, dealer.indices(&[batch], -2, 8));
    }
    dealer.flag(case);
}
