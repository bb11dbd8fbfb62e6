//! The macro that declares a solver's public interface.

/// Declares a routine's one-line call, its description, and `run` on that description's plan.
///
/// The first operand is A, and `as` gives each other one its slot. A routine that takes a scalar with each run
/// declares it by `with`, followed by the expression that becomes the kernels' α. The lines after `example:` become a
/// doctest, in which a `queue` and the usual imports are in scope.
macro_rules! routine {
    (
        $(#[$attribute:meta])*
        $Name:ident: $function:ident($($option:ident: $Option:ty),*) is $solver:expr;
        $(with $scalar:ident: $Scalar:ty => $alpha:expr;)?
        ($a:ident: $A:ident<T> $(, $operand:ident: $View:ident<$Element:ty> as $slot:ident)*) $(-> $status:ident)?;
        example: $(#[$example:meta])+
    ) => {
        $(#[$attribute])*
        ///
        /// ```
        /// # use manymat::{Batch, Device, Diag, Order::RowMajor, Side, Uplo, blas, lapack};
        /// # let queue = Device::best()?.queue()?;
        $(#[$example])+
        /// # Ok::<(), manymat::Error>(())
        /// ```
        pub fn $function<'a, T: Field>(
            queue: &Queue,
            $($option: $Option,)*
            $($scalar: $Scalar,)?
            $a: impl Into<$A<'a, T>>,
            $($operand: impl Into<$View<'a, $Element>>,)*
        ) -> Result<routine!(@result $($status)?)> {
            let $a = View::from($a.into()).erase();
            let views = slots($a, [$(($slot, View::from($operand.into()).erase())),*]);
            routine!(@call $($status)?)(&Checked::new($solver, views)?, queue, routine!(@alpha $($alpha)?))
        }

        #[doc = concat!("A call of [`", stringify!($function), "`] that is described ahead of time, to be made into a [`Plan`].")]
        #[derive(Clone, Debug)]
        #[must_use]
        pub struct $Name<T> {
            described: $crate::plan::Described,
            batch: $crate::view::Axes<4>,
            element: std::marker::PhantomData<fn(T)>,
        }

        impl<T: Field> $Name<T> {
            /// Records the layout of these operands. If their shapes or types do not match, planning fails.
            pub fn new<'a>(
                $($option: $Option,)*
                $a: impl Into<View<'a, T>>,
                $($operand: impl Into<View<'a, $Element>>,)*
            ) -> Self {
                let views = slots($a.into().erase(), [$(($slot, $operand.into().erase())),*]);
                let (described, batch) = super::checked::describe($solver, views);
                Self { described, batch, element: std::marker::PhantomData }
            }

            $crate::plan::description_methods!(batch, element);
        }

        impl<T: Field> Plan<$Name<T>> {
            #[doc = concat!("Enqueues [`", stringify!($function), "`] with the options that were described.")]
            #[allow(clippy::too_many_arguments)]
            pub fn run<'a>(
                &self,
                queue: &Queue,
                $($scalar: $Scalar,)?
                $a: impl Into<$A<'a, T>>,
                $($operand: impl Into<$View<'a, $Element>>,)*
                $($status: &mut $crate::lapack::Status,)?
            ) -> Result<()> {
                let $a = View::from($a.into()).erase();
                let views = slots($a, [$(($slot, View::from($operand.into()).erase())),*]);
                let (alpha, status) = (routine!(@alpha $($alpha)?), None$(.or(Some($status)))?);
                super::checked::run_plan(self, &self.description().batch, queue, alpha, views, status)
            }
        }
    };
    (@result) => { () };
    (@result $status:ident) => { $crate::lapack::Status };
    (@call) => { Checked::call };
    (@call $status:ident) => { Checked::call_for_status };
    (@alpha) => { $crate::c64::ONE };
    (@alpha $alpha:expr) => { $alpha };
}
pub(super) use routine;
