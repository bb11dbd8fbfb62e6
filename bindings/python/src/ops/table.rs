//! Builds each operator and post-op from its arguments. `manymat/ops` documents them.

use manymat::interop::bindings::AnyOperator;
use manymat::ops::kind::{Attention, Kind, Matmul, Norm, SparseMatmul, TakesPost};
use manymat::ops::{self, Causal, Comparison, Operator, Pairing, Post, Reduction, Scalar};
use manymat::{Any, Tensor, TensorView};
use pyo3::prelude::*;

use super::run::Given;
use super::{SortedIndices, SparseWeights};
use crate::blas::choice;
use crate::dtypes::named;
use crate::error::{Error, Result};

type Of<'a, K> = Operator<'a, K, Tensor<Any>>;

/// Sets an operator's option, if the caller has given a value for it.
trait Maybe: Sized {
    fn maybe<T>(self, value: Option<T>, set: impl FnOnce(Self, T) -> Self) -> Self {
        match value {
            Some(value) => set(self, value),
            None => self,
        }
    }
}

impl<K, R> Maybe for Operator<'_, K, R> {}

/// The arguments that are sparse weights or sorted indices. An operator borrows them.
pub(super) struct Prepared {
    weights: Vec<(&'static str, Py<SparseWeights>)>,
    indices: Option<Py<SortedIndices>>,
}

impl Prepared {
    pub(super) fn of(given: &Given<'_, '_>) -> Result<Self> {
        let mut weights = Vec::new();
        for name in ["weights", "q_weight", "k_weight", "v_weight"] {
            weights.extend(given.optional_value(name)?.map(|it| (name, it)));
        }
        Ok(Self { weights, indices: given.optional_value("indices")? })
    }

    fn weights(&self, name: &str) -> Option<&ops::SparseWeights<Any>> {
        self.weights.iter().find(|it| it.0 == name).map(|it| &it.1.get().0)
    }
}

impl<'py> Given<'_, 'py> {
    fn optional_value<T: FromPyObjectOwned<'py>>(&self, name: &str) -> Result<Option<T>> {
        self.object(name)?.map(|_| self.get(name)).transpose()
    }

    fn real(&self, name: &str) -> Result<f64> {
        self.number(name)?.ok_or_else(|| Error::of_type(format!("`{name}` must be a number")))
    }

    /// A whole number stays exact, even beyond 2⁵³.
    fn scalar(&self, name: &str) -> Result<Scalar> {
        let whole = self.get::<i64>(name).map(Scalar::from);
        whole
            .or_else(|_| self.get::<u64>(name).map(Scalar::from))
            .or_else(|_| self.real(name).map(Scalar::from))
    }

    fn word<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> Result<T> {
        choice(name, &self.get::<String>(name)?, choices)
    }

    /// Arrays that must be given together or not at all.
    fn all<const N: usize>(&self, names: [&str; N]) -> Result<Option<[TensorView<'_, Any>; N]>> {
        let found = names.iter().filter_map(|name| self.optional(name).transpose());
        match <[_; N]>::try_from(found.collect::<Result<Vec<_>>>()?) {
            Ok(all) => Ok(Some(all)),
            Err(none) if none.is_empty() => Ok(None),
            Err(_) => Err(Error::of_value(format!("{names:?} must be given together"))),
        }
    }
}

