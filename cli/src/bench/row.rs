//! One measurement. The fields of [`Row`] and [`Work`] are those of `--json`, and later releases keep them.

use std::collections::BTreeMap;
use std::fmt;

use manymat::{DType, Device, Implementation};
use serde::Serialize;

use super::roofline::Roofline;
use super::timing::Clock;

/// What a cell computes, with the least memory traffic and arithmetic that this needs.
#[derive(Serialize)]
pub struct Work {
    pub routine: String,
    #[serde(rename = "type")]
    pub dtype: String,
    #[serde(rename = "output_type")]
    pub output: String,
    pub size: String,
    #[serde(flatten)]
    pub dimensions: Dimensions,
    pub form: String,
    pub count: usize,
    pub clock: Clock,
    pub bytes: f64,
    pub flops: f64,
    /// The type whose peak rate bounds the cell, unless only memory does.
    #[serde(skip)]
    pub peak: Option<DType>,
}

impl Work {
    /// The type of the inputs, followed by that of the output if it differs.
    pub fn types(&self) -> String {
        let Self { dtype, output, .. } = self;
        if dtype == output { dtype.clone() } else { format!("{dtype}→{output}") }
    }
}

/// The cell's name in messages.
impl fmt::Display for Work {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {} {}", self.routine, self.types(), self.size, self.form)?;
        if self.clock == Clock::Wall { write!(f, ", count {}", self.count) } else { Ok(()) }
    }
}

/// Enough about the operands for another program to repeat the cell.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Dimensions {
    Product { m: usize, n: usize, k: usize },
    Tensors { inputs: BTreeMap<String, Tensor>, outputs: Vec<Tensor> },
}

#[derive(Serialize)]
pub struct Tensor {
    #[serde(rename = "type")]
    pub dtype: String,
    pub shape: Vec<usize>,
    pub strides: Vec<isize>,
}

/// The seconds of each peer, by its name.
pub type PeerTimes = BTreeMap<&'static str, f64>;

#[derive(Serialize)]
pub struct Row {
    pub device: String,
    pub driver: String,
    #[serde(flatten)]
    pub work: Work,
    pub path: Option<String>,
    pub implementation: Option<String>,
    pub seconds: f64,
    pub roofline_seconds: f64,
    /// The roofline if memory were the only limit.
    pub memory_floor_seconds: f64,
    /// The largest error in the checked sample, as a share of its bound.
    pub error_ratio: f64,
    pub peers: PeerTimes,
}

impl Row {
    pub fn new(
        device: &Device,
        work: Work,
        implementation: Option<Implementation>,
        seconds: f64,
        error_ratio: f64,
        roofline: &Roofline,
        peers: PeerTimes,
    ) -> Self {
        Self {
            device: device.to_string(),
            driver: device.info().driver.clone(),
            path: implementation.as_ref().map(|implementation| implementation.path().to_string()),
            implementation: implementation.as_ref().map(Implementation::to_string),
            seconds,
            roofline_seconds: roofline.seconds(&work),
            memory_floor_seconds: roofline.memory_floor(&work),
            work,
            error_ratio,
            peers,
        }
    }

    pub fn percent_of_roofline(&self) -> f64 {
        100.0 * self.roofline_seconds / self.seconds
    }
}
