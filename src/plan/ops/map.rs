//! Elementwise operators: `ops/map.cl` and `ops/transpose.cl`.

use std::fmt;

use itertools::iproduct;

use super::builder::{Builder, define, distinct};
use super::chain::Step;
use super::frame::{Edges, Frame, RUNS, Taken, idle_axis, real_between, real_for};
use super::launch::Word;
use crate::plan::Path;
use crate::plan::source::Entry;
use crate::problem::ops::{Binary, Combine, Dropout, Iota, Place, Select, Stage};
use crate::view::Axis;
use crate::{Layout, Result};

static MAP: Entry = Entry::new("map", "ops/map.cl");
static TRANSPOSE: Entry = Entry::new("transpose", "ops/transpose.cl");

/// The bytes of its widest operand that a work-item keeps in flight.
const BYTES_IN_FLIGHT: usize = 32;
/// The side of the squares that a transposing work-item holds.
const LONGEST_SQUARE: usize = 8;

// The codes of `ops/map.cl`.
const CAST: usize = 0;
const SELECT: usize = 1;
const IOTA: usize = 2;
const DROPOUT: usize = 3;
const ADD: usize = 4;
const EQUAL: usize = 8;

/// How a kernel that takes its whole frame as one row spreads it.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Spread {
    group_size: usize,
    turns: usize,
    run_len: usize,
}

#[derive(Clone, Copy, PartialEq)]
struct Squares {
    group_size: usize,
    /// Squares along and across the output's lines.
    tile: [usize; 2],
    side: usize,
}