pub(super) fn post<'a>(name: &str, given: &'a Given<'_, '_>) -> Result<Post<'a>> {
    let (zero_point, scales) = (|| given.get("zero_point"), given.optional("scale")?);
    Ok(match (name, scales) {
        ("exp", _) => Post::exp(),
        ("sqrt", _) => Post::sqrt(),
        ("tanh", _) => Post::tanh(),
        ("sigmoid", _) => Post::sigmoid(),
        ("gelu", _) => Post::gelu(),
        ("gelu_tanh", _) => Post::gelu_tanh(),
        ("relu", _) => Post::relu(),
        ("leaky_relu", _) => Post::leaky_relu(given.real("slope")?),
        ("linear", _) => Post::linear(given.real("alpha")?, given.real("beta")?),
        ("swish", _) => Post::swish(given.real("alpha")?),
        ("add", _) => Post::add(given.tensor("other")?),
        ("sub", _) => Post::sub(given.tensor("other")?),
        ("mul", _) => Post::mul(given.tensor("other")?),
        ("quantize", scales) => {
            let dtype = named(&given.get::<String>("dtype")?)?;
            match scales {
                Some(scales) => Post::quantize_per_channel(dtype, scales, zero_point()?),
                None => Post::quantize(dtype, given.real("scale")?, zero_point()?),
            }
        }
        ("dequantize", Some(scales)) => Post::dequantize_per_channel(scales, zero_point()?),
        ("dequantize", None) => Post::dequantize(given.real("scale")?, zero_point()?),
        _ => return Err(Error::of_value(format!("there is no post-op `{name}`"))),
    })
}

