use super::memory::{Value, Word, exact};
use super::philox::random_word;
use super::{Job, as_computed, tabulate};
use crate::problem::ops::{Binary, Combine, Comparison, Dropout, Eltwise, Iota, Select};
use crate::{DType, Result};

pub(super) fn eltwise(job: &Job<'_>, Eltwise { x }: Eltwise) -> Result<()> {
    let (source, out) = (job.stage[x], job.out());
    let casts_integers = job.stage.post.is_empty() && source.dtype.is_integer();
    if job.copies(x) || casts_integers && out.dtype.is_integer() {
        job.write::<Word>(out, &job.read(source)?);
        Ok(())
    } else if casts_integers && out.dtype != DType::F64 {
        // By way of f64, a 64-bit integer would be rounded twice.
        let words = job.read(source)?;
        job.finish(tabulate(words.len(), |i| (exact(words[i], source.dtype) as f32).into())?)
    } else {
        job.finish(job.read(source)?)
    }
}

pub(super) fn binary(job: &Job<'_>, kind: Binary) -> Result<()> {
    let (input, other) = (job.broadcast(kind.input)?, job.broadcast(kind.other)?);
    let dtype = input.dtype;
    if dtype.is_integer() {
        let (alpha, mut words) = (job.integer(kind.alpha) as Word, job.read::<Word>(input)?);
        for (a, b) in words.iter_mut().zip(job.read(other)?) {
            let operands = [*a, alpha.wrapping_mul(b)].map(|word| exact(word, dtype));
            *a = of_integers(kind.combine, operands) as Word;
        }
        job.write(job.out(), &words);
        return Ok(());
    }
    let (alpha, mut values) = (job.real(kind.alpha), job.read(input)?);
    job.combine(&mut values, other, |a, b| match kind.combine {
        Combine::Add => a + alpha * b,
        Combine::Sub => a - alpha * b,
        Combine::Mul => a * (alpha * b),
        Combine::Div => a / (alpha * b),
        Combine::Compare(comparison) => {
            holds(a, comparison, as_computed(as_computed(alpha, dtype) * b, dtype)).into()
        }
    })?;
    job.finish(values)
}

fn of_integers(combine: Combine, [a, b]: [i128; 2]) -> i128 {
    match combine {
        Combine::Add => a + b,
        Combine::Sub => a - b,
        Combine::Mul => a.wrapping_mul(b),
        Combine::Div => a.checked_div(b).unwrap_or(0),
        Combine::Compare(comparison) => holds(a, comparison, b).into(),
    }
}

fn holds<T: PartialOrd>(a: T, comparison: Comparison, b: T) -> bool {
    match comparison {
        Comparison::Equal => a == b,
        Comparison::NotEqual => a != b,
        Comparison::Less => a < b,
        Comparison::LessOrEqual => a <= b,
        Comparison::Greater => a > b,
        Comparison::GreaterOrEqual => a >= b,
    }
}

pub(super) fn select(job: &Job<'_>, kind: Select) -> Result<()> {
    fn selected<V: Value>(job: &Job<'_>, kind: Select) -> Result<Vec<V>> {
        let condition = job.read::<Word>(job.broadcast(kind.condition)?)?;
        let input = job.read(job.broadcast(kind.input)?)?;
        let other = job.read(job.broadcast(kind.other)?)?;
        tabulate(condition.len(), |i| if condition[i] != 0 { input[i] } else { other[i] })
    }
    if job.copies(kind.input) {
        job.write::<Word>(job.out(), &selected(job, kind)?);
        return Ok(());
    }
    job.finish(selected(job, kind)?)
}

pub(super) fn iota(job: &Job<'_>, Iota { dtype, len, start, step }: Iota) -> Result<()> {
    if dtype.is_integer() {
        let [start, step] = [start, step].map(|id| job.integer(id));
        job.write(job.out(), &tabulate(len, |i| (start + i as i128 * step) as Word)?);
        return Ok(());
    }
    job.finish(tabulate(len, |i| job.real(start) + i as f64 * job.real(step))?)
}

pub(super) fn dropout(job: &Job<'_>, kind: Dropout) -> Result<()> {
    let x = job.read::<f64>(job.stage[kind.x])?;
    let mask = kind.mask.map(|id| job.read::<f64>(job.broadcast(id)?)).transpose()?;
    let [threshold, seed, stream] =
        [kind.threshold, kind.seed, kind.stream].map(|id| job.integer(id) as u64);
    let is_dropped = |index: usize| match &mask {
        Some(mask) => mask[index] > 0.0,
        None => u64::from(random_word(seed, stream, index as u64)) < threshold,
    };
    let scale = job.real(kind.scale);
    job.finish(tabulate(x.len(), |i| if is_dropped(i) { 0.0 } else { x[i] * scale })?)
}
