//! Downloads files from the Hugging Face Hub, and caches them.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, io, process};

use anyhow::{Context, Result, ensure};
use hf_hub::Cache;
use ureq::config::RedirectAuthHeaders;
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Proxy};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

/// Whether `name` has the form `owner/model`.
pub fn is_model_name(name: &str) -> bool {
    let is_part = |part: &str| {
        part.starts_with(|first: char| first.is_ascii_alphanumeric())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    name.split_once('/').is_some_and(|(owner, model)| is_part(owner) && is_part(model))
}

/// Returns the local path of one of a model's files. It is downloaded unless this program or Hugging Face's own
/// tools have already cached it.
pub fn fetch(model: &str, file: &str) -> Result<PathBuf> {
    let hub = Hub::new(|name| env::var(name).ok(), env::home_dir())?;
    Hub { proxy: Proxy::try_from_env(), ..hub }.fetch(model, file)
}

/// The user's settings, as the Python package `huggingface_hub` reads them.
struct Hub {
    endpoint: String,
    /// The models that Hugging Face's own tools have downloaded.
    cache: PathBuf,
    /// The folder that those tools reserve for other libraries' files.
    assets: PathBuf,
    token: Option<String>,
    is_offline: bool,
    proxy: Option<Proxy>,
}

impl Hub {
    fn new(variable: impl Fn(&str) -> Option<String>, user_home: Option<PathBuf>) -> Result<Self> {
        let text =
            |name: &str| variable(name).map(|it| it.trim().to_owned()).filter(|it| !it.is_empty());
        let is_on = |name| {
            text(name).is_some_and(|it| ["1", "on", "yes", "true"].contains(&&*it.to_lowercase()))
        };
        let path = |name| {
            let path = PathBuf::from(text(name)?);
            Some(match (path.strip_prefix("~"), &user_home) {
                (Ok(rest), Some(user_home)) => user_home.join(rest),
                _ => path,
            })
        };
        let user_cache =
            path("XDG_CACHE_HOME").or_else(|| Some(user_home.as_ref()?.join(".cache")));
        let home = path("HF_HOME").or_else(|| Some(user_cache?.join("huggingface")));
        let home = home.context("there is no home folder for downloads: set HF_HOME")?;
        let saved_token = || {
            let saved =
                fs::read_to_string(path("HF_TOKEN_PATH").unwrap_or_else(|| home.join("token")));
            saved.ok().map(|it| it.trim().to_owned()).filter(|it| !it.is_empty())
        };
        let token =
            || text("HF_TOKEN").or_else(|| text("HUGGING_FACE_HUB_TOKEN")).or_else(saved_token);
        Ok(Self {
            endpoint: text("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into()),
            cache: path("HF_HUB_CACHE")
                .or_else(|| path("HUGGINGFACE_HUB_CACHE"))
                .unwrap_or_else(|| home.join("hub")),
            assets: path("HF_ASSETS_CACHE").unwrap_or_else(|| home.join("assets")),
            token: if is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN") { None } else { token() },
            is_offline: is_on("HF_HUB_OFFLINE"),
            proxy: None,
        })
    }

    fn fetch(&self, model: &str, file: &str) -> Result<PathBuf> {
        if let Some(path) = Cache::new(self.cache.clone()).model(model.into()).get(file) {
            return Ok(path);
        }
        let folder = self.assets.join("manymat").join(model);
        let path = folder.join(file);
        if !path.exists() {
            ensure!(!self.is_offline, "{model} has no cached {file}, and HF_HUB_OFFLINE is set");
            fs::create_dir_all(&folder)
                .with_context(|| format!("cannot make {}", folder.display()))?;
            let url =
                format!("{}/{model}/resolve/main/{file}", self.endpoint.trim_end_matches('/'));
            eprintln!("downloading {url}");
            self.download(&url, &path).with_context(|| {
                format!("{model} is not a folder, and its {file} could not be downloaded")
            })?;
        }
        Ok(path)
    }

    fn download(&self, url: &str, path: &Path) -> Result<()> {
        // Networks that inspect TLS need the system's certificates.
        let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build();
        let config = Agent::config_builder()
            .tls_config(tls)
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .proxy(self.proxy.clone())
            // The Hub redirects both to itself and to other hosts, which must not see the token.
            .redirect_auth_headers(RedirectAuthHeaders::SameHost);
        let mut request = config.build().new_agent().get(url);
        if let Some(token) = &self.token {
            request = request.header("Authorization", format!("Bearer {token}"));
        }
        let mut body = request.call()?.into_body().into_reader();

        // The file gets its final name only when it is complete, so an interrupted download is never used.
        let partial = path.with_extension(format!("{}.partial", process::id()));
        let saved = io::copy(&mut body, &mut File::create(&partial)?);
        saved
            .and_then(|_| fs::rename(&partial, path))
            .inspect_err(|_| _ = fs::remove_file(&partial))?;
        Ok(())
    }
}

#[cfg(test)]
mod tests;
