//! The `export!` macro. From one declaration it generates a C function for each element type, the checks of its
//! arguments, and its entry in the header.

/// The element types under their BLAS letters.
pub mod letters {
    pub type S = f32;
    pub type D = f64;
    pub type C = manymat::c32;
    pub type Z = manymat::c64;
}

/// `fn gemm<S, D>(..) {..}` exports `manymatSgemm` and `manymatDgemm`. In the declaration, `T` is the element
/// type, and `R` and `W` are its real and complex types. The body sees each parameter as its
/// [`Argument::Checked`](crate::argument::Argument).
macro_rules! export {
    ($(
        $(#[doc = $doc:literal])+
        fn $($name:ident $(<$($letter:ident),+>)?)|+
        ($($parameter:ident: $Type:ty),* $(,)?) $body:block
    )*) => {
        $($crate::export::export!(
            @all [$($name [$($($letter)+)?])+] ($($parameter: $Type),*) $body
        );)*

        #[cfg(test)]
        pub const FUNCTIONS: &[$crate::generate::Function] = &[$($crate::generate::Function {
            doc: &[$($doc),+],
            names: &[$((stringify!($name), &[$($(stringify!($letter)),+)?])),+],
            parameters: &[$((stringify!($parameter), stringify!($Type))),*],
        }),*];
    };
    (@all [$($name:ident $letters:tt)+] $parameters:tt $body:block) => {
        $($crate::export::export!(@typed $name $letters $parameters $body);)+
    };
    (@typed $name:ident [] $parameters:tt $body:block) => {
        const _: () = { $crate::export::export!(@one [$name] $parameters $body); };
    };
    (@typed $name:ident [$($letter:ident)+] $parameters:tt $body:block) => {$(
        const _: () = {
            type T = $crate::export::letters::$letter;
            #[allow(dead_code)]
            type R = <T as manymat::Numeric>::Real;
            #[allow(dead_code)]
            type W = <T as manymat::Field>::Complex;
            $crate::export::export!(@one [$letter $name] $parameters $body);
        };
    )+};
    (@one [$($part:ident)+] ($($parameter:ident: $Type:ty),*) $body:block) => {
        #[unsafe(export_name = concat!("manymat", $(stringify!($part)),+))]
        unsafe extern "C" fn exported($($parameter: $Type),*) -> std::ffi::c_int {
            use $crate::argument::Argument;
            let outcome = $crate::status::guarded(|| {
                let mut handle = None;
                // SAFETY: the header documents what each argument must point to.
                $(let $parameter = unsafe { $parameter.check(stringify!($parameter), &mut handle) }?;)*
                $body
            });
            let names = [$(stringify!($parameter)),*];
            // SAFETY: as for `check` above.
            $(unsafe { $parameter.report(&outcome, &names) };)*
            $crate::status::code_of(concat!("manymat", $(stringify!($part)),+), outcome)
        }
    };
}
pub(crate) use export;
