//! Fitting the three cost models of products. This is a test module of `src/plan/blas/`.

use itertools::{Itertools, iproduct};
use serde::Deserialize;
use serde_json::{Value, json};

use super::TYPES;
use crate::plan::blas::tiled::Loads;
use crate::plan::blas::{Matrices, Product, packed, tensor, tiled};
use crate::plan::made_up::h100;
use crate::plan::search::fitting::{Cell, Parameters, fit, given_rows, regret, report};
use crate::problem::blas::{Level3, Symmetry};
use crate::view::Axis;
use crate::{Diag, Precision, Side, Uplo};

/// The fields of a benchmark's row that identify a product and its path.
#[derive(Debug, Deserialize, PartialEq)]
struct Key {
    routine: String,
    #[serde(rename = "type")]
    input: String,
    output_type: String,
    m: usize,
    n: usize,
    k: usize,
    form: String,
    count: usize,
    path: String,
    #[serde(skip)]
    is_tf32: bool,
}

/// The product that `manymat bench` runs by this name.
fn routine_named(name: &str) -> Option<Level3> {
    let (side, uplo, diag) = (Side::Left, Uplo::Lower, Diag::NonUnit);
    let symmetry = if name.starts_with("he") { Symmetry::Hermitian } else { Symmetry::Symmetric };
    Some(match name {
        "gemm" => Level3::Gemm,
        "gemv" => Level3::Gemv,
        "symm" | "hemm" => Level3::Symm(symmetry, side, uplo),
        "trmm" => Level3::TrmmInPlace(side, uplo, diag),
        "trmm_into" => Level3::Trmm(side, uplo, diag),
        "syrk" | "herk" => Level3::RankK(symmetry, uplo),
        "syr2k" | "her2k" => Level3::Rank2k(symmetry, uplo),
        _ => return None,
    })
}

impl Key {
    /// Operand 0, 1 or 2 as the cell's `--form` lays it out, and its batch stride.
    fn operand(&self, index: usize, [rows, cols]: [usize; 2]) -> (Matrices, isize) {
        let (form, name) = (&*self.form, if index == 2 { &self.output_type } else { &self.input });
        let dtype =
            TYPES.into_iter().find(|dtype| dtype.to_string() == *name).expect("a float type");
        let pitch = |len| len + usize::from(form.starts_with("padded"));
        let strides = match (form, index) {
            ("tn" | "tt" | "hn" | "shared-at", 0) | ("nt" | "tt", 1) | ("row-major", _) => {
                [cols, 1, rows * cols]
            }
            ("interleaved", _) => [self.count, self.count * rows, 1],
            _ => [1, pitch(rows), pitch(rows) * cols],
        };
        let [row_stride, col_stride, item_stride] = strides.map(|stride| stride as isize);
        let is_shared = matches!((form, index), ("shared-a" | "shared-at", 0) | ("shared-b", 1));
        let matrices = Matrices {
            dtype,
            offset: form.ends_with("offset").into(),
            axes: [Axis::new(rows, row_stride), Axis::new(cols, col_stride)],
            conjugate: (form, index) == ("hn", 0) && dtype.is_complex(),
            is_indirect: false,
        };
        (matrices, if is_shared { 0 } else { item_stride })
    }

    fn product(&self) -> Product {
        let (routine, &Self { m, n, k, .. }) = (routine_named(&self.routine).unwrap(), self);
        let (a, c) = (self.operand(0, [m, k]), self.operand(2, [m, n]));
        let b = match routine {
            Level3::RankK(..) => a,
            Level3::Rank2k(..) => self.operand(1, [n, k]),
            Level3::TrmmInPlace(..) => c,
            _ => self.operand(1, [k, n]),
        };
        let batch = Axis { len: self.count, strides: [a.1, b.1, c.1] };
        Product::of(routine, [a.0, b.0, c.0], &[batch])
    }
}

/// The cells of each model.
#[derive(Default)]
struct Cells {
    packed: Vec<Cell<packed::Weights>>,
    tiled: Vec<Cell<tiled::Weights>>,
    tensor: Vec<Cell<tensor::Weights>>,
}

impl Cells {
    /// Consecutive rows for one product and path make a cell. Rows of other routines, and of paths that
    /// have no fitted model, are left out.
    fn of(rows: &[Value]) -> Result<Self, String> {
        let mut timings = Vec::new();
        for row in
            rows.iter().filter(|row| row["routine"].as_str().and_then(routine_named).is_some())
        {
            let tiling = row["implementation"].as_str().and_then(|text| text.split_once(": "));
            let (Some((_, tiling)), Some(seconds)) = (tiling, row["seconds"].as_f64()) else {
                continue;
            };
            let key = Key::deserialize(row).map_err(|error| format!("{row}: {error}"))?;
            let key = Key { is_tf32: tiling.contains("tf32"), ..key };
            timings.push((key, (tiling.to_owned(), seconds)));
        }
        let mut cells = Self::default();
        for run in timings.chunk_by(|a, b| a.0 == b.0) {
            let (key, timed) = (&run[0].0, run.iter().map(|row| row.1.clone()).collect_vec());
            cells.add(key, &timed).map_err(|error| format!("{key:?}: {error}"))?;
        }
        Ok(cells)
    }

