"""What `manymat.torch` and `manymat.jax` share: operations, and their derivatives.

An operation is a batched function of arrays. Its formula says what it computes for one
item, in the language of fused programs. A derivative is another operation, whose formula
applies `fused.jvp` or `fused.vjp` to the first one. It therefore runs as one kernel, and
can be differentiated again. Each framework registers a single operator or primitive,
which takes the operation as a parameter.
"""
