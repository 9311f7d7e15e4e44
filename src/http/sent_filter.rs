//! A filter from a request, which cannot be used before the caller's right to it has been checked.

use serde::Deserialize;

use super::access::Caller;
use super::problem::Problem;
use crate::record::Filter;

#[derive(Deserialize)]
#[serde(transparent)]
pub struct SentFilter(Filter);

impl SentFilter {
    pub fn admit(self, caller: Caller) -> Result<Filter, Problem> {
        if self.0.tests_exif() {
            caller.check_sees_exif()?;
        }
        Ok(self.0)
    }

    /// Without one, every image passes.
    pub fn admit_any(sent: Option<Self>, caller: Caller) -> Result<Filter, Problem> {
        sent.map_or_else(|| Ok(Filter::default()), |sent| sent.admit(caller))
    }
}
