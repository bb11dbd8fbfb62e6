//! Choosing among the NVRTC libraries on a machine. A failed search is not cached.

use std::env;
use std::path::{Path, PathBuf};

use super::{Compiler, Functions};
use crate::Source;
use crate::backend::cuda::libraries;
use crate::process::Mutex;

/// The oldest major version that compiles all kernels.
const MIN_MAJOR: i32 = 12;
/// The newest major version that is looked for by name, unless the driver's is newer.
const NEWEST_KNOWN_MAJOR: i32 = 13;

static ADDED_FOLDERS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Makes later searches also look in `folder`, after the library path.
pub fn add_folder(folder: &Path) {
    let folder = std::path::absolute(folder).unwrap_or_else(|_| folder.into());
    let mut added = ADDED_FOLDERS.lock();
    if !added.contains(&folder) {
        added.push(folder);
    }
}

/// The GPU and driver that a compiler must be compatible with.
pub(in crate::backend::cuda) struct Gpu<'a> {
    pub(in crate::backend::cuda) name: &'a str,
    /// Its compute capability, as 90 for 9.0.
    pub(in crate::backend::cuda) arch: u32,
    /// The CUDA version that its driver runs.
    pub(in crate::backend::cuda) driver: (i32, i32),
}

impl Compiler {
    /// Loads the newest working NVRTC. The error says how to install one.
    pub fn load() -> Result<Self, String> {
        let mut rejections = Vec::new();
        for compiler in candidates(NEWEST_KNOWN_MAJOR) {
            match compiler.check_works() {
                Ok(()) => return Ok(compiler),
                Err(reason) => rejections.push(reason),
            }
        }
        Err(explain(rejections, &install(NEWEST_KNOWN_MAJOR)))
    }

    /// Returns the first NVRTC that supports the GPU's own architecture, or else the first that can target an
    /// earlier, compatible one. The error says why each library was rejected, and what to install.
    pub(in crate::backend::cuda) fn for_gpu(gpu: &Gpu<'_>) -> Result<Self, String> {
        let (major, minor) = gpu.driver;
        if major < MIN_MAJOR {
            return Err(format!(
                "the driver runs CUDA {major}.{minor}, and CUDA {MIN_MAJOR} or later is needed: \
                 update the driver"
            ));
        }
        let (mut fallback, mut rejections) = (None, Vec::new());
        for compiler in candidates(major.max(NEWEST_KNOWN_MAJOR)) {
            match compiler.check_compatible(gpu).and_then(|()| compiler.check_works()) {
                Ok(()) if compiler.archs.contains(&gpu.arch) => return Ok(compiler),
                Ok(()) => fallback = fallback.or(Some(compiler)),
                Err(reason) => rejections.push(reason),
            }
        }
        // NVRTC 13 starts at compute capability 7.5.
        let needed = if gpu.arch < 75 { MIN_MAJOR } else { major };
        fallback.ok_or_else(|| explain(rejections, &install(needed)))
    }

    fn check_compatible(&self, Gpu { name, arch, driver }: &Gpu<'_>) -> Result<(), String> {
        if self.version.0 > driver.0 {
            let (major, minor) = driver;
            return Err(format!(
                "{self} is newer than the driver, which runs CUDA {major}.{minor}"
            ));
        }
        match self.target_for(*arch) {
            Some(_) => Ok(()),
            None => Err(format!("{self} cannot compile for {name} (sm_{arch})")),
        }
    }

    fn check_works(&self) -> Result<(), String> {
        if self.version.0 < MIN_MAJOR {
            return Err(format!("{self} is too old"));
        }
        let name = builtins_name(self.version);
        // NVRTC opens its builtins library by name at the first compilation, which succeeds if it is already loaded.
        let beside = self.functions.folders().into_iter();
        let paths = beside.chain(folders()).map(|folder| folder.join(&name));
        if paths.chain([name.clone().into()]).any(|path| libraries::open(path).is_some()) {
            return Ok(());
        }
        // NVRTC may still find its builtins by some other route, so try compiling an empty kernel.
        let empty = Source::new("empty", "extern \"C\" __global__ void empty() {}".into(), 1);
        match self.archs.last().map(|&arch| self.compile(&empty, arch)) {
            Some(Ok(_)) => Ok(()),
            _ => Err(format!("{self} cannot compile without {name}, which was not found")),
        }
    }
}

