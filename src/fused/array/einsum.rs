//! Einstein summation, as products of two arrays at a time in the order that takes the least arithmetic.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::{Array, contract};
use crate::fused::trace::Trace;
use crate::problem::fused::{AXES, Coordinate, Reduction, Shape, View, is_unknown};
use crate::{Error, Result};

/// The search takes time in proportion to three to the power of the number of operands.
const MAX_OPERANDS: usize = 12;
/// An axis whose length is not known yet counts as this long.
const USUAL_UNKNOWN_LEN: f64 = 1000.0;
/// The label of an axis of length one. The letters have their ASCII codes, and the axes of `...` those before `A`.
const UNUSED: u8 = 0;
const FIRST_LETTER: u8 = b'A';

/// A set of labels, with a bit for each.
type Set = u128;

fn set_of(labels: &[u8]) -> Set {
    labels.iter().filter(|&&label| label != UNUSED).fold(0, |set, label| set | 1 << label)
}

fn padded(labels: &[u8]) -> [u8; AXES] {
    let mut all = [UNUSED; AXES];
    all[AXES - labels.len()..].copy_from_slice(labels);
    all
}

fn invalid(reason: String) -> Error {
    Error::argument("subscripts", reason)
}

/// The labels in `text`. Its `...` stands for `ellipsis(letters)` axes.
fn parse(text: &str, ellipsis: impl FnOnce(usize) -> usize) -> Result<Vec<u8>> {
    let (before, after) = text.split_once("...").map_or((text, None), |(x, y)| (x, Some(y)));
    if let Some(other) =
        before.chars().chain(after.unwrap_or("").chars()).find(|it| !it.is_ascii_alphabetic())
    {
        return Err(invalid(format!("`{other}` in `{text}` is not a letter")));
    }
    let axes = after.map_or(0, |after| ellipsis(before.len() + after.len())) as u8;
    Ok(before
        .bytes()
        .chain(FIRST_LETTER - axes..FIRST_LETTER)
        .chain(after.unwrap_or("").bytes())
        .collect())
}

/// The labels of each operand, those of the result, and the length of each label.
struct Subscripts {
    operands: Vec<Vec<u8>>,
    result: Vec<u8>,
    lens: BTreeMap<u8, usize>,
}

impl Subscripts {
    fn new(text: &str, arrays: &[Array<'_>]) -> Result<Self> {
        let text: String = text.split_whitespace().collect();
        let (inputs, output) = text.split_once("->").map_or((&*text, None), |(x, y)| (x, Some(y)));
        let (named, given) = (inputs.split(',').count(), arrays.len());
        if named != given || given > MAX_OPERANDS {
            return Err(invalid(format!(
                "it names {named} operands for {given} arrays, and takes at most {MAX_OPERANDS}"
            )));
        }
        let (mut operands, mut lens) = (Vec::new(), BTreeMap::new());
        for (text, array) in inputs.split(',').zip(arrays) {
            let labels = parse(text, |letters| array.rank.saturating_sub(letters))?;
            if labels.len() != array.rank {
                return Err(array.wrong_shape(
                    "operands",
                    format!("must have an axis for each letter of `{text}`"),
                ));
            }
            for (&label, len) in labels.iter().zip(array.shape()) {
                let known = lens.entry(label).or_insert(len);
                if len != *known && len != 1 && *known != 1 {
                    return Err(array.wrong_shape(
                        "operands",
                        format!("must match the other operands as `{text}`"),
                    ));
                }
                *known = len.max(*known);
            }
            operands.push(labels);
        }
        let occurs_once =
            |label: &u8| operands.iter().flatten().filter(|&it| it == label).count() == 1;
        let result = match output {
            Some(text) => parse(text, |_| lens.range(..FIRST_LETTER).count())?,
            None => {
                lens.keys().copied().filter(|it| *it < FIRST_LETTER || occurs_once(it)).collect()
            }
        };
        if result.len() > AXES
            || !result.iter().all_unique()
            || !result.iter().all(|it| lens.contains_key(it))
        {
            return Err(invalid(format!(
                "the result of `{text}` must have at most {AXES} different letters of its operands"
            )));
        }
        Ok(Self { operands, result, lens })
    }

    fn elements(&self, labels: Set) -> f64 {
        let lens = self.lens.iter().filter(|&(label, _)| labels >> label & 1 == 1);
        lens.map(|(_, &len)| if is_unknown(len) { USUAL_UNKNOWN_LEN } else { len as f64 }).product()
    }

    /// The labels of `array` with each on only one axis, and the diagonal that goes with them.
    fn diagonal<'b>(&self, array: Array<'b>, labels: &[u8]) -> Labelled<'b> {
        let (own, mut labels) = (array.dims(), padded(labels));
        (0..AXES).filter(|&axis| own[axis] == 1).for_each(|axis| labels[axis] = UNUSED);
        let first = |axis: usize| labels.iter().position(|&it| it == labels[axis]).unwrap_or(axis);
        let kept = |axis| first(axis) == axis;
        let view = View(std::array::from_fn(|axis| Coordinate::along(first(axis))));
        let shape = Shape(std::array::from_fn(|axis| if kept(axis) { own[axis] } else { 1 }));
        let labels = std::array::from_fn(|axis| if kept(axis) { labels[axis] } else { UNUSED });
        Labelled { array: array.viewed(view, shape), labels }
    }
}

