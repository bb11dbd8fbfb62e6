//! The operations that Python asks for by name.

use manymat::fused::{Array, Builder};
use manymat::{Any, Side, Uplo};

use crate::error::{Error, Result};

fn unary<'b>(name: &str) -> Option<fn(Array<'b>) -> Array<'b>> {
    Some(match name {
        "negative" => |x| -x,
        "logical_not" => |x| !x,
        "abs" => Array::abs,
        "sign" => Array::sign,
        "real" => Array::re,
        "imag" => Array::im,
        "conj" => Array::conj,
        "floor" => Array::floor,
        "sqrt" => Array::sqrt,
        "exp" => Array::exp,
        "expm1" => Array::exp_m1,
        "log" => Array::ln,
        "log1p" => Array::ln_1p,
        "sin" => Array::sin,
        "cos" => Array::cos,
        "tan" => Array::tan,
        "arcsin" => Array::asin,
        "arccos" => Array::acos,
        "arctan" => Array::atan,
        "sinh" => Array::sinh,
        "cosh" => Array::cosh,
        "tanh" => Array::tanh,
        "arcsinh" => Array::asinh,
        "arccosh" => Array::acosh,
        "arctanh" => Array::atanh,
        "isfinite" => Array::is_finite,
        "isnan" => Array::is_nan,
        "stop_gradient" => Array::stop_gradient,
        "matrix_transpose" => Array::t,
        "gram" => Array::gram,
        "cholesky" => |a| a.cholesky().l(),
        "inv" => Array::inv,
        "det" => Array::det,
        "expm" => Array::expm,
        "sqrtm" => Array::sqrtm,
        _ => return None,
    })
}

fn binary<'b>(name: &str) -> Option<fn(Array<'b>, Array<'b>) -> Array<'b>> {
    Some(match name {
        "add" => |x, y| x + y,
        "subtract" => |x, y| x - y,
        "multiply" => |x, y| x * y,
        "divide" => |x, y| x / y,
        "logical_and" => |x, y| x & y,
        "logical_or" => |x, y| x | y,
        "power" => Array::pow,
        "minimum" => Array::minimum,
        "maximum" => Array::maximum,
        "arctan2" => Array::atan2,
        "equal" => Array::equal,
        "not_equal" => Array::not_equal,
        "greater" => Array::greater,
        "greater_equal" => Array::greater_equal,
        "less" => Array::less,
        "less_equal" => Array::less_equal,
        "matmul" => Array::matmul,
        "cross" => Array::cross,
        "solve" => Array::solve,
        "pseudo_inverse" => Array::pseudo_inverse,
        "assume_lu_factors" => Array::assume_lu_factors,
        "cholesky_update" => Array::cholesky_update,
        "cholesky_downdate" => Array::cholesky_downdate,
        "solve_cholesky" => |a, b| a.cholesky().solve(b),
        _ => return None,
    })
}

/// The results of the operation `name`. Its `integers` are axes, lengths or an offset.
pub(super) fn apply<'b>(
    builder: &'b Builder<Any>,
    name: &str,
    arrays: &[Array<'b>],
    integers: &[isize],
) -> Result<Vec<Array<'b>>> {
    let lens = || {
        let negative = |_| Error::of_value(format!("the shape {integers:?} has a negative length"));
        integers
            .iter()
            .map(|&len| usize::try_from(len).map_err(negative))
            .collect::<Result<Vec<_>>>()
    };
    let unknown = || Error::of_value(format!("there is no operation `{name}`"));
    let result = match (name, arrays, integers) {
        ("slogdet", &[a], _) => return Ok(<[_; 2]>::from(a.slogdet()).into()),
        ("qr", &[a], _) => return Ok(vec![a.qr().q, a.qr().r]),
        ("eigh", &[a], _) => return Ok(vec![a.eigh().values, a.eigh().vectors]),
        ("svd", &[a], _) => return Ok(vec![a.svd().u, a.svd().values, a.svd().vh]),
        ("generalized_eigh", &[a, b], _) => {
            let pairs = a.generalized_eigh(b);
            return Ok(vec![pairs.values, pairs.vectors]);
        }
        ("polar_left" | "polar_right", &[a], _) => {
            let factors = a.polar(if name == "polar_left" { Side::Left } else { Side::Right });
            return Ok(vec![factors.u, factors.p]);
        }
        ("assume_eigenpairs", &[a, values, vectors], _) => {
            return Ok(a.assume_eigenpairs(values, vectors).into());
        }
        ("assume_hermitian", &[a], &[is_lower]) => {
            a.assume_hermitian(if is_lower == 1 { Uplo::Lower } else { Uplo::Upper })
        }
        ("matrix_power", &[a], &[exponent]) => a.matrix_power(
            exponent
                .try_into()
                .map_err(|_| Error::of_value(format!("`n` is {exponent}, which is too large")))?,
        ),
        ("eye", [], [_]) => builder.eye(lens()?[0]),
        ("where", &[condition, x, y], _) => condition.select(x, y),
        ("stack", _, &[axis]) => builder.stack(arrays, axis),
        ("concatenate", _, &[axis]) => builder.concatenate(arrays, axis),
        ("reshape", &[x], _) => x.reshape(lens()?),
        ("broadcast_to", &[x], _) => x.broadcast_to(lens()?),
        ("transpose", &[x], _) => x.permute(integers),
        ("diagonal", &[x], &[offset]) => x.diagonal(offset),
        ("diag", &[x], &[offset]) => x.diag(offset),
        ("tril", &[x], &[offset]) => x.tril(offset),
        ("triu", &[x], &[offset]) => x.triu(offset),
        ("sum", &[x], _) => x.sum_along(integers),
        ("min", &[x], _) => x.min_along(integers),
        ("max", &[x], _) => x.max_along(integers),
        ("norm", &[x], _) => x.norm_along(integers),
        (_, &[x], []) => unary(name).ok_or_else(unknown)?(x),
        (_, &[x, y], []) => binary(name).ok_or_else(unknown)?(x, y),
        _ => return Err(unknown()),
    };
    Ok(vec![result])
}