pub(super) fn operator<'a>(
    name: &str,
    given: &'a Given<'_, '_>,
    prepared: &'a Prepared,
    posts: Vec<Post<'a>>,
) -> Result<AnyOperator<'a>> {
    fn then<'a, K: TakesPost, R>(
        first: Operator<'a, K, R>,
        posts: Vec<Post<'a>>,
    ) -> AnyOperator<'a> {
        chained(first, posts).into()
    }
    fn chained<'a, K: TakesPost, R>(
        first: Operator<'a, K, R>,
        posts: Vec<Post<'a>>,
    ) -> Operator<'a, K, R> {
        posts.into_iter().fold(first, Operator::then)
    }
    fn alone<K: Kind, R>(operator: Operator<'_, K, R>) -> AnyOperator<'_> {
        operator.into()
    }
    let (x, other, axis) = (|| given.tensor("x"), || given.tensor("other"), || given.get("axis"));
    Ok(match name {
        "eltwise" => match given.optional("dy")? {
            Some(dy) => alone(chained(ops::eltwise(x()?), posts).backward(dy)),
            None => then(ops::eltwise(x()?), posts),
        },
        "add" => then(ops::add(x()?, other()?).alpha(given.scalar("alpha")?), posts),
        "sub" => then(ops::sub(x()?, other()?).alpha(given.scalar("alpha")?), posts),
        "mul" => then(ops::mul(x()?, other()?), posts),
        "div" => then(ops::div(x()?, other()?), posts),
        "compare" => then(ops::compare(x()?, comparison(given)?, other()?), posts),
        "select" => then(ops::select(given.tensor("condition")?, x()?, other()?), posts),
        "iota" => {
            let (dtype, len) = (named(&given.get::<String>("dtype")?)?, given.get("length")?);
            then(ops::iota(dtype, len, given.scalar("start")?, given.scalar("step")?), posts)
        }
        "dropout" => {
            let dropout = ops::dropout(x()?, given.real("p")?, given.get("seed")?);
            then(dropout.stream(given.get("stream")?), posts)
        }
        "dropout_with_mask" => {
            then(ops::dropout_with_mask(x()?, given.tensor("mask")?, given.real("scale")?), posts)
        }
        "reduce" => {
            use Reduction::*;
            let all = [("sum", Sum), ("prod", Prod), ("min", Min), ("max", Max)];
            then(ops::reduce(x()?, axis()?, given.word("reduction", &all)?), posts)
        }
        "argmax" => alone(ops::argmax(x()?, axis()?)),
        "softmax" | "log_softmax" => {
            let softmax = if name == "softmax" { ops::softmax } else { ops::log_softmax };
            let scaled = softmax(x()?, axis()?).scale(given.real("scale")?);
            then(scaled.maybe(given.optional("mask")?, |it, mask| it.mask(mask)), posts)
        }
        "softmax_backward" | "log_softmax_backward" => {
            let is_log = name != "softmax_backward";
            let backward = if is_log { ops::log_softmax_backward } else { ops::softmax_backward };
            let (y, dy) = (given.tensor("y")?, given.tensor("dy")?);
            alone(backward(y, dy, axis()?).scale(given.real("scale")?))
        }
        "layer_norm" | "rms_norm" | "group_norm" | "layernormalized_spmm" => {
            let bare = match name {
                "layer_norm" => ops::layer_norm(x()?, axis()?),
                "rms_norm" => ops::rms_norm(x()?, axis()?),
                "group_norm" => ops::group_norm(x()?, axis()?, given.get("groups")?),
                _ => {
                    let product = sparse(given, prepared, "product_bias")?;
                    ops::layernormalized_spmm(product, given.tensor("added")?)
                }
            };
            match (norm(bare, given)?, given.optional("dy")?) {
                (forward, Some(dy)) => alone(forward.backward(dy)),
                (forward, None) => then(forward, posts),
            }
        }
        "gather" => {
            let gather = ops::gather(x()?, axis()?, given.tensor("indices")?);
            then(gather.batch_axes(given.get("batch_axes")?), posts)
        }
        "scatter_add" => alone(match &prepared.indices {
            Some(sorted) => ops::scatter_add_sorted(x()?, axis()?, &sorted.get().0),
            None => ops::scatter_add(x()?, axis()?, given.tensor("indices")?, given.get("size")?)
                .batch_axes(given.get("batch_axes")?),
        }),
        "transpose_matmul" => then(dense(ops::transpose_matmul(x()?, other()?), given)?, posts),
        "linear" => {
            let forward = chained(dense(ops::linear(x()?, given.tensor("weight")?), given)?, posts);
            match given.optional("dy")? {
                Some(dy) => {
                    alone(forward.backward(dy).maybe(given.optional("saved")?, |it, z| it.saved(z)))
                }
                None => alone(forward),
            }
        }
        "dynamic_quant" => alone(ops::dynamic_quant(x()?)),
        "sparse_matmul" => then(sparse(given, prepared, "bias")?, posts),
        "mha_dense" | "transpose_mha" | "attention_block" => {
            match (attention(name, given, prepared)?, given.optional("d_out")?) {
                (forward, Some(d_out)) => {
                    let saved = given.all(["saved_out", "log_sum_exp"])?;
                    alone(forward.backward(d_out).maybe(saved, |it, [out, log]| it.saved(out, log)))
                }
                (forward, None) => then(forward, posts),
            }
        }
        "rope" => {
            let pairings = [("halves", Pairing::Halves), ("adjacent", Pairing::Adjacent)];
            let pairing = given.word("pairing", &pairings)?;
            let rope = match given.all(["cos", "sin"])? {
                Some([cos, sin]) => ops::rope_with_tables(x()?, pairing, cos, sin),
                None => ops::rope(x()?, pairing, given.real("theta")?),
            };
            let rope = if given.get("inverse")? { rope.inverse() } else { rope };
            alone(
                rope.start(given.get("start")?)
                    .maybe(given.optional("starts")?, |it, starts| it.starts(starts))
                    .maybe(given.optional("positions")?, |it, positions| it.positions(positions)),
            )
        }
        "kv_append" => alone(
            ops::kv_append(given.tensor("keys")?, given.tensor("values")?)
                .start(given.get("start")?)
                .maybe(given.optional("starts")?, |it, starts| it.starts(starts)),
        ),
        _ => return Err(Error::of_value(format!("there is no operator `{name}`"))),
    })
}

fn comparison(given: &Given<'_, '_>) -> Result<Comparison> {
    use Comparison::*;
    let signs = ["==", "!=", "<", "<=", ">", ">="];
    let all = [Equal, NotEqual, Less, LessOrEqual, Greater, GreaterOrEqual];
    given.word("comparison", &Vec::from_iter(signs.into_iter().zip(all)))
}

fn norm<'a>(bare: Of<'a, Norm>, given: &'a Given<'_, '_>) -> Result<Of<'a, Norm>> {
    Ok(bare
        .epsilon(given.real("eps")?)
        .maybe(given.optional("weight")?, |it, weight| it.weight(weight))
        .maybe(given.optional("bias")?, |it, bias| it.bias(bias))
        .maybe(given.optional("residual")?, |it, residual| it.residual(residual))
        .maybe(given.all(["mean", "variance"])?, |it, [mean, variance]| {
            it.statistics(mean, variance)
        }))
}

