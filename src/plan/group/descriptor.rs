//! The description of one group routine, which becomes a `Descriptor` of `kernels/user/routines.h`.

use super::mangle::PRIVATE_PREFIX;
use crate::plan::team::{EIGEN_COLS, MicroTile, SVD_COLS, SharedTile};
use crate::problem::blas::Structure;
use crate::{DType, Side, Uplo};

/// Each kind has one `DEFINE_` macro in `kernels/user/define.h`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Local,
    Fill,
    Copy,
    Scal,
    Axpy,
    Hadamard,
    Dot,
    Reduce,
    Product,
    Ger,
    RankK,
    Rank2k,
    Trmm,
    Trsm,
    Potrf,
    Potrs,
    Getrf,
    Getrs,
    Det,
    Slogdet,
    Invert,
    Qr,
    Eigh,
    Svd,
    Lstsq,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Descriptor {
    pub(crate) kind: Kind,
    /// The shapes of A, B and C. An operand that the routine does not have repeats another's shape.
    pub(crate) shapes: [[usize; 2]; 3],
    pub(crate) side: Side,
    pub(crate) uplo: Uplo,
    pub(crate) structure: Structure,
    /// `kernels/user/routines.h` says what this means for each routine that uses it.
    pub(crate) option: usize,
    pub(crate) is_shared: bool,
    pub(crate) may_stage: bool,
}

impl Kind {
    fn macro_name(self) -> String {
        match self {
            Self::RankK => "RANK_K".into(),
            Self::Rank2k => "RANK_2K".into(),
            _ => format!("{self:?}").to_ascii_uppercase(),
        }
    }

    /// Whether several teams can split the result between them without synchronising.
    pub(crate) fn can_be_shared(self) -> bool {
        !matches!(self, Self::Local | Self::Dot | Self::Potrf | Self::Getrf)
            && self.scratch([1, 1]).is_none()
    }

    /// The shape of the scratch in which `kernels/user/decompositions.h` works on an A of this shape.
    fn scratch(self, [rows, cols]: [usize; 2]) -> Option<[usize; 2]> {
        Some(match self {
            Self::Det | Self::Slogdet | Self::Invert | Self::Qr => [rows, cols + 1],
            Self::Eigh => [rows.max(2), EIGEN_COLS + cols],
            Self::Svd | Self::Lstsq => [rows.max(cols).max(2), SVD_COLS + 2 * rows.min(cols)],
            _ => return None,
        })
    }

    /// How many of the operands A and B are read often enough to be worth staging in local memory.
    fn staged_operands(self) -> usize {
        match self {
            Self::Product | Self::Rank2k | Self::Trmm => 2,
            Self::RankK => 1,
            _ => 0,
        }
    }
}

impl Descriptor {
    pub(crate) fn new(kind: Kind, shapes: [[usize; 2]; 3]) -> Self {
        let (side, uplo, structure) = (Side::Left, Uplo::Lower, Structure::General);
        Self { kind, shapes, side, uplo, structure, option: 0, is_shared: false, may_stage: true }
    }

    /// The shared tiles in which A and B are staged, from offset `at` on. An operand that is not staged gets an empty
    /// tile. The scratch of a decomposition takes the place of B.
    pub(super) fn staging(
        &self,
        mut at: usize,
        dtype: DType,
        team_size: usize,
        stages: bool,
    ) -> [SharedTile; 2] {
        if let Some(scratch) = self.kind.scratch(self.shapes[0]) {
            return [
                SharedTile::default(),
                SharedTile::new(scratch, dtype, team_size).from(at, dtype),
            ];
        }
        let stages = stages && self.may_stage && !self.is_shared && team_size > 1;
        std::array::from_fn(|operand| {
            if !stages || operand >= self.kind.staged_operands() {
                return SharedTile::default();
            }
            let tile = SharedTile::new(self.shapes[operand], dtype, team_size).from(at, dtype);
            at = tile.end();
            tile
        })
    }

    /// The source line that defines this routine as the function `name`.
    pub(super) fn definition(
        &self,
        name: &str,
        [a, b]: [SharedTile; 2],
        micro_tile: MicroTile,
    ) -> String {
        let operand = |([rows, cols], SharedTile { at, pitch, .. }): ([usize; 2], _)| {
            format!("{PRIVATE_PREFIX}operand_tile({rows}, {cols}, {at}, {pitch}), ")
        };
        let [of_a, of_b, of_c] = self.shapes;
        let shapes = [of_a, self.kind.scratch(of_a).unwrap_or(of_b), of_c];
        let operands = shapes.into_iter().zip([a, b, SharedTile::default()]).map(operand);
        let constants = [
            (self.side == Side::Right).into(),
            (self.uplo == Uplo::Lower).into(),
            self.structure as usize,
            self.option,
            self.is_shared.into(),
            micro_tile.shape[0],
            micro_tile.shape[1],
        ];
        format!(
            "{PRIVATE_PREFIX}DEFINE_{}({name}, {PRIVATE_PREFIX}descriptor_of({}{}))\n",
            self.kind.macro_name(),
            operands.collect::<String>(),
            constants.map(|constant| constant.to_string()).join(", ")
        )
    }
}
