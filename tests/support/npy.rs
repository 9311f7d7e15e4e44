//! Matrices as NumPy saves them.

use npyz::{AutoSerialize, NpyFile, Order, WriteOptions, WriterBuilder};

/// The numbers are in the file's own order.
pub fn write<T: AutoSerialize>(shape: [usize; 2], order: Order, numbers: impl IntoIterator<Item = T>) -> Vec<u8> {
    let mut bytes = Vec::new();
    let options = WriteOptions::new().default_dtype().order(order).shape(&shape.map(|length| length as u64));
    let mut writer = options.writer(&mut bytes).begin_nd().unwrap();
    writer.extend(numbers).unwrap();
    writer.finish().unwrap();
    bytes
}

pub fn rows(bytes: &[u8]) -> Vec<Vec<f32>> {
    let file = NpyFile::new(bytes).unwrap();
    let dimensions = file.shape()[1] as usize;
    file.into_vec().unwrap().chunks(dimensions).map(<[f32]>::to_vec).collect()
}
