//! The macros that turn the table in `routines.rs` into [`Solver`](super::Solver) and its calls.

use manymat::{Any, Buffer};

/// A case's buffers, each of which can be borrowed once.
pub(super) struct Slots<'a>([Option<&'a mut Buffer<Any>>; 4]);

impl<'a> Slots<'a> {
    pub(super) fn new(buffers: &'a mut [Buffer<Any>; 4]) -> Self {
        Self(buffers.each_mut().map(Some))
    }

    pub(super) fn take(&mut self, slot: usize) -> &'a mut Buffer<Any> {
        self.0[slot].take().expect("a row of the table names each slot once")
    }
}

/// The value that a case gives to a parameter.
macro_rules! argument {
    ($case:ident, Side) => {
        $case.side
    };
    ($case:ident, Uplo) => {
        $case.uplo
    };
    ($case:ident, Diag) => {
        $case.diag
    };
    ($case:ident, Op) => {
        $case.op
    };
    ($case:ident, SecondOp) => {
        $case.op_b
    };
    ($case:ident, Sign) => {
        $case.sign
    };
    ($case:ident, Subdiagonals) => {
        $case.bands[0]
    };
    ($case:ident, Superdiagonals) => {
        $case.bands[1]
    };
    ($case:ident, Norm) => {
        $case.norm
    };
    ($case:ident, Exponent) => {
        $case.exponent
    };
    ($case:ident, Tolerance) => {
        Tolerance::Default
    };
    ($case:ident, Alpha) => {
        $case.alpha()
    };
    ($case:ident, Rcond) => {
        None::<f64>
    };
}

macro_rules! element {
    () => {
        Element::Number
    };
    ($element:ident) => {
        Element::$element
    };
}

/// The view of an operand, as a routine takes it.
macro_rules! view {
    ($placement:expr, $buffer:expr, $intent:ident, Integer) => {
        view!($placement, $buffer, $intent).typed()?
    };
    ($placement:expr, $buffer:expr, In $(, $element:ident)?) => {
        $placement.view($buffer)?
    };
    ($placement:expr, $buffer:expr, $intent:ident $(, $element:ident)?) => {
        $placement.view_mut($buffer)?
    };
}

/// manymat's description of a case's call, restricted to a route.
macro_rules! described {
    ($case:ident, $route:ident, $buffers:ident, $Name:ident($($option:ident),*)
     ($($slot:ident $($element:ident)?),*)) => {{
        let placements = $case.placements();
        let description = $Name::<Any>::new(
            $(argument!($case, $option),)*
            $(view!(placements[$slot], &$buffers[$slot], In $(, $element)?)),*
        );
        match $route {
            Route::OneLine => description,
            Route::Planned { policy, path, index } => {
                path.into_iter().fold(description.policy(policy).implementation(index), $Name::path)
            }
        }
    }};
}

macro_rules! solvers {
    ($(
        $Name:ident: $function:ident($($option:ident),* $(; $scalar:ident)?)
        ($($slot:ident: $intent:ident($shape:ident $(, $element:ident)?)),*) $(-> $Status:ident)?
        => $ratios:ident { $($field:ident: $value:expr,)* }
    )*) => {
        /// trsm, or a routine of `manymat::lapack`.
        #[allow(missing_docs)]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Solver {
            $($Name,)*
        }

        static DESCRIPTIONS: [Description; Solver::ALL.len()] = [$(Description {
            $($field: $value,)*
            ..Description::new(
                &[$(Parameter::$option,)* $(Parameter::$scalar)?],
                &[$(Operand {
                    slot: $slot,
                    intent: Intent::$intent,
                    shape: Shape::$shape,
                    element: element!($($element)?),
                }),*],
                |item| Item::$ratios(item),
            )
        }),*];

        impl Solver {
            /// Every solver.
            pub const ALL: [Self; [$(Self::$Name),*].len()] = [$(Self::$Name),*];

            pub(super) fn description(self) -> &'static Description {
                &DESCRIPTIONS[self as usize]
            }
        }

        impl Case {
            /// Enqueues the call on the operands in `buffers`.
            pub fn call(
                &self,
                queue: &Queue,
                route: Route,
                buffers: &mut [Buffer<Any>; 4],
            ) -> Result<Option<Status>> {
                let placements = self.placements();
                match self.solver {$(
                    Solver::$Name if route == Route::OneLine => {
                        let mut slots = Slots::new(buffers);
                        let _status $(: $Status)? = $function::<Any>(
                            queue,
                            $(argument!(self, $option),)*
                            $(argument!(self, $scalar),)?
                            $(view!(placements[$slot], slots.take($slot), $intent $(, $element)?)),*
                        )?;
                        Ok(None$(.or(Some::<$Status>(_status)))?)
                    }
                    Solver::$Name => {
                        let plan = described!(
                            self, route, buffers, $Name($($option),*)($($slot $($element)?),*)
                        ).plan(queue)?;
                        let mut slots = Slots::new(buffers);
                        $(let mut status = $Status::new(queue, self.count())?;)?
                        plan.run(
                            queue,
                            $(argument!(self, $scalar),)?
                            $(view!(placements[$slot], slots.take($slot), $intent $(, $element)?),)*
                            $(&mut status as &mut $Status)?
                        )?;
                        Ok(None$(.or(Some::<$Status>(status)))?)
                    }
                )*}
            }

            /// Lists the implementations on `path`, or on all paths. The buffers are not accessed.
            pub fn list(
                &self,
                queue: &Queue,
                path: Option<Path>,
                buffers: &[Buffer<Any>; 4],
            ) -> Result<Vec<Implementation>> {
                let route = path.map_or(Route::BEST, Route::on);
                match self.solver {$(
                    Solver::$Name => described!(
                        self, route, buffers, $Name($($option),*)($($slot $($element)?),*)
                    ).implementations(queue),
                )*}
            }

            /// Compiles the specialised kernels that `route` takes. The buffers are not accessed.
            pub fn compile(
                &self,
                queue: &Queue,
                route: Route,
                buffers: &[Buffer<Any>; 4],
            ) -> Result<Implementation> {
                Ok(match self.solver {$(
                    Solver::$Name => described!(
                        self, route, buffers, $Name($($option),*)($($slot $($element)?),*)
                    ).plan(queue)?.implementation().clone(),
                )*})
            }
        }
    };
}

pub(super) use {argument, described, element, solvers, view};
