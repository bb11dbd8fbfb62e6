//! The state of one block while it goes through a program.

use manymat_cpu::elementwise::{fill, keep_triangle, mirror, set_identity};
use manymat_cpu::{
    Block, Function as Elementwise, Matrix, Result, Triangle, check_interrupt, multiply_lower,
};

use super::layout::{Place, by_columns};
use super::tensor::Tensor;
use super::{Program, mesh, solvers};
use crate::c64;
use crate::cpu::blocks::Run;
use crate::problem::fused::{Arrays, Function, Node, Operation, Reduction, Shape, Term, from_bits};

pub(super) struct Frame<'a> {
    program: &'a Program,
    run: &'a Run,
    operands: &'a [Arrays<'a>],
    buffers: Vec<Matrix<'a>>,
    /// The position that each loop has reached, at the index of its `Begin`.
    positions: Vec<usize>,
}

impl<'a> Frame<'a> {
    /// Allocates all buffers, and fills those of the nodes that are given.
    pub(super) fn new(
        program: &'a Program,
        block: &'a Block,
        run: &'a Run,
        scalars: &[c64],
        operands: &'a [Arrays<'a>],
    ) -> Result<Self> {
        let (graph, buffers) = (&program.graph, program.layout.buffers.iter());
        let buffers = buffers.map(|it| {
            if it.is_shared { block.shared_matrix([it.len, 1]) } else { block.matrix([it.len, 1]) }
        });
        let (buffers, positions) = (buffers.collect::<Result<_>>()?, vec![0; graph.nodes.len()]);
        let frame = Self { program, run, operands, buffers, positions };
        for (index, node) in graph.nodes.iter().enumerate() {
            match node.operation {
                Operation::Operand(slot) => frame.node(index).load(run, &operands[slot])?,
                Operation::Scalar(slot) => fill(frame.node(index).matrix(), scalars[slot]),
                Operation::Constant(bits) => fill(frame.node(index).matrix(), from_bits(bits)),
                Operation::Table(table) => {
                    mesh::load_table(frame.node(index), run, &graph.tables[table])?
                }
                _ => {}
            }
        }
        Ok(frame)
    }

    #[inline(always)]
    fn tensor(&self, place: &Place, shape: Shape) -> Tensor<'a> {
        let moved =
            place.strided.per_step.iter().map(|&(of, stride)| self.positions[of] as isize * stride);
        let column = self.buffers[place.buffer].conj_if(place.is_conjugated);
        Tensor {
            column,
            offset: place.strided.offset + moved.sum::<isize>(),
            shape,
            strides: place.strided.strides,
        }
    }

    pub(super) fn node(&self, index: usize) -> Tensor<'a> {
        self.tensor(&self.program.layout.nodes[index], self.program.graph.nodes[index].shape)
    }

    /// Term number `nth` of node `index`, which is `term`.
    #[inline(always)]
    fn term(&self, index: usize, nth: usize, term: Term) -> Tensor<'a> {
        self.tensor(&self.program.layout.terms[index][nth], self.program.graph.shape(term))
    }

    /// The pivots that follow the factors of an LU.
    fn pivots(&self, lu: Term) -> Matrix<'a> {
        let Tensor { column, shape, .. } = self.node(lu.node);
        column.part(column.rows() - shape.rows().., ..).re()
    }

    pub(super) fn run(&mut self) -> Result {
        let (nodes, mut next) = (&self.program.graph.nodes, 0);
        while let Some(node) = nodes.get(next) {
            check_interrupt()?;
            match node.operation {
                Operation::Begin { steps, is_reversed, .. } => {
                    self.positions[next] = if is_reversed { steps - 1 } else { 0 }
                }
                Operation::End(begin) if self.advance(begin) => next = begin,
                operation if operation.is_computed() => self.compute(next, node)?,
                _ => {}
            }
            next += 1;
        }
        Ok(())
    }

    /// Moves a loop to its next position, and tells whether any item has a step to take there.
    fn advance(&mut self, begin: usize) -> bool {
        let Operation::Begin { steps, is_reversed, condition } =
            self.program.graph.nodes[begin].operation
        else {
            return false;
        };
        self.positions[begin] =
            self.positions[begin].wrapping_add_signed(if is_reversed { -1 } else { 1 });
        self.positions[begin] < steps
            && condition.is_none_or(|it| self.term(begin, 0, it).matrix().is_any_nonzero())
    }

    fn compute(&self, index: usize, &Node { operation, is_real, .. }: &Node) -> Result {
        let term = |nth, term| self.term(index, nth, term);
        match operation {
            Operation::Assign { to, from } => return term(0, to).copy_from(term(1, from)),
            Operation::Decompose { solver, a, pivots, parts } => {
                let parts = parts.map(|part| part.map(|part| self.node(part.node)));
                return solvers::decompose(
                    solver,
                    term(0, a).matrix(),
                    || self.pivots(pivots),
                    parts,
                );
            }
            _ => {}
        }
        let result = self.node(index);
        let _scope = result.column.block().scope();
        match operation {
            Operation::Gather { array, indices } => {
                let rank = self.program.graph.operands[array].rank;
                mesh::gather(
                    result,
                    self.run,
                    &self.operands[array],
                    rank,
                    &self.operands[indices],
                )?
            }
            Operation::Counter(of) => fill(result.matrix(), self.positions[of] as f64),
            Operation::Variable(initial) => result.copy_from(term(0, initial))?,
            Operation::Map(function, [x, y, z]) if is_real => {
                apply(function, result.re(), [term(0, x).re(), term(1, y).re(), term(2, z).re()])?;
                result.clear_imaginary_parts();
            }
            Operation::Map(function, [x, y, z]) => {
                apply(function, result, [term(0, x), term(1, y), term(2, z)])?
            }
            Operation::Place { view, part, into } => {
                result.copy_from(term(1, into))?;
                result.viewed(view, term(0, part).shape).copy_from(term(0, part))?;
            }
            Operation::Reduce(Reduction::Sum, x) => result.reduce(Elementwise::Add, term(0, x))?,
            Operation::Reduce(how, x) => {
                result.re().reduce(elementwise(how.function()), term(0, x).re())?;
                result.clear_imaginary_parts();
            }
            Operation::Product { factors: factors @ [x, y], labels, alpha, beta, addend } => {
                if beta != 0 {
                    result.copy_from(term(2, addend))?;
                }
                let lens = self.program.graph.index_lengths(factors, labels);
                result.multiply(
                    [alpha, beta].map(f64::from),
                    [term(0, x), term(1, y)],
                    lens,
                    labels,
                )?;
            }
            Operation::Gram(x) => {
                let x = term(0, x).matrix();
                multiply_lower(result.matrix(), c64::ONE, x, x.adjoint(), c64::ZERO)?;
            }
            Operation::Cholesky(a) => {
                result.copy_from(term(0, a))?;
                manymat_cpu::lapack::cholesky(result.matrix())?;
            }
            Operation::Lu(a) => {
                result.copy_from(term(0, a))?;
                manymat_cpu::lapack::lu(result.matrix(), self.pivots(Term::of(index)))?;
            }
            Operation::Solve { factors, a, pivots, b } => {
                result.copy_from(term(2, b))?;
                solvers::solve(
                    factors,
                    term(0, a).matrix(),
                    pivots.is_transposed,
                    || self.pivots(pivots),
                    result.matrix(),
                )?;
            }
            _ => {}
        }
        Ok(())
    }
}

