//! Index lists, which select the matrices of each product.

use std::fmt;
use std::sync::Arc;

use itertools::izip;

use crate::plan::ragged::ById;
use crate::view::reserved_vec;
use crate::{Error, Result};

/// A list of products for [`gemm_indexed`](super::gemm_indexed), each given by the indices of its A, B and C. It is
/// immutable, and clones are cheap.
#[derive(Clone)]
pub struct Indices {
    pub(super) counts: [usize; 3],
    /// Stably sorted by C.
    pub(super) products: ById<Arc<Vec<[usize; 3]>>>,
}

impl Indices {
    /// A list for batches of A, B and C with these `counts` of matrices. It fails with [`Error::Argument`] if an index
    /// is out of range.
    pub fn new(counts: [usize; 3], products: impl IntoIterator<Item = [usize; 3]>) -> Result<Self> {
        let given = products.into_iter();
        let mut products = reserved_vec(given.size_hint().0)?;
        for (entry, picks) in given.enumerate() {
            let mut operands = izip!(['A', 'B', 'C'], picks, counts);
            if let Some((name, pick, count)) = operands.find(|(_, pick, count)| pick >= count) {
                let reason =
                    format!("entry {entry} picks matrix {pick} of {name}, which has {count}");
                return Err(Error::argument("products", reason));
            }
            products.push(picks);
        }
        products.sort_by_key(|picks| picks[2]);
        Ok(Self { counts, products: ById::new(products.into()) })
    }

    /// The products of `count` pairs of A and B, all summed into one C.
    pub fn summing(count: usize) -> Result<Self> {
        Self::new([count, count, 1], (0..count).map(|item| [item, item, 0]))
    }
}

impl fmt::Debug for Indices {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Indices")
            .field("counts", &self.counts)
            .field("products", &self.products.value.len())
            .finish()
    }
}
