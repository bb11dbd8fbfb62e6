//! Ranks sentences by their semantic similarity to a query.

use std::io::{self, Write};
use std::num::NonZero;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Error, Result, ensure};
use clap::Parser;
use manymat::{Queue, Tensor, ops};
use manymat_models::Checkpoint;
use manymat_models::bert::{Bert, PaddedBatch};
use manymat_models::command::{self, DeviceOption};
use serde::Deserialize;
use tokenizers::{Encoding, TruncationParams};

const SAMPLE: &str = include_str!("../../sentences.txt");
const TOLERANCE: f32 = 1e-4;

/// Rank sentences by their semantic similarity to a query.
#[derive(Parser)]
#[command(name = "embed")]
struct Arguments {
    /// The query, then the sentences [default: a sample of 32]
    #[arg(group = "input")]
    texts: Vec<String>,
    /// Read the query and the sentences from a file, one on each line
    #[arg(long, group = "input")]
    file: Option<PathBuf>,
    /// Embed the texts of a file from pytorch.py, and fail unless its embeddings agree to 1e-4
    #[arg(long, group = "input", value_name = "FILE")]
    expect: Option<PathBuf>,
    /// A BERT sentence encoder with mean pooling: its name on the Hugging Face Hub, or a folder
    #[arg(long, default_value = "sentence-transformers/all-MiniLM-L6-v2")]
    model: String,
    /// Run the model N more times, and print the median time
    #[arg(long, value_name = "N")]
    repeat: Option<NonZero<usize>>,
    #[command(flatten)]
    device: DeviceOption,
}

#[derive(Deserialize)]
struct Expected {
    texts: Vec<String>,
    embeddings: Vec<Vec<f32>>,
}

impl Expected {
    fn check(&self, computed: &[f32]) -> Result<()> {
        let expected = self.embeddings.concat();
        let (found, wanted) = (computed.len(), expected.len());
        ensure!(found == wanted, "the embeddings hold {found} values, not the expected {wanted}");
        let differences = computed.iter().zip(expected).map(|(a, b)| (a - b).abs());
        // `total_cmp` orders a NaN above every number, whereas `f32::max` would ignore it.
        let largest = differences.max_by(f32::total_cmp).unwrap_or(0.0);
        ensure!(largest <= TOLERANCE, "embeddings are off by {largest:.1e}, over {TOLERANCE:.0e}");
        eprintln!("the embeddings are as expected, to {largest:.1e}");
        Ok(())
    }
}

fn lines(text: &str) -> Vec<String> {
    text.lines().filter(|line| !line.trim().is_empty()).map(String::from).collect()
}

fn tokenize(checkpoint: &Checkpoint, texts: &[String], max_length: usize) -> Result<Vec<Encoding>> {
    let mut tokenizer = checkpoint.tokenizer()?;
    let truncation = TruncationParams { max_length, ..TruncationParams::default() };
    tokenizer.with_truncation(Some(truncation)).map_err(Error::from_boxed)?;
    let encodings = tokenizer.encode_batch(texts.to_vec(), true).map_err(Error::from_boxed)?;
    let cut = encodings.iter().filter(|text| !text.get_overflowing().is_empty()).count();
    if cut > 0 {
        eprintln!("warning: {cut} of the texts had to be cut to {max_length} tokens");
    }
    Ok(encodings)
}

/// The result of `work`, and the time until the device has finished it.
fn timed<T>(queue: &Queue, work: impl FnOnce() -> Result<T>) -> Result<(T, Duration)> {
    let start = Instant::now();
    let result = work()?;
    queue.finish()?;
    Ok((result, start.elapsed()))
}

fn print_ranking(queue: &Queue, texts: &[String], embeddings: &Tensor<f32>) -> Result<()> {
    let (query, sentences) = (embeddings.view().select(0, 0)?, embeddings.view().narrow(0, 1..)?);
    let cosines = ops::linear(query, sentences).run(queue)?.to_vec(queue)?;
    let mut ranking: Vec<_> = cosines.into_iter().zip(&texts[1..]).collect();
    ranking.sort_by(|(a, _), (b, _)| b.total_cmp(a));

    let mut out = io::stdout().lock();
    writeln!(out, " query  {}", texts[0])?;
    for (cosine, sentence) in ranking {
        writeln!(out, "{cosine:6.3}  {sentence}")?;
    }
    Ok(())
}

fn run(arguments: Arguments) -> Result<()> {
    let expected: Option<Expected> =
        arguments.expect.as_deref().map(command::read_expected).transpose()?;
    let texts = match (&expected, &arguments.file) {
        (Some(expected), _) => expected.texts.clone(),
        (_, Some(file)) => lines(&command::read_text(file)?),
        _ if arguments.texts.is_empty() => lines(SAMPLE),
        _ => arguments.texts,
    };
    ensure!(texts.len() > 1, "give a query and at least one sentence");

    let queue = &arguments.device.queue()?;
    let checkpoint = Checkpoint::find(&arguments.model)?;
    let (model, time) = timed(queue, || Bert::load(queue, &checkpoint))?;
    eprintln!("model: {}, loaded in {time:.2?}", arguments.model);

    let encodings = tokenize(&checkpoint, &texts, model.max_length())?;
    let sequences: Vec<_> = encodings.iter().map(Encoding::get_ids).collect();
    let batch = PaddedBatch::new(queue, &sequences)?;
    let [count, length] = batch.shape();
    eprintln!("batch: {count} texts, padded to {length} tokens");

    let pass = || timed(queue, || model.embed(queue, &batch));
    let (embeddings, time) = pass()?;
    eprintln!("first pass: {time:.2?}, with any compiling");
    if let Some(repeat) = arguments.repeat {
        let mut times = (0..repeat.get()).map(|_| Ok(pass()?.1)).collect::<Result<Vec<_>>>()?;
        times.sort();
        eprintln!("warm pass: {:.2?}, the median of {repeat}", times[times.len() / 2]);
    }

    print_ranking(queue, &texts, &embeddings)?;
    expected.map_or(Ok(()), |expected| expected.check(&embeddings.to_vec(queue)?))
}

fn main() -> ExitCode {
    command::report(run(Arguments::parse()))
}
