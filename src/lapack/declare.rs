//! The macros that declare a solver's one-line call, its description and its plan.

/// Declares the description of a solver, except for `new` and its plan's `run`.
macro_rules! description {
    ($Name:ident of $function:ident) => {
        #[doc = concat!("A call of [`", stringify!($function), "`] that is described ahead of time, to be made into a [`Plan`].")]
        #[derive(Clone, Debug)]
        #[must_use]
        pub struct $Name<T> {
            described: $crate::plan::Described,
            planned: Result<super::checked::Planned>,
            element: std::marker::PhantomData<fn(T)>,
        }

        impl<T: Field> $Name<T> {
            fn of(checked: Result<Checked<'_>>) -> Self {
                let planned = checked.map(Checked::for_plan);
                let count = planned.as_ref().map_or(0, |planned| planned.count);
                let described = $crate::plan::Described::new(planned.clone().map(|it| it.problem), count);
                Self { described, planned, element: std::marker::PhantomData }
            }

            $crate::plan::description_methods!(planned, element);
        }

        impl<T: Field> Plan<$Name<T>> {
            fn planned(&self) -> Result<&super::checked::Planned> {
                self.description().planned.as_ref().map_err(Clone::clone)
            }
        }
    };
}
pub(super) use description;

/// Declares a routine's one-line call, its description, and `run` on that description's plan. The first
/// operand is A, and the brackets give each other one its slot.
macro_rules! routine {
    (
        $(#[$attribute:meta])*
        $Name:ident: $function:ident($($option:ident: $Option:ty),*) is $solver:expr;
        ($a:ident: $A:ident<T> $(, $operand:ident: $View:ident<$Element:ty>)*)
        as [$($slot:ident: $placed:ident),*] $(-> $status:ident)?
    ) => {
        $(#[$attribute])*
        pub fn $function<'a, T: Field>(
            queue: &Queue,
            $($option: $Option,)*
            $a: impl Into<$A<'a, T>>,
            $($operand: impl Into<$View<'a, $Element>>,)*
        ) -> Result<routine!(@result $($status)?)> {
            $(let $operand = View::from($operand.into());)*
            let checked = Checked::new($solver, routine!(@slots View::from($a.into()) $(, $slot: $placed)*))?;
            routine!(@call $($status)?)(&checked, queue, c64::ONE)
        }

        super::declare::description!($Name of $function);

        impl<T: Field> $Name<T> {
            /// Takes the layout of these operands. If they do not fit together, planning reports that.
            pub fn new<'a>(
                $($option: $Option,)*
                $a: impl Into<View<'a, T>>,
                $($operand: impl Into<View<'a, $Element>>,)*
            ) -> Self {
                $(let $operand = $operand.into();)*
                Self::of(Checked::new($solver, routine!(@slots $a.into() $(, $slot: $placed)*)))
            }
        }

        impl<T: Field> Plan<$Name<T>> {
            #[doc = concat!("Enqueues [`", stringify!($function), "`] with the options that were described.")]
            pub fn run<'a>(
                &self,
                queue: &Queue,
                $a: impl Into<$A<'a, T>>,
                $($operand: impl Into<$View<'a, $Element>>,)*
                $($status: &mut Status,)?
            ) -> Result<()> {
                $(let $operand = View::from($operand.into());)*
                let views = routine!(@slots View::from($a.into()) $(, $slot: $placed)*);
                self.planned()?.run(self, queue, c64::ONE, views, None$(.or(Some($status)))?)
            }
        }
    };
    (@slots $a:expr $(, $slot:ident: $view:ident)*) => {
        crate::problem::lapack::slots($a.erase(), [$(($slot, $view.erase())),*])
    };
    (@result) => { () };
    (@result $status:ident) => { Status };
    (@call) => { Checked::call };
    (@call $status:ident) => { Checked::call_for_status };
}
pub(super) use routine;
