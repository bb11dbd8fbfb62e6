//! A model's files, as Hugging Face transformers saves them.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result, ensure};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokenizers::Tokenizer;

use crate::hub;

/// Where `config.json`, `tokenizer.json` and `model.safetensors` are.
pub enum Checkpoint {
    /// In a folder.
    Folder(PathBuf),
    /// On the Hugging Face Hub, under this name.
    Hub(String),
}

impl Checkpoint {
    /// The folder `model` if there is one, and otherwise the model of that name on the Hub.
    pub fn find(model: &str) -> Result<Self> {
        if Path::new(model).is_dir() {
            return Ok(Self::Folder(model.into()));
        }
        ensure!(
            hub::is_model_name(model),
            "{model} is neither a folder nor a name like owner/model"
        );
        Ok(Self::Hub(model.into()))
    }

    /// The tokenizer, without any padding or truncation that was saved with it.
    pub fn tokenizer(&self) -> Result<Tokenizer> {
        let mut tokenizer = Tokenizer::from_bytes(self.read("tokenizer.json")?)
            .map_err(Error::from_boxed)
            .context("tokenizer.json is not valid")?;
        tokenizer.with_padding(None).with_truncation(None).map_err(Error::from_boxed)?;
        Ok(tokenizer)
    }

    /// The configuration, if the model is of `model_type`.
    pub(crate) fn config<C: DeserializeOwned>(&self, model_type: &str) -> Result<C> {
        let config: Value = serde_json::from_slice(&self.read("config.json")?)
            .context("config.json is not valid")?;
        let found = &config["model_type"];
        ensure!(found == model_type, "the model's type is {found}, not \"{model_type}\"");
        serde_json::from_value(config).context("config.json is not supported")
    }

    pub(crate) fn read(&self, file: &str) -> Result<Vec<u8>> {
        let path = match self {
            Self::Folder(folder) => folder.join(file),
            Self::Hub(model) => hub::fetch(model, file)?,
        };
        fs::read(&path).with_context(|| format!("cannot read {}", path.display()))
    }
}
