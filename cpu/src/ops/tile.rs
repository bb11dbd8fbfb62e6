//! Reading and writing the same part of several grids.

use std::ops::Range;

use super::grid::Direction;
use super::{Grid, Region, Values};
use crate::{Block, Matrix, Result};

/// The same part of each of some consecutive lines. As a matrix, it has a column for each line.
#[derive(Clone)]
pub struct Tile<'a> {
    /// The block that computes on it, which has one item and a row in each lane.
    pub block: &'a Block,
    /// The elements of each line.
    pub along: Range<usize>,
    /// The lines.
    pub lines: Range<usize>,
}

impl<'a> Tile<'a> {
    /// Its rows and columns as a matrix.
    pub fn shape(&self) -> [usize; 2] {
        [self.along.len(), self.lines.len()]
    }

    /// Another part of the same lines.
    #[must_use]
    pub fn with_along(&self, along: Range<usize>) -> Self {
        Self { along, ..self.clone() }
    }

    /// The same part of other lines.
    #[must_use]
    pub fn with_lines(&self, lines: Range<usize>) -> Self {
        Self { lines, ..self.clone() }
    }

    /// The elements of `grid` in their own type. They stay where they are if two strides describe them.
    pub fn region(&self, grid: &Grid) -> Result<Region<'a>> {
        if let Some(region) = grid.region(&self.along, &self.lines) {
            return Ok(region);
        }
        let staged = Region::allocate(self.block, grid.element, self.shape())?;
        grid.copy(Direction::Read, [&self.along, &self.lines], staged);
        Ok(staged)
    }

    /// The elements of `grid` in the block's arithmetic, with any strides. The result must not be written.
    pub fn read(&self, grid: &Grid) -> Result<Matrix<'a>> {
        self.region(grid)?.to_matrix(self.block)
    }

    /// The same, as the start of a computation.
    pub fn values(&self, grid: &Grid) -> Result<Values<'a>> {
        self.read(grid).map(Values::of)
    }

    /// The elements of `grid` line by line, each extended to 64 bits. A float is taken as its bits.
    pub fn words(&self, grid: &Grid) -> Result<Vec<i64>> {
        self.region(grid)?.to_words(self.block)
    }

    /// The elements of the listed `lines` in place of the tile's own, with zeros for each line that is `None`.
    pub fn gather(&self, grid: &Grid, lines: &[Option<usize>]) -> Result<Region<'a>> {
        let staged = Region::allocate(self.block, grid.element, [self.along.len(), lines.len()])?;
        if lines.contains(&None) {
            // SAFETY: the new region has these columns, without gaps.
            unsafe { staged.data.write_bytes(0, staged.strides[1] as usize * lines.len()) };
        }
        grid.copy_listed(Direction::Read, &self.along, lines, staged);
        Ok(staged)
    }

    /// Overwrites the elements of `grid` with `matrix`, converted to their type.
    pub fn write(&self, grid: &Grid, matrix: Matrix<'_>) -> Result {
        self.write_with(grid, &|region| region.store(matrix))
    }

    /// Overwrites the elements of `grid` with the low bits of `words`, which are given line by line.
    pub fn write_words(&self, grid: &Grid, words: &[i64]) -> Result {
        self.write_with(grid, &|region| region.store_words(self.block, words))
    }

    /// Overwrites the elements of `grid` with the bits of `region`, which has their type.
    pub fn write_region(&self, grid: &Grid, region: Region<'_>) {
        grid.copy(Direction::Write, [&self.along, &self.lines], region);
    }

    /// Copies the bits of the elements of one grid to another of the same type.
    pub fn copy(&self, to: &Grid, from: &Grid) -> Result {
        match to.region(&self.along, &self.lines) {
            Some(target) => from.copy(Direction::Read, [&self.along, &self.lines], target),
            None => self.write_region(to, self.region(from)?),
        }
        Ok(())
    }

    /// Like [`write`](Self::write), to the listed `lines` in place of the tile's own. It skips those that are `None`.
    pub fn scatter(&self, grid: &Grid, lines: &[Option<usize>], matrix: Matrix<'_>) -> Result {
        self.scatter_with(grid, lines, &|region| region.store(matrix))
    }

    /// The same for [`write_words`](Self::write_words).
    pub fn scatter_words(&self, grid: &Grid, lines: &[Option<usize>], words: &[i64]) -> Result {
        self.scatter_with(grid, lines, &|region| region.store_words(self.block, words))
    }

    /// The same for [`write_region`](Self::write_region).
    pub fn scatter_region(&self, grid: &Grid, lines: &[Option<usize>], region: Region<'_>) {
        grid.copy_listed(Direction::Write, &self.along, lines, region);
    }

    pub(super) fn write_with(&self, grid: &Grid, store: &dyn Fn(Region<'_>) -> Result) -> Result {
        let _scope = self.block.scope();
        if let Some(region) = grid.region(&self.along, &self.lines) {
            return store(region);
        }
        let staged = Region::allocate(self.block, grid.element, self.shape())?;
        store(staged).map(|()| self.write_region(grid, staged))
    }

    fn scatter_with(
        &self,
        grid: &Grid,
        lines: &[Option<usize>],
        store: &dyn Fn(Region<'_>) -> Result,
    ) -> Result {
        let _scope = self.block.scope();
        let staged = Region::allocate(self.block, grid.element, [self.along.len(), lines.len()])?;
        store(staged).map(|()| self.scatter_region(grid, lines, staged))
    }
}
