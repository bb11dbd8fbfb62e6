use super::*;

fn cache_in(parent: &tempfile::TempDir, max_bytes: u64) -> DiskCache {
    DiskCache::new(parent.path().join("cache"), max_bytes)
}

#[test]
fn keys_tell_part_boundaries_apart() {
    assert_ne!(DiskCache::key(&["ab", "c"]), DiskCache::key(&["a", "bc"]));
}

#[test]
fn damaged_and_misnamed_files_are_ignored() {
    let parent = tempfile::tempdir().unwrap();
    let cache = cache_in(&parent, MAX_BYTES);
    cache.store("one", b"binary");
    assert_eq!(cache.load("one").as_deref(), Some(&b"binary"[..]));

    let whole = fs::read(cache.path("one")).unwrap();
    fs::write(cache.path("two"), &whole).unwrap();
    assert_eq!(cache.load("two"), None);
    for at in 0..whole.len() {
        fs::write(cache.path("one"), &whole[..at]).unwrap();
        assert_eq!(cache.load("one"), None, "cut at {at}");
        let mut flipped = whole.clone();
        flipped[at] ^= 1;
        fs::write(cache.path("one"), flipped).unwrap();
        assert_eq!(cache.load("one"), None, "flipped at {at}");
    }
}

#[test]
fn eviction_enforces_the_size_limit_and_keeps_unrelated_files() {
    let parent = tempfile::tempdir().unwrap();
    let cache = cache_in(&parent, 300);
    let keys = Vec::from_iter((0..=STORES_PER_EVICTION).map(|store| store.to_string()));
    cache.store(&keys[0], &[0; 100]);
    fs::write(cache.folder.join("notes.txt"), [0; 1000]).unwrap();
    keys[1..].iter().for_each(|key| cache.store(key, &[0; 100]));
    let kept = keys.iter().filter_map(|key| cache.load(key)).count();
    assert_eq!(kept, 2);
    assert!(cache.folder.join("notes.txt").exists());
}

#[test]
fn a_folder_that_cannot_be_created_is_only_a_cache_miss() {
    let parent = tempfile::tempdir().unwrap();
    let cache = cache_in(&parent, MAX_BYTES);
    fs::write(&cache.folder, "a file, where the folder should be").unwrap();
    cache.store("one", b"binary");
    assert_eq!(cache.load("one"), None);
}

#[cfg(unix)]
mod unix {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
    use std::os::unix::process::ExitStatusExt;
    use std::process::{Command, Stdio};
    use std::time::{Duration, SystemTime};

    use super::*;

    const CHILD_CACHE_VARIABLE: &str = "MANYMAT_TEST_CHILD_CACHE";
    static LARGE: [u8; 1 << 16] = [7; 1 << 16];

    /// A command that reruns the calling test after the shell command `setup`. There, [`cache_if_in_child`] is
    /// `cache`.
    fn child(cache: &DiskCache, setup: &str) -> Command {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("{setup}; exec \"$@\""), "sh"]);
        shell.arg(std::env::current_exe().unwrap());
        shell.args(["--exact", std::thread::current().name().unwrap()]);
        shell.env(CHILD_CACHE_VARIABLE, &cache.folder).stdout(Stdio::null());
        shell
    }

    fn cache_if_in_child() -> Option<DiskCache> {
        Some(DiskCache::new(std::env::var_os(CHILD_CACHE_VARIABLE)?.into(), MAX_BYTES))
    }

    fn paths_in(cache: &DiskCache) -> Vec<PathBuf> {
        fs::read_dir(&cache.folder).unwrap().map(|entry| entry.unwrap().path()).collect()
    }

    #[test]
    fn it_is_private_and_trusts_no_other_user() {
        let parent = tempfile::tempdir().unwrap();
        let cache = cache_in(&parent, MAX_BYTES);
        cache.store("one", b"binary");
        let (file, mode) = (cache.path("one"), |path| fs::metadata(path).unwrap().mode() & 0o777);
        assert_eq!([mode(&cache.folder), mode(&file)], [0o700, 0o600]);
        for (mode, is_trusted) in [(0o620, false), (0o602, false), (0o444, true)] {
            fs::set_permissions(&file, PermissionsExt::from_mode(mode)).unwrap();
            assert_eq!(cache.load("one").is_some(), is_trusted, "{mode:o}");
        }
        // Only root may change a file's owner.
        let has_other_owner = chown(&file, Some(54_321), None).is_ok();
        assert_eq!(cache.load("one").is_none(), has_other_owner);
        cache.store("one", b"binary");
        assert!(cache.load("one").is_some());
    }

    /// Exceeding the file size limit fails the write, like a full disk, if SIGXFSZ is ignored, and otherwise kills
    /// the writer.
    #[test]
    fn a_full_disk_and_a_killed_writer_leave_the_entry_whole() {
        if let Some(cache) = cache_if_in_child() {
            return cache.store("one", &LARGE);
        }
        let parent = tempfile::tempdir().unwrap();
        let cache = cache_in(&parent, MAX_BYTES);
        cache.store("one", b"binary");
        assert!(child(&cache, "trap '' XFSZ; ulimit -f 8").status().unwrap().success());
        assert_eq!(paths_in(&cache), [cache.path("one")]);
        assert!(child(&cache, "ulimit -c 0; ulimit -f 8").status().unwrap().signal().is_some());
        assert_eq!(cache.load("one").as_deref(), Some(&b"binary"[..]));

        cache.evict().unwrap();
        assert_eq!(paths_in(&cache).len(), 2, "a new draft may still have its writer");
        let yesterday = SystemTime::now() - Duration::from_secs(24 * 3600);
        for path in paths_in(&cache) {
            fs::File::open(path).unwrap().set_modified(yesterday).unwrap();
        }
        cache.evict().unwrap();
        assert_eq!(paths_in(&cache), [cache.path("one")]);
    }

    #[test]
    fn eight_processes_see_only_whole_entries() {
        let keys = ["one", "two", "three"];
        if let Some(cache) = cache_if_in_child() {
            for key in keys.iter().cycle().take(300) {
                cache.store(key, &LARGE);
                assert!(cache.load(key).is_some_and(|binary| binary == LARGE));
            }
            return;
        }
        let parent = tempfile::tempdir().unwrap();
        let cache = cache_in(&parent, MAX_BYTES);
        let children = [(); 8].map(|()| child(&cache, ":").spawn().unwrap());
        assert!(children.map(|mut child| child.wait().unwrap().success()) == [true; 8]);
        assert_eq!(paths_in(&cache).len(), keys.len());
    }
}
