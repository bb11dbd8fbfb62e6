use std::collections::BTreeMap;
use std::fmt;

use fastrand::Rng;
use manymat::DType;
use manymat::ops::{Block, Causal, Comparison, Pairing, Reduction};

use super::{Backing, Family, Fill, Operand, Operator, Step};

/// The role of an input in its operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum Role {
    /// The first operand, whatever the operator calls it. Attention has Q, K and V instead.
    X,
    /// The second operand of an elementwise operator.
    Other,
    /// A norm's γ, a product's second factor, or sparse weights as `[blocks, rows, cols]`.
    Weight,
    Q,
    K,
    V,
    Mask,
    Bias,
    Residual,
    Addend,
    Mean,
    Variance,
    XScales,
    WeightScales,
    QScales,
    KScales,
    VScales,
    KeyCounts,
    QueryOffsets,
    KeyOffsets,
    Seeds,
    Indices,
    Starts,
    Positions,
    Cos,
    Sin,
    /// The gradient of the result.
    Gradient,
    /// The result of the forward pass before any post-ops, and attention's log-sum-exp.
    Saved,
    SavedLog,
    /// The tensor of the post-op with this index.
    Post(usize),
}

macro_rules! options {
    ($($(#[$doc:meta])* $name:ident: $Type:ty = $default:expr,)*) => {
        /// The arguments that are not tensors. An operator ignores the options that it lacks.
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub struct Options {
            $($(#[$doc])* pub $name: $Type,)*
        }

        impl Default for Options {
            fn default() -> Self {
                Self { $($name: $default,)* }
            }
        }

        /// Shows only the options that differ from their defaults.
        impl fmt::Display for Options {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                $(if self.$name != Self::default().$name {
                    write!(f, ", {} {:?}", stringify!($name), self.$name)?;
                })*
                Ok(())
            }
        }
    };
}

options! {
    /// The axis that the operator works along.
    axis: isize = -1,
    /// The α or scale, or iota's step. `None` leaves the operator's default.
    scale: Option<f64> = None,
    /// A product's β.
    beta: f64 = 1.0,
    /// A norm's ε.
    epsilon: f64 = 1e-5,
    /// The first position, or iota's first value.
    start: usize = 0,
    /// The zero points of a product's two factors.
    zero_points: [i32; 2] = [0; 2],
    /// The comparison of compare.
    comparison: Comparison = Comparison::Less,
    /// The reduction of reduce.
    reduction: Reduction = Reduction::Sum,
    /// The probability with which dropout zeroes an element.
    probability: f64 = 0.5,
    /// The seed and stream of dropout's generator.
    seed_and_stream: [u64; 2] = [0; 2],
    /// The number of groups of group_norm.
    groups: usize = 1,
    /// The number of batch axes of gather and scatter_add.
    batch_axes: usize = 0,
    /// Whether scatter_add is given `SortedIndices`.
    is_presorted: bool = false,
    /// Attention's causal mask.
    causal: Option<Causal> = None,
    /// Attention's window.
    window: Option<[usize; 2]> = None,
    /// Attention's soft cap.
    soft_cap: Option<f64> = None,
    /// Whether attention's mask has large blocks that it hides entirely, and others in which it has no effect.
    has_mask_blocks: bool = false,
    /// The numbers of query heads and key heads of attention_block.
    heads: [usize; 2] = [1; 2],
    /// Which elements rope rotates together.
    pairing: Pairing = Pairing::Halves,
    /// Whether rope rotates the other way.
    is_inverse: bool = false,
    /// The base of rope's frequencies.
    theta: f64 = 10_000.0,
}

/// Which blocks of sparse weights are not zero, in compressed sparse row form.
#[derive(Clone, Debug, PartialEq)]
pub struct Sparsity {
    /// Output channels and input channels.
    pub shape: [usize; 2],
    /// The shape of a block.
    pub block: Block,
    pub(super) starts: Vec<usize>,
    pub(super) columns: Vec<usize>,
}

impl Sparsity {
    /// Keeps each block with probability `density`.
    pub fn random(shape: [usize; 2], block: Block, density: f64) -> Self {
        let ([rows, cols], mut rng) = (block.shape(), Rng::with_seed(shape[0] as u64));
        let (mut starts, mut columns) = (vec![0], Vec::new());
        for _ in 0..shape[0] / rows {
            columns.extend((0..shape[1] / cols).filter(|_| rng.f64() < density));
            starts.push(columns.len());
        }
        Self { shape, block, starts, columns }
    }

    /// The operand that holds the blocks' values.
    pub fn weight(&self, dtype: DType) -> Operand {
        let [rows, cols] = self.block.shape();
        Operand::new(dtype, &[self.columns.len(), rows, cols])
    }
}

/// One call of an operator, without its data.
#[derive(Clone, Debug, PartialEq)]
pub struct Case {
    /// The operator.
    pub operator: Operator,
    /// Its options.
    pub options: Options,
    /// Its inputs. An optional one is passed if it is here.
    pub inputs: BTreeMap<Role, Operand>,
    /// Where the weight's blocks are, if it is sparse.
    pub sparsity: Option<Sparsity>,
    /// The products that feed attention_block or layernormalized_spmm. Their outputs describe the
    /// intermediates in the workspace.
    pub projections: Vec<Case>,
    /// Its post-ops.
    pub post: Vec<Step>,
    /// Its outputs.
    pub outputs: Vec<Operand>,
    /// The seed of its data.
    pub seed: u64,
}

impl Case {
    /// A case with default options and no tensors.
    pub fn new(operator: Operator) -> Self {
        Self {
            operator,
            options: Options::default(),
            inputs: BTreeMap::new(),
            sparsity: None,
            projections: Vec::new(),
            post: Vec::new(),
            outputs: Vec::new(),
            seed: 0,
        }
    }

    /// Adds an input.
    pub fn input(&mut self, role: Role, operand: Operand) {
        self.inputs.insert(role, operand);
    }

    /// Adds an output whose old values must not matter.
    pub fn output(&mut self, operand: Operand) {
        self.outputs.push(operand.filled(Fill::Poison));
    }

    /// Makes the first output serve as the input `role`.
    pub(super) fn in_place(&mut self, role: Role) {
        self.outputs[0].fill = self.inputs.get(&role).map_or(Fill::Any, |input| input.fill);
        self.input(role, Operand { backing: Backing::Output, ..self.outputs[0].clone() });
    }

    pub(super) fn has(&self, role: Role) -> bool {
        self.inputs.contains_key(&role)
    }

    /// The forward pass of the gradients of a product or of attention, without post-ops.
    pub(super) fn forward(&self) -> Self {
        let is_attention = self.operator == Operator::MhaDenseBackward;
        let operator = if is_attention { Operator::MhaDense } else { Operator::Linear };
        let shape = self.inputs[&Role::Gradient].shape();
        let shapes = [shape].into_iter().chain(is_attention.then(|| &shape[..shape.len() - 1]));
        let outputs = shapes.map(|shape| Operand::new(DType::F64, shape)).collect();
        let mut forward = Self { operator, post: Vec::new(), outputs, ..self.clone() };
        forward.inputs.retain(|role, _| *role < Role::Gradient);
        forward
    }

    /// The type of the first operand.
    pub fn dtype(&self) -> DType {
        let first = [Role::X, Role::Q, Role::K].iter().find_map(|role| self.inputs.get(role));
        first.unwrap_or_else(|| &self.projections.first().unwrap_or(self).outputs[0]).dtype
    }

    /// The type that it computes in.
    pub(super) fn arithmetic(&self) -> DType {
        if self.dtype() == DType::F64 { DType::F64 } else { DType::F32 }
    }

    /// The option `axis` as a non-negative index into `rank` axes.
    pub(super) fn axis(&self, rank: usize) -> usize {
        self.options.axis.rem_euclid(rank as isize) as usize
    }

    /// The length of the axis that scatter_add's indices point into.
    pub(super) fn scattered_len(&self) -> usize {
        self.outputs[0].shape()[self.axis(self.inputs[&Role::X].shape().len())]
    }

    /// Whether its outputs are 8-bit rows and their scales.
    pub(super) fn quantizes_rows(&self) -> bool {
        self.operator == Operator::DynamicQuant
            || self.operator.is_in(Family::Products)
                && !self.has(Role::Gradient)
                && self.outputs.len() == 2
    }

    /// Whether it has an output from before the post-ops, and one from after.
    pub(super) fn keeps_plain_result(&self) -> bool {
        use Operator::*;
        matches!(self.operator, LayerNorm | RmsNorm | GroupNorm | LayernormalizedSpmm)
            && self.outputs.len() == 2
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.operator, self.options)?;
        if let Some(Sparsity { shape, block, .. }) = &self.sparsity {
            write!(f, ", weights {shape:?} in {block:?}")?;
        }
        self.post.iter().try_for_each(|step| write!(f, ", then {step:?}"))?;
        for projection in &self.projections {
            write!(f, "\n    from {}", projection.to_string().replace('\n', "\n    "))?;
        }
        self.inputs.iter().try_for_each(|(role, input)| write!(f, "\n    {role:?}: {input}"))?;
        self.outputs.iter().try_for_each(|output| write!(f, "\n    output: {output}"))
    }
}
