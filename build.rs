//! Lists the files under `kernels/`, so that the library embeds every one of them.

use std::path::Path;
use std::{env, fs, io};

use walkdir::WalkDir;

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=kernels");
    let mut list = String::from("&[\n");
    for entry in WalkDir::new("kernels").sort_by_file_name() {
        let path = entry?.into_path();
        if path.extension().is_some_and(|extension| extension == "cl" || extension == "h") {
            // An `#include` names a file from `kernels/`, with forward slashes on every system.
            let parts = Vec::from_iter(path.iter().skip(1).map(|part| part.to_string_lossy()));
            let name = parts.join("/");
            let file = format!("concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/kernels/\", {name:?})");
            list += &format!("({name:?}, include_str!({file})),\n");
        }
    }
    let folder = env::var_os("OUT_DIR").ok_or_else(|| io::Error::other("OUT_DIR is not set"))?;
    fs::write(Path::new(&folder).join("kernel_files.rs"), list + "]")
}
