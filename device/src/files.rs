//! Where files are kept between runs, and writing them so that processes can share them.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

/// The folder of compiled kernels, unless that cache is off.
pub(crate) fn cache_folder() -> Option<PathBuf> {
    folder("MANYMAT_CACHE_DIR", dirs::cache_dir())
}

/// The folder of tuning files, unless tuning is off. They are no cache: losing one changes results' last bits.
pub fn tuning_folder() -> Option<PathBuf> {
    folder("MANYMAT_TUNING_DIR", dirs::data_local_dir())
}

/// The value of `variable`, or `manymat` in `parent` if it is not set. An empty value means none.
fn folder(variable: &str, parent: Option<PathBuf>) -> Option<PathBuf> {
    match std::env::var_os(variable) {
        Some(folder) => (!folder.is_empty()).then(|| folder.into()),
        None => Some(parent?.join("manymat")),
    }
}

/// Creates `folder` and its parents, if they are missing, for the user alone.
pub fn create_private_folder(folder: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)
}

/// A file in `folder` that holds `parts`. Persisting it keeps other processes from reading half of one.
pub fn draft(folder: &Path, parts: &[&[u8]]) -> io::Result<NamedTempFile> {
    create_private_folder(folder)?;
    let mut file = NamedTempFile::new_in(folder)?;
    parts.iter().try_for_each(|part| file.write_all(part))?;
    Ok(file)
}