impl Builder<'_> {
    /// Runs `entry` over the first `axes` axes of `frame`.
    pub(super) fn spread_over(
        &mut self,
        entry: &Entry,
        frame: &mut Frame,
        (axes, edges): (usize, Edges),
        constant: (&'static str, usize),
    ) -> Result<()> {
        frame.fit_runs(edges);
        let (run_len, widest) = (frame.run_len, frame.element_bytes(0).max(frame.element_bytes(1)));
        let usual = (BYTES_IN_FLIGHT / (run_len * widest)).min(8);
        let options = iproduct!([256, 128, 512], [usual, (2 * usual).min(8), usual / 2]);
        let options = options.map(|(group, turns)| Spread {
            group_size: self.group_size(group),
            turns,
            run_len,
        });
        let options = distinct(options).into_iter().map(|spread| (Path::Elementwise, spread));
        let Spread { group_size, turns, .. } = self.choose(options)?;
        let mut source = self.source(entry, frame, group_size, true);
        define(&mut source, [constant, ("ITERATIONS", turns)]);
        let runs = frame.runs(axes);
        self.launch(source, frame, runs.div_ceil(group_size * turns), runs * run_len);
        Ok(())
    }

    /// `frame` has the operands of `ops/map.cl`.
    fn map(&mut self, operation: usize, mut frame: Frame, chain: &[Step]) -> Result<()> {
        frame.then(chain, RUNS, &frame.all_axes());
        frame.axes = frame.in_memory_order(frame.all_axes(), 0);
        let axes = frame.axes.len();
        self.spread_over(&MAP, &mut frame, (axes, Edges::of_row(axes)), ("OPERATION", operation))
    }

    /// `out` = `chain` of `x`, which broadcasts to it.
    pub(super) fn copy(&mut self, x: Place, out: Place, chain: &[Step]) -> Result<()> {
        if out.layout.is_empty() {
            return Ok(());
        }
        let mut frame = operands(out, x.into(), []);
        frame.number = real_between(x.dtype, out.dtype);
        let mut turned = frame.clone();
        turned.count([], Taken::Singly);
        turned.count([], Taken::Singly);
        turned.then(chain, RUNS, &turned.all_axes());
        turned.axes = turned.in_memory_order(turned.all_axes(), 0);
        let side = turned.longest_runs(LONGEST_SQUARE);
        match turned.axes.iter().position(|axis| axis.strides[1] == 1 && axis.len >= side) {
            Some(across @ 1..) if turned.axes[0].strides[0] == 1 && turned.axes[0].len >= side => {
                self.transpose(turned, across, side)
            }
            _ => self.map(CAST, with_others(frame, [None; 2]), chain),
        }
    }

    fn transpose(&mut self, mut frame: Frame, across: usize, side: usize) -> Result<()> {
        let across = frame.axes.remove(across);
        let squares = [frame.axes[0].len, across.len].map(|len| len.div_ceil(side));
        let options =
            [(256, 8), (256, 16), (128, 8), (512, 16), (256, 4), (64, 8)].map(|(group, along)| {
                let group_size = self.group_size(group);
                let along = squares[0].next_power_of_two().min(along).min(group_size);
                Squares {
                    group_size,
                    tile: [along, squares[1].next_power_of_two().min(group_size / along)],
                    side,
                }
            });
        let options = distinct(options).into_iter().map(|squares| (Path::Elementwise, squares));
        let Squares { group_size, tile, .. } = self.choose(options)?;
        let tiles = [0, 1].map(|axis| {
            let mut counted = idle_axis(squares[axis].div_ceil(tile[axis]));
            counted.strides[2 + axis] = 1;
            counted
        });
        frame.axes.splice(1..1, [across, tiles[0], tiles[1]]);
        frame.take(1, Taken::Runs(1));
        frame.set_runs(side);
        let mut source = self.source(&TRANSPOSE, &frame, group_size, true);
        define(&mut source, [("TILE_ALONG", tile[0]), ("TILE_ACROSS", tile[1])]);
        let tiles = Axis::count(&frame.axes[2..]);
        self.launch(source, &frame, tiles.div_ceil(group_size / (tile[0] * tile[1])), tiles);
        Ok(())
    }

    pub(super) fn binary(&mut self, stage: &Stage, op: Binary) -> Result<()> {
        let operation = match op.combine {
            Combine::Add => ADD,
            Combine::Sub => ADD + 1,
            Combine::Mul => ADD + 2,
            Combine::Div => ADD + 3,
            Combine::Compare(comparison) => EQUAL + comparison as usize,
        };
        let alpha = if stage[op.input].dtype.is_integer() {
            Word::Integer(op.alpha)
        } else {
            Word::Real(op.alpha)
        };
        let frame = operands(stage.outputs[0], stage[op.input].into(), [alpha]);
        self.map(operation, with_others(frame, [stage[op.other].into(), None]), &stage.chain())
    }

    pub(super) fn select(&mut self, stage: &Stage, op: Select) -> Result<()> {
        let frame = operands(stage.outputs[0], stage[op.input].into(), []);
        self.map(
            SELECT,
            with_others(frame, [op.condition, op.other].map(|id| Some(stage[id]))),
            &stage.chain(),
        )
    }

    pub(super) fn iota(&mut self, stage: &Stage, op: Iota) -> Result<()> {
        let word = if op.dtype.is_integer() { Word::Integer } else { Word::Real };
        let mut frame = operands(stage.outputs[0], None, [op.start, op.step].map(word));
        frame.number = real_for(op.dtype);
        self.map(IOTA, with_index(frame, &[op.len])?, &stage.chain())
    }

    pub(super) fn dropout(&mut self, stage: &Stage, op: Dropout) -> Result<()> {
        let [threshold, seed, stream] = [op.threshold, op.seed, op.stream].map(Word::Integer);
        let frame = operands(
            stage.outputs[0],
            stage[op.x].into(),
            [Word::Real(op.scale), threshold, seed, stream],
        );
        let frame = match op.mask {
            Some(mask) => with_others(frame, [stage[mask].into(), None]),
            None => with_index(frame, &stage[op.x].shape())?,
        };
        self.map(DROPOUT, frame, &stage.chain())
    }
}

/// A frame with the output and the input, and up to four scalars.
fn operands<const N: usize>(out: Place, input: Option<Place>, scalars: [Word; N]) -> Frame {
    let scalars = scalars.into_iter().chain([Word::Fixed(0); 4]).take(4);
    let mut frame = Frame::over(&out.shape(), real_for(input.unwrap_or(out).dtype), scalars);
    frame.write(out, RUNS);
    frame.read(input, RUNS);
    frame
}

fn with_others(mut frame: Frame, others: [Option<Place>; 2]) -> Frame {
    others.into_iter().for_each(|other| _ = frame.read(other, RUNS));
    frame
}

/// With each element's row-major index as the other operand.
fn with_index(mut frame: Frame, shape: &[usize]) -> Result<Frame> {
    frame.count(Layout::row_major(shape)?.strides().into_iter().enumerate(), Taken::Singly);
    frame.read(None, RUNS);
    Ok(frame)
}

impl fmt::Display for Spread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { group_size, turns, run_len } = self;
        write!(f, "{turns} runs of {run_len} to a work-item, in groups of {group_size}")
    }
}

impl fmt::Display for Squares {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { group_size, tile: [along, across], side } = self;
        write!(
            f,
            "a square of {side} to a work-item, {along}×{across} to a tile, in groups of {group_size}"
        )
    }
}
