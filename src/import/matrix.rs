//! A `.npy` file with a vector for each row of the sheet.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use half::f16;
use ndarray::{Array2, ShapeBuilder};
use npyz::{NpyFile, Order};

use crate::descriptor::{Descriptor, Name};
use crate::sheet::Sheet;

pub struct Matrix {
    pub name: Name,
    numbers: Array2<f32>,
}

impl Matrix {
    /// Checks every row, so that a faulty one stops the import before anything is sent.
    pub fn read(path: &Path, descriptor: &Descriptor, sheet: &Sheet) -> Result<Self> {
        let file =
            NpyFile::new(BufReader::new(File::open(path)?)).context("it is no .npy file; numpy.save writes one")?;
        let Descriptor { name, dimensions, .. } = descriptor;
        let rows = sheet.rows.len();
        let &[found_rows, found_dimensions] = file.shape() else {
            bail!("its shape is {:?}; save a matrix with a row for each image", file.shape());
        };
        ensure!(found_rows == rows as u64, "it has {found_rows} rows, and the metadata file has {rows}");
        ensure!(
            found_dimensions == *dimensions as u64,
            "its rows have {found_dimensions} numbers, where `{name}` takes {dimensions}"
        );
        let shape = (rows, *dimensions).set_f(file.order() == Order::Fortran);
        let mut numbers = Array2::from_shape_vec(shape, read_numbers(file)?)?;
        if !numbers.is_standard_layout() {
            numbers = numbers.as_standard_layout().into_owned();
        }
        let matrix = Self { name: name.clone(), numbers };
        for (index, (_, row)) in sheet.rows.iter().enumerate() {
            let checked = matrix.vector(index).map_or(Ok(()), |vector| descriptor.check(vector));
            checked.map_err(|fault| anyhow!("row {index}, for {:?}, {fault}", row.id))?;
        }
        Ok(matrix)
    }

    /// `None` for a row of NaN, which is how an export says that there is none.
    pub fn vector(&self, index: usize) -> Option<&[f32]> {
        self.numbers.row(index).to_slice().filter(|row| !row.iter().all(|number| number.is_nan()))
    }
}

fn read_numbers(file: NpyFile<BufReader<File>>) -> Result<Vec<f32>> {
    let kind = file.dtype().descr();
    match kind.trim_matches(['\'', '<', '>', '=']) {
        "f2" => read_as(file, f16::to_f32),
        "f4" => read_as(file, |number: f32| number),
        "f8" => read_as(file, |number: f64| number as f32),
        _ => bail!("it holds {kind}; save float16, float32 or float64"),
    }
}

fn read_as<T: npyz::Deserialize>(file: NpyFile<BufReader<File>>, convert: fn(T) -> f32) -> Result<Vec<f32>> {
    let mut numbers = Vec::with_capacity(file.len() as usize);
    for number in file.data()? {
        numbers.push(convert(number.context("it is cut short")?));
    }
    Ok(numbers)
}
