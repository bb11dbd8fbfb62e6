//! The folders for persistent files, and atomic writes that let processes share those files.

use std::fs;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use tempfile::NamedTempFile;

const DRAFT_PREFIX: &str = ".manymat-draft-";
/// A temporary file of this age is assumed to have been left by a process that died.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);

/// The folder of compiled kernels, unless that cache is off.
pub(crate) fn cache_folder() -> Option<PathBuf> {
    folder("MANYMAT_CACHE_DIR", dirs::cache_dir())
}

/// The folder of tuning files, unless tuning is off. It is not under the cache folder, because losing a tuning file
/// can change the last bits of results.
pub fn tuning_folder() -> Option<PathBuf> {
    folder("MANYMAT_TUNING_DIR", dirs::data_local_dir())
}

/// The value of `variable`, or `parent/manymat` if it is unset. An empty value means no folder.
fn folder(variable: &str, parent: Option<PathBuf>) -> Option<PathBuf> {
    match std::env::var_os(variable) {
        Some(folder) => (!folder.is_empty()).then(|| folder.into()),
        None => Some(parent?.join("manymat")),
    }
}

/// Creates `folder` and any missing parents, accessible only to the current user.
pub fn create_private_folder(folder: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)
}

/// Writes `parts` to a temporary file in `folder`. Persisting it is atomic, so readers never see a partial file.
pub fn draft(folder: &Path, parts: &[&[u8]]) -> io::Result<NamedTempFile> {
    create_private_folder(folder)?;
    let mut file = tempfile::Builder::new().prefix(DRAFT_PREFIX).tempfile_in(folder)?;
    parts.iter().try_for_each(|part| file.write_all(part))?;
    Ok(file)
}

/// Removes the temporary files of processes that were killed while writing. Errors are ignored.
pub fn remove_abandoned_drafts(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let age = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
        let is_draft = entry.file_name().to_string_lossy().starts_with(DRAFT_PREFIX);
        if is_draft && age().is_some_and(|age| age > ABANDONED_AFTER) {
            // Another process may have removed it first.
            let _ = fs::remove_file(entry.path());
        }
    }
}

/// Reads a file that holds executable code. It fails if anyone but the current user or root could have written it.
pub(crate) fn read_trusted(path: &Path) -> io::Result<Vec<u8>> {
    let (mut file, mut contents) = (fs::File::open(path)?, Vec::new());
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        let (metadata, user) = (file.metadata()?, rustix::process::geteuid().as_raw());
        if ![0, user].contains(&metadata.uid()) || metadata.mode() & 0o022 != 0 {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
    }
    file.read_to_end(&mut contents)?;
    Ok(contents)
}
