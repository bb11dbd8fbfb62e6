use manymat::ops::Pairing;

use super::elementwise::any_type;
use super::sampler::Sampler;
use crate::operators::Role::*;
use crate::operators::{Case, Operator};

/// The shape of a table, the indexed axis, the shape of the indices, and the number of batch axes.
type Lookup = (&'static [usize], usize, &'static [usize], usize);

pub fn gather(sampler: &mut Sampler, case: &mut Case) {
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
        (sampler.sized(&small, &large), any_type(sampler));
    let picked = [&table[..axis], &indices[batch_axes..], &table[axis + 1..]].concat();
    (case.options.axis, case.options.batch_axes) = (axis as isize, batch_axes);
    let beyond = sampler.choose(&[0, 2]);
    case.input(Indices, sampler.indices(indices, -beyond, table[axis] as i64 - 1 + beyond));
    let out = if dtype.is_integer() { dtype } else { sampler.float_type_for(dtype) };
    if case.operator == Operator::ScatterAdd {
        case.options.is_presorted = sampler.one_in(3);
        if sampler.one_in(3) {
            // One index is so frequent that its terms span many of the kernel's windows.
            case.inputs.entry(Indices).and_modify(|it| it.sprinkled = Some((1.0, 0.7)));
        }
        case.input(X, sampler.tensor(dtype, &picked));
        case.outputs.push(sampler.tensor(out, table));
    } else {
        case.input(X, sampler.tensor(dtype, table));
        match dtype.size() {
            1 if sampler.one_in(2) => {
                let out = sampler.float();
                sampler.result(case, out, &picked, 128.0);
            }
            _ if dtype.is_integer() => case.output(sampler.tensor(dtype, &picked)),
            _ => sampler.result(case, out, &picked, 1.0),
        }
    }
    sampler.range_error_flag(case);
}

fn heads(sampler: &mut Sampler) -> [usize; 4] {
    sampler.sized(
        &[[3, 2, 5, 6], [4, 3, 1, 32]],
        &[[2, 3, 67, 64], [5, 1, 9, 2], [2, 2, 33, 80], [6, 4, 1, 128]],
    )
}

pub fn rope(sampler: &mut Sampler, case: &mut Case) {
    let (dtype, shape @ [batch, _, tokens, size]) = (sampler.float(), heads(sampler));
    let has_tables = case.operator == Operator::RopeWithTables;
    case.options.pairing = sampler.choose(&[Pairing::Halves, Pairing::Adjacent]);
    case.options.is_inverse = sampler.one_in(2);
    case.options.theta = sampler.choose(&[10_000.0, 500_000.0]);
    case.options.start = if has_tables { 3 } else { sampler.choose(&[0, 3, 1_000_000]) };
    case.input(X, sampler.tensor(dtype, &shape));
    let rows = tokens + 8;
    // With tables, some of these positions are out of range.
    let (first, last) = if has_tables { (-5, rows as i64) } else { (0, 100_000) };
    match sampler.choose(&[None, Some(Starts), Some(Positions)]) {
        Some(Starts) => case.input(Starts, sampler.indices(&[batch], first, last / 2)),
        Some(role) => case.input(role, sampler.indices(&[batch, 1, tokens], first, last)),
        None => {}
    }
    if has_tables {
        let of_tables = sampler.float_type_for(dtype);
        case.inputs
            .extend([Cos, Sin].map(|role| (role, sampler.tensor(of_tables, &[rows, size / 2]))));
    }
    case.output(sampler.float_tensor_for(dtype, &shape));
    if case.outputs[0].dtype == dtype && sampler.one_in(2) {
        case.in_place(X);
    }
    sampler.range_error_flag(case);
}

pub fn kv_append(sampler: &mut Sampler, case: &mut Case) {
    let (dtype, [batch, heads, tokens, size]) = (any_type(sampler), heads(sampler));
    let (capacity, value_size) = (tokens + 6, sampler.choose(&[size, size + 3]));
    let cached = if dtype.is_integer() { dtype } else { sampler.float_type_for(dtype) };
    for (role, size) in [(K, size), (V, value_size)] {
        case.input(role, sampler.tensor(dtype, &[batch, heads, tokens, size]));
        case.outputs.push(sampler.tensor(cached, &[batch, heads, capacity, size]));
    }
    if sampler.one_in(2) {
        case.options.start = 6;
    } else {
        case.options.start = 1;
        case.input(Starts, sampler.indices(&[batch], -2, 8));
    }
    sampler.range_error_flag(case);
}
