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
            $(let $status = Status::allocate(queue, Some(checked.reporter()), checked.count())?;)?
            checked.call(queue, c64::ONE, None$(.or(Some($status.infos().memory())))?)?;
            Ok(routine!(@value $($status)?))
        }

        solver_description!($Name of $function);

        impl<T: Field> $Name<T> {
            /// Takes the layout of these operands. If they do not fit together, planning says so.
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
                self.run_solver(queue, c64::ONE, views, routine!(@lend queue $($status)?))
            }
        }
    };
    (@slots $a:expr $(, $slot:ident: $view:ident)*) => {
        crate::problem::lapack::slots($a.erase(), [$(($slot, $view.erase())),*])
    };
    (@result) => { () };
    (@result $status:ident) => { Status };
    (@value) => { () };
    (@value $status:ident) => { $status };
    (@lend $queue:ident) => { |_, _| Ok(None) };
    (@lend $queue:ident $status:ident) => { move |reporter, count| { $status }.lend($queue, Some(reporter), count).map(Some) };
}
pub(super) use routine;
