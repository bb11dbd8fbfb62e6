//! Replacing a file atomically, while other processes read it or wait to save to it.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use manymat_device::files;

/// As many symbolic links as Linux follows.
const MAX_LINKS: usize = 40;

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// The file that `path` leads to through any symbolic links. Unlike a canonical path, it need not exist.
pub(super) fn link_target(path: &Path) -> io::Result<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        if !path.is_symlink() {
            return Ok(path);
        }
        path = folder_of(&path).join(fs::read_link(&path)?);
    }
    Err(io::Error::other("its symbolic links form a loop"))
}

/// Held until it is dropped, or the process ends.
pub(super) struct Lock(File);

impl Lock {
    /// Renaming replaces the file at `path`, so the lock is on another beside it.
    pub(super) fn for_file(path: &Path) -> io::Result<Self> {
        files::create_private_folder(folder_of(path))?;
        let path = path.with_extension("lock");
        // In a shared folder it may be another user's.
        let file = File::options().append(true).create(true).open(&path);
        let file = file.or_else(|error| File::open(&path).map_err(|_| error))?;
        match file.lock() {
            // Without locks, as on some clusters' file systems, a save is still atomic.
            Err(error) if error.kind() != ErrorKind::Unsupported => Err(error),
            _ => Ok(Self(file)),
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing the file would not release the lock while a child that was forked meanwhile has it open.
        let _ = self.0.unlock();
    }
}

/// Makes `text` the contents of `path`. If it `sets_aside` the old file, it returns that one's new path.
pub(super) fn replace(path: &Path, text: &str, sets_aside: bool) -> io::Result<Option<PathBuf>> {
    files::remove_abandoned_drafts(folder_of(path));
    let draft = files::draft(folder_of(path), &[text.as_bytes()])?;
    if let Ok(old) = fs::metadata(path) {
        if old.permissions().readonly() {
            return Err(ErrorKind::PermissionDenied.into());
        }
        draft.as_file().set_permissions(old.permissions())?;
    }
    draft.as_file().sync_all()?;
    let moved_to = sets_aside.then(|| set_aside(path)).transpose()?;
    draft.persist(path)?;
    Ok(moved_to)
}

fn set_aside(path: &Path) -> io::Result<PathBuf> {
    let mut places = (1..).map(|number| path.with_extension(format!("ignored-{number}")));
    let free = places.find(|place| place.symlink_metadata().is_err()).unwrap_or_default();
    tracing::warn!(file = %path.display(), to = %free.display(), "moving an ignored file");
    fs::rename(path, &free).map(|()| free)
}
