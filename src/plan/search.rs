//! Helpers for listing candidates and ranking them by a cost model.

#[cfg(test)]
#[path = "../../scripts/fitting/mod.rs"]
pub(super) mod fitting;

use itertools::Itertools;

/// The largest power of two, up to `max`, that divides `value`.
pub(super) fn power_of_two_in(value: usize, max: usize) -> usize {
    1 << (value | max).trailing_zeros()
}

/// `options` in their order, without duplicates.
pub(super) fn distinct<V: PartialEq>(options: impl IntoIterator<Item = V>) -> Vec<V> {
    options.into_iter().fold(Vec::new(), |mut kept, option| {
        if !kept.contains(&option) {
            kept.push(option);
        }
        kept
    })
}

/// Sorts `options` by their cost, lowest first. Those of equal cost keep their order.
pub(super) fn ranked<V>(
    options: impl IntoIterator<Item = V>,
    cost: impl Fn(&V) -> f64,
) -> impl Iterator<Item = V> {
    let costed = options.into_iter().map(|option| (cost(&option), option));
    costed.sorted_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, option)| option)
}

/// The time taken by resources that work concurrently but overlap imperfectly. It is the 4-norm of their
/// `times`, which is a little more than the longest.
pub(super) fn bottleneck(times: [f64; 4]) -> f64 {
    times.iter().map(|time| time.powi(4)).sum::<f64>().sqrt().sqrt()
}

/// Declares the fitted weights of a cost model: a struct of `f64` fields, and its constant `FITTED` with
/// the values given here. `scripts/fit` fits them again, and prints them in this form.
macro_rules! weights {
    ($(#[$doc:meta])* $vis:vis struct $Name:ident {
        $($(#[$field_doc:meta])* $field:ident: $value:expr,)+
    }) => {
        $(#[$doc])*
        #[derive(Clone, Copy)]
        $vis struct $Name {
            $($(#[$field_doc])* $vis $field: f64,)+
        }

        impl $Name {
            $vis const FITTED: Self = Self { $($field: $value,)+ };
        }

        #[cfg(test)]
        impl $crate::plan::search::fitting::Parameters for $Name {
            fn fields(&mut self) -> Vec<(&'static str, &mut f64)> {
                vec![$((stringify!($field), &mut self.$field),)+]
            }
        }
    };
}
pub(super) use weights;