#[derive(Clone, Copy)]
struct Labelled<'b> {
    array: Array<'b>,
    labels: [u8; AXES],
}

/// The cheapest way to multiply each subset of the operands, by dynamic programming.
struct Search<'b> {
    operands: Vec<Labelled<'b>>,
    /// The labels that the product of each subset must keep, and the first half of its best split.
    kept: Vec<Set>,
    halves: Vec<usize>,
}

impl<'b> Search<'b> {
    fn new(subscripts: &Subscripts, operands: Vec<Labelled<'b>>) -> Result<Self> {
        let all = (1usize << operands.len()) - 1;
        let labels_in = |subset: usize| {
            let members = operands.iter().enumerate().filter(|(index, _)| subset >> index & 1 == 1);
            members.fold(0, |set, (_, operand)| set | set_of(&operand.labels))
        };
        let needed =
            |subset| labels_in(subset) & (labels_in(all ^ subset) | set_of(&subscripts.result));
        let kept = Vec::from_iter((0..=all).map(needed));
        let (mut costs, mut halves) = (vec![0.0; all + 1], vec![0; all + 1]);
        for subset in (1..=all).filter(|subset| !subset.is_power_of_two()) {
            costs[subset] = f64::INFINITY;
            let parts =
                std::iter::successors(Some(subset), |part| Some(part.checked_sub(1)? & subset))
                    .skip(1);
            for half in
                parts.take_while(|&half| half > 0 && kept[subset].count_ones() as usize <= AXES)
            {
                let other = subset ^ half;
                if half < other {
                    let cost =
                        costs[half] + costs[other] + subscripts.elements(kept[half] | kept[other]);
                    if cost < costs[subset] {
                        (costs[subset], halves[subset]) = (cost, half);
                    }
                }
            }
        }
        if costs[all].is_infinite() {
            return Err(invalid(format!(
                "every order of its products needs an array of more than {AXES} axes"
            )));
        }
        Ok(Self { operands, kept, halves })
    }

    /// The product of a `subset`. Its axes are in the order of `wanted`, and any others come before those.
    fn product(&self, subset: usize, wanted: &[u8]) -> Labelled<'b> {
        let is_kept = |label: u8| self.kept[subset] >> label & 1 == 1;
        if subset.is_power_of_two() {
            let Labelled { array, labels } = self.operands[subset.ilog2() as usize];
            let shape = Shape(std::array::from_fn(|axis| {
                if is_kept(labels[axis]) { array.dims()[axis] } else { 1 }
            }));
            let labels = labels.map(|label| if is_kept(label) { label } else { UNUSED });
            return Labelled { array: array.reduced(Reduction::Sum, shape), labels };
        }
        let [x, y] = [self.halves[subset], subset ^ self.halves[subset]]
            .map(|half| self.product(half, wanted));
        let mut labels =
            Vec::from_iter(x.labels.into_iter().chain(y.labels).unique().filter(|&it| is_kept(it)));
        labels.sort_by_key(|label| wanted.iter().position(|other| other == label));
        let labels = padded(&labels);
        Labelled { array: contract([x.array, y.array], [x.labels, y.labels], labels), labels }
    }
}

#[track_caller]
pub(in crate::fused) fn einsum<'b>(
    trace: &'b Trace,
    text: &str,
    arrays: &[Array<'b>],
) -> Array<'b> {
    trace.record(arrays, || {
        let subscripts = Subscripts::new(text, arrays)?;
        let operands = arrays
            .iter()
            .zip(&subscripts.operands)
            .map(|(&array, labels)| subscripts.diagonal(array, labels));
        let search = Search::new(&subscripts, operands.collect())?;
        let Labelled { array, labels } = search.product(search.kept.len() - 1, &subscripts.result);
        let axis_of = |label: &u8| labels.iter().position(|other| other == label);
        Ok(array.rearranged(&Vec::from_iter(subscripts.result.iter().map(axis_of))))
    })
}
