//! Files from the Hugging Face Hub, each downloaded once.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, io, process};

use anyhow::{Context, Result};
use hf_hub::Cache;
use ureq::Agent;
use ureq::tls::{RootCerts, TlsConfig};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

/// Whether `name` has the form `owner/model`.
pub fn is_model_name(name: &str) -> bool {
    let is_part = |part: &str| {
        part.starts_with(|first: char| first.is_ascii_alphanumeric())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    name.split_once('/').is_some_and(|(owner, model)| is_part(owner) && is_part(model))
}

/// The path of one of a model's files. A copy that Hugging Face's own tools have cached will do.
pub fn fetch(model: &str, file: &str) -> Result<PathBuf> {
    let cache = Cache::from_env();
    if let Some(path) = cache.model(model.into()).get(file) {
        return Ok(path);
    }
    // The Hub's cache sets `assets` aside for other libraries.
    let folder = cache.path().with_file_name("assets").join("manymat").join(model);
    let path = folder.join(file);
    if !path.exists() {
        fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
        let hub = env::var("HF_ENDPOINT").unwrap_or_else(|_| "https://huggingface.co".into());
        let url = format!("{hub}/{model}/resolve/main/{file}");
        eprintln!("downloading {url}");
        download(&url, &path).with_context(|| {
            format!("{model} is not a folder, and its {file} could not be downloaded")
        })?;
    }
    Ok(path)
}

fn download(url: &str, path: &Path) -> Result<()> {
    // Networks that inspect TLS need the system's certificates.
    let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build();
    let config = Agent::config_builder().tls_config(tls).timeout_connect(Some(CONNECT_TIMEOUT));
    let mut body = config.build().new_agent().get(url).call()?.into_body().into_reader();

    // Only a whole file gets the name, so a download that is cut short is never used.
    let partial = path.with_extension(format!("{}.partial", process::id()));
    let saved = io::copy(&mut body, &mut File::create(&partial)?);
    saved
        .and_then(|_| fs::rename(&partial, path))
        .inspect_err(|_| _ = fs::remove_file(&partial))?;
    Ok(())
}