fn dense<'a>(bare: Of<'a, Matmul>, given: &'a Given<'_, '_>) -> Result<Of<'a, Matmul>> {
    let beta = given.real("beta")?;
    Ok(bare
        .alpha(given.real("alpha")?)
        .maybe(given.optional("bias")?, |it, bias| it.bias(bias))
        .maybe(given.optional("c")?, |it, c| it.plus(beta, c))
        .maybe(given.all(["a_scales", "b_scales"])?, |it, [a, b]| it.scales(a, b))
        .maybe(given.optional_value("zero_points")?, |it, [a, b]: [i32; 2]| it.zero_points(a, b)))
}

fn sparse<'a>(
    given: &'a Given<'_, '_>,
    prepared: &'a Prepared,
    bias: &str,
) -> Result<Of<'a, SparseMatmul>> {
    let weights = prepared.weights("weights");
    let weights = weights.ok_or_else(|| Error::of_type("`weights` must be SparseWeights"))?;
    Ok(ops::sparse_matmul(given.tensor("x")?, weights)
        .maybe(given.optional(bias)?, |it, bias| it.bias(bias))
        .maybe(given.optional("scales")?, |it, scales| it.scales(scales))
        .maybe(given.optional_value("zero_point")?, |it, zero| it.zero_point(zero)))
}

fn attention<'a>(
    name: &str,
    given: &'a Given<'_, '_>,
    prepared: &'a Prepared,
) -> Result<Of<'a, Attention>> {
    let projection = |weight, bias| {
        let (x, bias) = (given.tensor("x")?, given.optional(bias)?);
        Ok::<ops::Projection<'_>, Error>(match prepared.weights(weight) {
            Some(sparse) => ops::sparse_matmul(x, sparse).maybe(bias, |it, b| it.bias(b)).into(),
            None => ops::linear(x, given.tensor(weight)?).maybe(bias, |it, b| it.bias(b)).into(),
        })
    };
    let bare = if name == "attention_block" {
        let (q, k) = (projection("q_weight", "q_bias")?, projection("k_weight", "k_bias")?);
        let (v, heads) = (projection("v_weight", "v_bias")?, given.get("heads")?);
        ops::attention_block(q, k, v, heads, given.optional_value("key_heads")?.unwrap_or(heads))
    } else {
        let attend = if name == "mha_dense" { ops::mha_dense } else { ops::transpose_mha };
        attend(given.tensor("q")?, given.tensor("k")?, given.tensor("v")?)
    };
    let corners = [("top_left", Causal::TopLeft), ("bottom_right", Causal::BottomRight)];
    let causal = given.object("causal")?.map(|_| given.word("causal", &corners)).transpose()?;
    let merges = given.optional_value("merge_heads")?.filter(|&it: &bool| it);
    let window = given.optional_value::<[usize; 2]>("window")?;
    let dropout = given
        .number("probability")?
        .map(|it| Ok::<_, Error>((it, given.tensor("seeds")?)))
        .transpose()?;
    Ok(bare
        .maybe(window, |it, [before, after]| it.window(before, after))
        .maybe(given.number("soft_cap")?, |it, cap| it.soft_cap(cap))
        .maybe(given.all(["query_offsets", "key_offsets"])?, |it, [q, k]| it.offsets(q, k))
        .maybe(dropout, |it, (probability, seeds)| it.dropout(probability, seeds))
        .maybe(given.number("scale")?, |it, scale| it.scale(scale))
        .maybe(given.optional("mask")?, |it, mask| it.mask(mask))
        .maybe(causal, |it, corner| it.causal(corner))
        .maybe(given.optional("key_counts")?, |it, counts| it.key_counts(counts))
        .maybe(given.all(["q_scales", "k_scales", "v_scales"])?, |it, [q, k, v]| it.scales(q, k, v))
        .maybe(merges, |it, _| it.merge_heads()))
}