    fn add(&mut self, key: &Key, timed: &[(String, f64)]) -> Result<(), String> {
        let (product, device) = (key.product(), h100());
        match &*key.path {
            "packed" => self.packed.push(Cell::new(
                timed,
                packed::tilings(&product, &device)?,
                &packed::Weights::FITTED,
                move |tiling, weights| tiling.cycles(&product, &device, weights),
            )?),
            path @ ("register-tiled" | "aligned-large") => {
                let loads = if path == "aligned-large" { Loads::Packets } else { Loads::Elements };
                self.tiled.push(Cell::new(
                    timed,
                    tiled::tilings(&product, &device, loads)?,
                    &tiled::Weights::FITTED,
                    move |tiling, weights| tiling.cycles(&product, &device, weights),
                )?);
            }
            "tensor" => {
                let precision = if key.is_tf32 { Precision::Tf32 } else { Precision::Full };
                self.tensor.push(Cell::new(
                    timed,
                    tensor::tilings(&product, &device, precision)?,
                    &tensor::Weights::FITTED,
                    move |tiling, weights| tiling.cycles(&product, &device, weights),
                )?);
            }
            _ => {}
        }
        Ok(())
    }
}

#[test]
#[ignore = "scripts/fit runs it, with files of timings"]
fn fit_products() {
    let cells = Cells::of(&given_rows()).unwrap_or_else(|error| panic!("{error}"));
    println!("{}", report("packed", &cells.packed, packed::Weights::FITTED));
    println!("{}", report("tiled", &cells.tiled, tiled::Weights::FITTED));
    println!("{}", report("tensor", &cells.tensor, tensor::Weights::FITTED));
}

/// `weights`, with every third one tripled and every third one halved.
fn distorted<W: Parameters>(mut weights: W) -> W {
    let factors = [3.0, 1.0, 0.5].into_iter().cycle();
    weights.fields().into_iter().zip(factors).for_each(|((_, weight), factor)| *weight *= factor);
    weights
}

/// The rows of a benchmark on a GPU that follows a model exactly. `costs` gives the text of each tiling, its
/// cost with the current weights, and its true cost.
fn synthetic_rows(
    path: &str,
    sizes: &[usize],
    costs: impl Fn(&Product) -> Vec<(String, f64, f64)>,
) -> Vec<Value> {
    let cells = iproduct!(["f16", "f64", "c32"], sizes, [("plain", 100_000), ("shared-a", 300)]);
    let rows_of_cell = |(dtype, n, (form, count))| {
        let cell = json!({
            "routine": "gemm", "type": dtype, "output_type": dtype, "m": n, "n": n, "k": n,
            "form": form, "count": count, "path": path,
        });
        let all = costs(&Key::deserialize(&cell).unwrap().product());
        let first = all.into_iter().sorted_by(|a, b| a.1.total_cmp(&b.1)).take(20);
        first.map(move |(text, _, cycles)| {
            let mut row = cell.clone();
            row["implementation"] = format!("{path}: {text}").into();
            row["seconds"] = (cycles * 1e-9).into();
            row
        })
    };
    cells.flat_map(rows_of_cell).collect()
}

#[test]
fn each_model_is_recovered_from_timings_that_follow_other_weights() {
    let device = h100();
    macro_rules! check {
        ($model:ident, $path:literal, $sizes:expr $(, $option:expr)?) => {
            let (current, truth) = ($model::Weights::FITTED, distorted($model::Weights::FITTED));
            let rows = synthetic_rows($path, &$sizes, |product| {
                let tilings = $model::tilings(product, &device $(, $option)?).unwrap();
                let costs = tilings.iter().map(|tiling| {
                    let cycles = |weights| tiling.cycles(product, &device, weights);
                    (tiling.to_string(), cycles(&current), cycles(&truth))
                });
                costs.collect()
            });
            let cells = Cells::of(&rows).unwrap().$model;
            let cells = cells.iter().collect_vec();
            let [before, after] = [current, fit(&cells, current)].map(|it| regret(&cells, &it));
            assert!(before > 0.002 && after < before / 10.0, "{}: {before} became {after}", $path);
        };
    }
    check!(packed, "packed", [7, 24]);
    check!(tiled, "register-tiled", [50, 100, 333], Loads::Elements);
    check!(tensor, "tensor", [48, 100, 512], Precision::Full);
}

#[test]
fn timings_that_follow_the_current_weights_leave_them_as_they_are() {
    let (device, current) = (h100(), tiled::Weights::FITTED);
    let rows = synthetic_rows("register-tiled", &[99], |product| {
        let tilings = tiled::tilings(product, &device, Loads::Elements).unwrap();
        let costs =
            tilings.iter().map(|it| (it.to_string(), it.cycles(product, &device, &current)));
        costs.map(|(text, cycles)| (text, cycles, cycles)).collect()
    });
    let text = report("tiled", &Cells::of(&rows).unwrap().tiled, current);
    assert!(text.starts_with("tiled: 6 cells, regret 0.00% before, 0.00% after"), "{text}");
    assert!(text.contains(&format!("per_step: {:?},", current.per_step)), "{text}");
}

#[test]
fn a_tiling_that_the_planner_does_not_offer_is_an_error() {
    let rows = synthetic_rows("packed", &[8], |_| vec![("9 of 99×99".into(), 1.0, 1.0)]);
    let error = Cells::of(&rows).err().unwrap();
    assert!(error.ends_with("the planner has no tiling `9 of 99×99`"), "{error}");
}
