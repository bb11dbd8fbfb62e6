//! A routine for a user's kernel, as `user/routines.h` takes it.

use crate::plan::team::{Patch, Room};
use crate::problem::blas::Structure;
use crate::{DType, DeviceKind, Side, Uplo};

/// The macros of `user/define.h`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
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
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Recipe {
    pub(crate) form: Form,
    /// Of A, B and C. One that the routine lacks repeats another's.
    pub(crate) shapes: [[usize; 2]; 3],
    pub(crate) side: Side,
    pub(crate) uplo: Uplo,
    pub(crate) structure: Structure,
    /// What it means is said with each routine.
    pub(crate) option: usize,
    pub(crate) is_shared: bool,
    pub(crate) may_stage: bool,
}

impl Form {
    fn macro_name(self) -> String {
        match self {
            Self::RankK => "RANK_K".into(),
            Self::Rank2k => "RANK_2K".into(),
            _ => format!("{self:?}").to_ascii_uppercase(),
        }
    }

    /// Whether its results are independent enough for teams that never meet to share them out.
    pub(crate) fn can_be_shared(self) -> bool {
        !matches!(self, Self::Local | Self::Dot | Self::Potrf | Self::Getrf)
    }

    /// How many of A and B a product reads often enough to copy them to local memory first.
    fn staged_operands(self) -> usize {
        match self {
            Self::Product | Self::Rank2k | Self::Trmm => 2,
            Self::RankK => 1,
            _ => 0,
        }
    }
}

impl Recipe {
    pub(crate) fn new(form: Form, shapes: [[usize; 2]; 3]) -> Self {
        let (side, uplo, structure) = (Side::Left, Uplo::Lower, Structure::General);
        Self { form, shapes, side, uplo, structure, option: 0, is_shared: false, may_stage: true }
    }

    /// The rooms for copies of A and B, from `at` on. An empty one stands for none.
    pub(super) fn staging(&self, mut at: usize, dtype: DType, team_size: usize) -> [Room; 2] {
        let is_worth_it = self.may_stage && !self.is_shared && team_size > 1;
        std::array::from_fn(|operand| {
            if !is_worth_it || operand >= self.form.staged_operands() {
                return Room::default();
            }
            let room = Room::new(self.shapes[operand], dtype, team_size).from(at, dtype);
            at = room.end();
            room
        })
    }

    /// The line that defines it as `name`, without the prefix of the library's names.
    pub(super) fn definition(
        &self,
        name: &str,
        prefix: &str,
        [a, b]: [Room; 2],
        (workers, dtype, kind): (usize, DType, DeviceKind),
    ) -> String {
        let slots = self.shapes.iter().zip([a, b, Room::default()]).map(|([rows, cols], room)| {
            format!("{prefix}slot_of({rows}, {cols}, {}, {}), ", room.at, room.pitch)
        });
        let [down, across] = Patch::of(self.shapes[2], workers, dtype, kind).shape;
        let constants = [
            (self.side == Side::Right).into(),
            (self.uplo == Uplo::Lower).into(),
            self.structure as usize,
            self.option,
            self.is_shared.into(),
            down,
            across,
        ];
        format!(
            "{prefix}DEFINE_{}({name}, {prefix}recipe_of({}{}))\n",
            self.form.macro_name(),
            slots.collect::<String>(),
            constants.map(|constant| constant.to_string()).join(", ")
        )
    }
}
