//! The functions that compute each element of a result independently.

macro_rules! functions {
    ($($(#[$doc:meta])* $Function:ident = $name:literal,)*) => {
        /// A function of x, y and z, of which most use only the first one or two. Truth values are one and zero.
        ///
        /// The variants are in the order of the list in `fused/functions.h`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub(crate) enum Function {
            $($(#[$doc])* $Function,)*
        }

        impl Function {
            /// What the kernels call it.
            pub(crate) fn name(self) -> &'static str {
                match self { $(Self::$Function => $name),* }
            }
        }
    };
}

functions! {
    Copy = "copy",
    /// A copy of a status, which everything that is computed from it then reports.
    Flag = "flag",
    /// y where x is not zero, and z elsewhere.
    Select = "select",
    Add = "add",
    Subtract = "subtract",
    Multiply = "multiply",
    Divide = "divide",
    Negate = "negate",
    Modulus = "modulus",
    RealPart = "re",
    ImaginaryPart = "im",
    /// The complex number whose parts are the real parts of x and y.
    FromParts = "complex",
    Root = "sqrt",
    Exp = "exp",
    Log = "log",
    Equal = "equal",
    IsFinite = "is_finite",
    /// This and those down to `Atanh` use only the real parts of their arguments.
    Greater = "greater",
    GreaterEqual = "greater_equal",
    /// These two propagate NaN.
    Minimum = "minimum",
    Maximum = "maximum",
    Floor = "floor",
    Power = "power",
    ExpM1 = "expm1",
    Log1P = "log1p",
    Sin = "sin",
    Cos = "cos",
    Tan = "tan",
    Asin = "asin",
    Acos = "acos",
    Atan = "atan",
    Atan2 = "atan2",
    Sinh = "sinh",
    Cosh = "cosh",
    Tanh = "tanh",
    Asinh = "asinh",
    Acosh = "acosh",
    Atanh = "atanh",
    /// This and the rest depend on the position of the element.
    Identity = "identity",
    /// The elements of x, with each of the matrices of x and of the result in column-major order.
    Reshape = "reshape",
    /// The Hermitian matrix with the lower triangle of x.
    Mirror = "mirror",
    /// x with zeros above its diagonal.
    Lower = "lower",
    /// These two give the status of the factor x.
    NotPositive = "not_positive",
    NotInvertible = "not_invertible",
}

impl Function {
    /// Whether each element of its result depends only on the same element of each argument.
    pub(crate) fn is_elementwise(self) -> bool {
        (self as usize) < Self::Identity as usize
    }

    /// Whether its result is a status that the values computed from it report.
    pub(crate) fn is_status(self) -> bool {
        matches!(self, Self::Flag | Self::NotPositive | Self::NotInvertible)
    }

    /// Whether it has a long implementation in a GPU's mathematical library.
    pub(crate) fn is_transcendental(self) -> bool {
        matches!(self, Self::Exp | Self::Log)
            || (Self::Power as usize..=Self::Atanh as usize).contains(&(self as usize))
    }
}
