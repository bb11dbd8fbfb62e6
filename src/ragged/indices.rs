use std::fmt;
use std::sync::Arc;

use super::shapes::new_id;
use crate::{Error, Result};

/// A list of products for [`gemm_indexed`](super::gemm_indexed), each as the indices of its A, B and C. It never
/// changes, and clones are cheap.
#[derive(Clone)]
pub struct Indices {
    pub(super) id: u64,
    pub(super) counts: [usize; 3],
    /// Sorted by C, and otherwise as given.
    pub(super) products: Arc<[[usize; 3]]>,
}

impl Indices {
    /// For batches of A, B and C with these `counts` of matrices. An index beyond its count is [`Error::Range`].
    pub fn new(counts: [usize; 3], products: impl IntoIterator<Item = [usize; 3]>) -> Result<Self> {
        let mut products = Vec::from_iter(products);
        let mut indices = products.iter().flat_map(|product| product.iter().zip(counts));
        if let Some((&start, len)) = indices.find(|&(&index, len)| index >= len) {
            return Err(Error::Range { axis: "indices", start, end: start.saturating_add(1), len });
        }
        products.sort_by_key(|product| product[2]);
        Ok(Self { id: new_id(), counts, products: products.into() })
    }

    /// The products of `count` pairs of A and B, all summed into one C.
    pub fn summing(count: usize) -> Self {
        let products = (0..count).map(|item| [item, item, 0]).collect();
        Self { id: new_id(), counts: [count, count, 1], products }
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
