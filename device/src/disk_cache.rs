//! Compiled kernels on disk.
//!
//! A file's name is the SHA-256 of all inputs to the compilation. It contains a checksum, which is the SHA-256 of the
//! name and the binary, followed by the binary. A file with a wrong checksum is ignored and later replaced.

use std::fs;
use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};

use sha2::{Digest, Sha256};

use crate::files;

const EXTENSION: &str = "kernel";
const DIGEST_BYTES: usize = 32;
/// The oldest files are evicted once the folder holds more than this.
const MAX_BYTES: u64 = 1 << 30;
/// Listing a full folder takes about as long as a compilation, so eviction does not run after every store.
const STORES_PER_EVICTION: usize = 64;

pub(crate) struct DiskCache {
    folder: PathBuf,
    max_bytes: u64,
    stores: AtomicUsize,
}

impl DiskCache {
    /// The cache in `MANYMAT_CACHE_DIR`, or in the user's cache folder. An empty value turns it off.
    pub(crate) fn from_environment() -> Option<Self> {
        Some(Self::new(files::cache_folder()?, MAX_BYTES))
    }

    fn new(folder: PathBuf, max_bytes: u64) -> Self {
        Self { folder, max_bytes, stores: AtomicUsize::new(0) }
    }

    pub(crate) fn key(parts: &[&str]) -> String {
        let mut hash = Sha256::new();
        for part in parts {
            hash.update((part.len() as u64).to_le_bytes());
            hash.update(part);
        }
        hash.finalize().iter().map(|byte| format!("{byte:02x}")).collect()
    }

    pub(crate) fn load(&self, key: &str) -> Option<Vec<u8>> {
        let contents = files::read_trusted(&self.path(key)).ok()?;
        let (stored, binary) = contents.split_at_checked(DIGEST_BYTES)?;
        (stored == digest(key, binary)).then(|| binary.to_vec())
    }

    /// A failure only causes a later recompilation, so it is logged instead of returned.
    pub(crate) fn store(&self, key: &str, binary: &[u8]) {
        let is_due =
            self.stores.fetch_add(1, Ordering::Relaxed).is_multiple_of(STORES_PER_EVICTION);
        let evict = |()| if is_due { self.evict() } else { Ok(()) };
        if let Err(error) = self.write(key, binary).and_then(evict) {
            tracing::warn!(folder = %self.folder.display(), %error, "cannot cache a kernel");
        }
    }

    fn path(&self, key: &str) -> PathBuf {
        self.folder.join(key).with_extension(EXTENSION)
    }

    fn write(&self, key: &str, binary: &[u8]) -> io::Result<()> {
        files::draft(&self.folder, &[&digest(key, binary), binary])?.persist(self.path(key))?;
        Ok(())
    }

    fn evict(&self) -> io::Result<()> {
        files::remove_abandoned_drafts(&self.folder);
        let mut files: Vec<_> = fs::read_dir(&self.folder)?
            .filter_map(|entry| {
                let path = entry.ok()?.path();
                path.extension().filter(|extension| *extension == EXTENSION)?;
                let metadata = path.metadata().ok()?;
                Some((metadata.modified().ok()?, metadata.len(), path))
            })
            .collect();
        files.sort();
        let mut total = 0;
        for (_, bytes, path) in files.iter().rev() {
            total += bytes;
            if total > self.max_bytes {
                // Another process may have removed it first.
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

fn digest(key: &str, binary: &[u8]) -> [u8; DIGEST_BYTES] {
    Sha256::new().chain_update(key).chain_update(binary).finalize().into()
}

#[cfg(test)]
mod tests;