impl Functions {
    /// The folder that the library was loaded from, and the folder of the real file if that was a symbolic link.
    #[cfg(unix)]
    fn folders(&self) -> Vec<PathBuf> {
        use std::ffi::{CStr, OsStr};
        use std::os::unix::ffi::OsStrExt;

        let Some(function) = self.nvrtcVersion else { return Vec::new() };
        // SAFETY: zeros are a valid `Dl_info`, and its name is a C string while the library is loaded.
        let name = unsafe {
            let mut info: libc::Dl_info = std::mem::zeroed();
            if libc::dladdr(function as _, &mut info) == 0 || info.dli_fname.is_null() {
                return Vec::new();
            }
            CStr::from_ptr(info.dli_fname)
        };
        let path = Path::new(OsStr::from_bytes(name.to_bytes()));
        let paths = [std::path::absolute(path), path.canonicalize()];
        paths.iter().flatten().filter_map(|path| Some(path.parent()?.into())).collect()
    }

    /// On other systems, the builtins are found by searching all the known folders.
    #[cfg(not(unix))]
    fn folders(&self) -> Vec<PathBuf> {
        Vec::new()
    }
}

/// The folders of the library path, followed by the added ones. They are searched explicitly because the system's
/// loader stops at the first library of a name, which may be incompatible.
fn folders() -> Vec<PathBuf> {
    let variable = if cfg!(windows) { "PATH" } else { "LD_LIBRARY_PATH" };
    let path = env::var_os(variable).unwrap_or_default();
    let listed = env::split_paths(&path).filter(|folder| folder.is_absolute());
    listed.chain(ADDED_FOLDERS.lock().clone()).collect()
}

/// The libraries that load, from the `newest` major version down. Each is opened only when it is reached.
///
/// For each name, the system loader's choice comes first. That is the library that is already loaded, if any.
fn candidates(newest: i32) -> impl Iterator<Item = Compiler> {
    let versioned = (MIN_MAJOR..=newest).rev().map(|major| library_name(cfg!(windows), major));
    let names = versioned.chain(cfg!(unix).then(|| "libnvrtc.so".into()));
    let folders = folders();
    let paths = names.flat_map(move |name| {
        let in_folders = folders.iter().map(|folder| folder.join(&name));
        Vec::from_iter([PathBuf::from(&name)].into_iter().chain(in_folders))
    });
    paths.filter_map(|path| Compiler::of(&*libraries::open(path)?).ok())
}

fn library_name(is_windows: bool, major: i32) -> String {
    if is_windows { format!("nvrtc64_{major}0_0.dll") } else { format!("libnvrtc.so.{major}") }
}

fn builtins_name((major, minor): (i32, i32)) -> String {
    match cfg!(windows) {
        true => format!("nvrtc-builtins64_{major}{minor}.dll"),
        false => format!("libnvrtc-builtins.so.{major}.{minor}"),
    }
}

fn install(major: i32) -> String {
    let package = match major {
        MIN_MAJOR => "nvidia-cuda-nvrtc-cu12".into(),
        _ => format!("'nvidia-cuda-nvrtc=={major}.*'"),
    };
    format!(
        "install the latest NVRTC {major}, from the CUDA toolkit or with `pip install {package}`. \
         Outside Python, put its library folder on the library path"
    )
}

fn explain(mut rejections: Vec<String>, advice: &str) -> String {
    // One library is often reached by several names.
    rejections.sort();
    rejections.dedup();
    if rejections.is_empty() {
        rejections.push(format!("NVRTC {MIN_MAJOR} or later (libnvrtc) was not found"));
    }
    format!("{}: {advice}", rejections.join(", and "))
}

#[test]
fn libraries_have_the_names_that_nvidia_ships() {
    assert_eq!(
        [12, 13].map(|it| library_name(true, it)),
        ["nvrtc64_120_0.dll", "nvrtc64_130_0.dll"]
    );
    assert_eq!([12, 13].map(|it| library_name(false, it)), ["libnvrtc.so.12", "libnvrtc.so.13"]);
}
