//! Brings a data folder from an older format to this one. See migrations/README.md.

use std::path::Path;

use crate::store::{FORMAT, Result, StoreError};

/// Takes a folder from one format to the next. It may be interrupted and run again.
pub type Step = fn(&Path) -> Result<()>;

/// The step from format 1 comes first.
pub const STEPS: &[Step] = &[];
const _: () = assert!(STEPS.len() + 1 == FORMAT as usize, "each format after the first has one step");

pub fn run(steps: &[Step], folder: &Path, found: u32, mut record: impl FnMut(u32) -> Result<()>) -> Result<()> {
    let due = steps.get(found as usize - 1..).ok_or(StoreError::NewerFormat { found })?;
    for (step, format) in due.iter().zip(found + 1..) {
        tracing::info!(format, "migrating the library");
        step(folder)?;
        record(format)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_each_step_that_succeeds_and_resumes_after_it() {
        let steps: &[Step] = &[|_| Ok(()), |_| Ok(()), |_| Err(StoreError::DiskFull)];
        let reached = |found| {
            let mut formats = Vec::new();
            let result = run(steps, Path::new("."), found, |format| {
                formats.push(format);
                Ok(())
            });
            (formats, result.is_ok())
        };
        assert_eq!(reached(1), (vec![2, 3], false));
        assert_eq!(reached(2), (vec![3], false));
        assert_eq!(reached(4), (vec![], true));
        assert_eq!(reached(5), (vec![], false));
    }
}