fn apply(function: Function, result: Tensor<'_>, arguments @ [x, ..]: [Tensor<'_>; 3]) -> Result {
    match function {
        Function::Identity => result.matrices().for_each(set_identity),
        Function::Reshape => {
            Tensor { shape: x.shape, strides: by_columns(x.shape), ..result }.copy_from(x)?
        }
        Function::Mirror => {
            result.copy_from(x)?;
            result.matrices().for_each(|matrix| mirror(matrix, Triangle::Lower, true));
        }
        Function::Lower => {
            result.copy_from(x)?;
            result.matrices().for_each(|matrix| keep_triangle(matrix, Triangle::Lower));
        }
        Function::NotPositive | Function::NotInvertible => {
            solvers::check(function, x.matrix(), result.matrix())
        }
        _ => result.set(elementwise(function), arguments)?,
    }
    Ok(())
}

fn elementwise(function: Function) -> Elementwise {
    use Elementwise::Other;
    match function {
        Function::Select => Elementwise::Select,
        Function::Add => Elementwise::Add,
        Function::Subtract => Elementwise::Subtract,
        Function::Multiply => Elementwise::Multiply,
        Function::Divide => Elementwise::Divide,
        Function::Negate => Elementwise::Negate,
        Function::Modulus => Elementwise::Modulus,
        Function::RealPart => Elementwise::RealPart,
        Function::ImaginaryPart => Elementwise::ImaginaryPart,
        Function::FromParts => Elementwise::FromParts,
        Function::Root => Elementwise::Root,
        Function::Exp => Elementwise::Exp,
        Function::Log => Elementwise::Log,
        Function::Equal => Elementwise::Equal,
        Function::IsFinite => Elementwise::IsFinite,
        Function::Greater => Elementwise::Greater,
        Function::GreaterEqual => Elementwise::GreaterEqual,
        Function::Minimum => Elementwise::Minimum,
        Function::Maximum => Elementwise::Maximum,
        Function::Floor => Other(|x, _| x.floor()),
        Function::Power => Other(f64::powf),
        Function::ExpM1 => Other(|x, _| libm::expm1(x)),
        Function::Log1P => Other(|x, _| libm::log1p(x)),
        Function::Sin => Other(|x, _| libm::sin(x)),
        Function::Cos => Other(|x, _| libm::cos(x)),
        Function::Tan => Other(|x, _| libm::tan(x)),
        Function::Asin => Other(|x, _| libm::asin(x)),
        Function::Acos => Other(|x, _| libm::acos(x)),
        Function::Atan => Other(|x, _| libm::atan(x)),
        Function::Atan2 => Other(libm::atan2),
        Function::Sinh => Other(|x, _| libm::sinh(x)),
        Function::Cosh => Other(|x, _| libm::cosh(x)),
        Function::Tanh => Other(|x, _| libm::tanh(x)),
        Function::Asinh => Other(|x, _| libm::asinh(x)),
        Function::Acosh => Other(|x, _| libm::acosh(x)),
        Function::Atanh => Other(|x, _| libm::atanh(x)),
        // The rest are copies, or are not elementwise.
        _ => Elementwise::Copy,
    }
}
