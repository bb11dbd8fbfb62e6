//! Continues a prompt by greedy decoding.

use std::io::{self, Write};
use std::num::NonZero;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Error, Result, ensure};
use clap::Parser;
use manymat::Queue;
use manymat_models::Checkpoint;
use manymat_models::command::{self, DeviceOption};
use manymat_models::llama::Llama;
use serde::Deserialize;
use tokenizers::Tokenizer;

/// Continue a prompt by greedy decoding.
#[derive(Parser)]
#[command(name = "generate")]
struct Arguments {
    /// The text to continue. No chat template is applied
    #[arg(default_value = "The lighthouse keeper climbed the stairs one last time, and")]
    prompt: String,
    /// The maximum number of tokens to generate
    #[arg(long, default_value = "32", value_name = "N")]
    tokens: NonZero<usize>,
    /// Continue the prompt of a file from pytorch.py, and fail unless the generated tokens match
    #[arg(long, value_name = "FILE", conflicts_with_all = ["prompt", "tokens"])]
    expect: Option<PathBuf>,
    /// A Llama model with one safetensors file: its name on the Hugging Face Hub, or a folder
    #[arg(long, default_value = "HuggingFaceTB/SmolLM2-135M-Instruct")]
    model: String,
    #[command(flatten)]
    device: DeviceOption,
}

#[derive(Deserialize)]
struct Expected {
    prompt: String,
    tokens: Vec<u32>,
}

impl Expected {
    fn check(&self, tokens: &[u32]) -> Result<()> {
        let expected = &self.tokens;
        let same = tokens.iter().zip(expected).take_while(|(a, b)| a == b).count();
        ensure!(
            tokens == expected,
            "only the first {same} tokens are as expected: got {tokens:?}, not {expected:?}"
        );
        eprintln!("all {same} tokens are as expected");
        Ok(())
    }
}

/// Prints the prompt, and then up to `limit` tokens as they are generated. Returns those tokens, and the time
/// that each one took.
fn stream(
    queue: &Queue,
    model: &Llama,
    tokenizer: &Tokenizer,
    prompt: &str,
    limit: usize,
) -> Result<(Vec<u32>, Vec<Duration>)> {
    let mut unread = tokenizer.encode(prompt, true).map_err(Error::from_boxed)?.get_ids().to_vec();
    let mut cache = model.cache(queue, unread.len().saturating_add(limit))?;

    // A token's text can depend on those before it, so the prompt goes through the decoder too.
    let mut decoder = tokenizer.decode_stream(true);
    let mut print = |token| -> Result<()> {
        let text = decoder.step(token).map_err(Error::from_boxed)?.unwrap_or_default();
        write!(io::stdout(), "{text}")?;
        Ok(io::stdout().flush()?)
    };
    unread.iter().copied().try_for_each(&mut print)?;

    let (mut tokens, mut times) = (Vec::new(), Vec::new());
    for _ in 0..limit {
        let start = Instant::now();
        let token = model.next_token(queue, &unread, &mut cache)?;
        times.push(start.elapsed());
        tokens.push(token);
        if model.ends_text(token) {
            break;
        }
        print(token)?;
        unread = vec![token];
    }
    writeln!(io::stdout())?;
    Ok((tokens, times))
}

fn print_times(times: &mut [Duration]) {
    let [first, rest @ ..] = times else { return };
    eprintln!("first token: {first:.2?}, with the prompt and any compiling");
    rest.sort();
    if let Some(median) = rest.get(rest.len() / 2) {
        let (count, rate) = (rest.len(), median.as_secs_f64().recip());
        eprintln!("later tokens: {median:.2?} each, the median of {count} ({rate:.1} a second)");
    }
}

fn run(arguments: Arguments) -> Result<()> {
    let expected: Option<Expected> =
        arguments.expect.as_deref().map(command::read_expected).transpose()?;
    let (prompt, limit) = match &expected {
        Some(expected) => (&expected.prompt, expected.tokens.len()),
        None => (&arguments.prompt, arguments.tokens.get()),
    };
    ensure!(!prompt.is_empty(), "the prompt is empty");
    ensure!(limit > 0, "no tokens are expected");

    let queue = &arguments.device.queue()?;
    let start = Instant::now();
    let checkpoint = Checkpoint::find(&arguments.model)?;
    let (model, tokenizer) = (Llama::load(queue, &checkpoint)?, checkpoint.tokenizer()?);
    queue.finish()?;
    eprintln!("model: {}, loaded in {:.2?}", arguments.model, start.elapsed());

    let (tokens, mut times) = stream(queue, &model, &tokenizer, prompt, limit)?;
    print_times(&mut times);
    expected.map_or(Ok(()), |expected| expected.check(&tokens))
}

fn main() -> ExitCode {
    command::report(run(Arguments::parse()))
}
