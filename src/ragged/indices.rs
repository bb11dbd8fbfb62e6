use std::fmt;
use std::sync::Arc;

use itertools::izip;

use super::shapes::new_id;
use crate::{DType, Error, Result};

/// A list of products for [`gemm_indexed`](super::gemm_indexed), each as the indices of its A, B and C. It never
/// changes, and clones are cheap.
#[derive(Clone)]
pub struct Indices {
    pub(super) id: u64,
    pub(super) counts: [usize; 3],
    /// Sorted by C, and otherwise as given.
    pub(super) products: Arc<Vec<[usize; 3]>>,
}

impl Indices {
    /// For batches of A, B and C with these `counts` of matrices. An index beyond its count is [`Error::Argument`].
    pub fn new(counts: [usize; 3], products: impl IntoIterator<Item = [usize; 3]>) -> Result<Self> {
        let (given, mut products) = (products.into_iter(), Vec::new());
        let len = given.size_hint().0;
        products
            .try_reserve_exact(len)
            .map_err(|_| Error::HostMemory { len: len.saturating_mul(3), dtype: DType::U64 })?;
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
        Ok(Self { id: new_id(), counts, products: Arc::new(products) })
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
            .field("products", &self.products.len())
            .finish()
    }
}
