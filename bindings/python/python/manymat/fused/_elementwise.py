"""The elementwise functions, which have NumPy's names and broadcast as its functions do."""

from __future__ import annotations

from collections.abc import Callable

from ._value import Operand, Value, apply, asarray


def _unary(name: str, result: str) -> Callable[[Operand], Value]:
    def function(x: Operand, /) -> Value:
        return apply(name, x)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"Returns {result}, for each element."
    return function


def _binary(name: str, result: str) -> Callable[[Operand, Operand], Value]:
    def function(x: Operand, y: Operand, /) -> Value:
        return apply(name, x, y)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"Returns {result}, for each element."
    return function


negative = _unary("negative", "−x")
abs = absolute = _unary("abs", "the absolute value")
sign = _unary("sign", "x / |x|, or zero at zero")
real = _unary("real", "the real part")
imag = _unary("imag", "the imaginary part")
conj = conjugate = _unary("conj", "the complex conjugate")
floor = _unary("floor", "the largest whole number that is not above the real part")
sqrt = _unary("sqrt", "the principal square root")
exp = _unary("exp", "the exponential")
expm1 = _unary("expm1", "exp(x) − 1")
log = _unary("log", "the principal natural logarithm")
log1p = _unary("log1p", "log(1 + x)")
sin = _unary("sin", "the sine")
cos = _unary("cos", "the cosine")
tan = _unary("tan", "the tangent")
arcsin = asin = _unary("arcsin", "the inverse sine")
arccos = acos = _unary("arccos", "the inverse cosine")
arctan = atan = _unary("arctan", "the inverse tangent")
sinh = _unary("sinh", "the hyperbolic sine")
cosh = _unary("cosh", "the hyperbolic cosine")
tanh = _unary("tanh", "the hyperbolic tangent")
arcsinh = asinh = _unary("arcsinh", "the inverse hyperbolic sine")
arccosh = acosh = _unary("arccosh", "the inverse hyperbolic cosine")
arctanh = atanh = _unary("arctanh", "the inverse hyperbolic tangent")
isfinite = _unary("isfinite", "whether x is neither infinite nor NaN")
isnan = _unary("isnan", "whether x is NaN")
logical_not = _unary("logical_not", "whether x is zero")

add = _binary("add", "x + y")
subtract = _binary("subtract", "x − y")
multiply = _binary("multiply", "x times y")
divide = _binary("divide", "x / y")
power = pow = _binary("power", "x to the power of y")
minimum = _binary("minimum", "the smaller real part, or NaN if there is one")
maximum = _binary("maximum", "the larger real part, or NaN if there is one")
arctan2 = atan2 = _binary(
    "arctan2", "the inverse tangent of x / y, in the right quadrant"
)
equal = _binary("equal", "whether x equals y")
not_equal = _binary("not_equal", "whether x differs from y")
greater = _binary("greater", "whether the real part of x is greater")
greater_equal = _binary(
    "greater_equal", "whether the real part of x is greater or equal"
)
less = _binary("less", "whether the real part of x is less")
less_equal = _binary("less_equal", "whether the real part of x is less or equal")
logical_and = _binary("logical_and", "whether neither is zero")
logical_or = _binary("logical_or", "whether either is not zero")


def square(x: Operand, /) -> Value:
    """Returns the square of each element."""
    return asarray(x) ** 2


def ceil(x: Operand, /) -> Value:
    """Returns the least whole number that is not below the real part, for each element."""
    return -floor(negative(x))


def clip(
    x: Operand, /, min: Operand | None = None, max: Operand | None = None
) -> Value:
    """Returns the real part of each element, moved into the range from `min` to `max`."""
    raised = real(x) if min is None else maximum(x, min)
    return raised if max is None else minimum(raised, max)


def where(condition: Operand, taken: Operand, otherwise: Operand) -> Value:
    """Returns `taken` where `condition` is not zero, and `otherwise` elsewhere.

    Both branches are computed. A NaN or a failure in elements that are not chosen affects
    neither the result nor its derivatives.
    """
    return apply("where", condition, taken, otherwise)
