//! Brings the vector table in step with the library.

use std::sync::Arc;
use std::time::Duration;

use crate::catalog::Fit;
use crate::store::postgres::{Database, VectorColumn};
use crate::store::{self, Result};

const RETRY: Duration = Duration::from_secs(1);
/// How long to wait while another server is at it.
const TURN: Duration = Duration::from_millis(100);

/// Asks for the vector table to be rebuilt with these normalisers.
pub struct Rebuild {
    pub fit: Arc<Fit>,
    /// The revision of the table that was found wanting; another server may have replaced it since.
    pub replaces: i64,
    pub revision: i64,
}

/// Works until nothing is left to do, or something fails.
pub fn run(database: &Database, mut rebuild: Option<Rebuild>) {
    loop {
        match step(database, &mut rebuild) {
            Ok(true) => {}
            Ok(false) if rebuild.is_none() => return,
            Ok(false) => std::thread::sleep(TURN),
            Err(error) => {
                tracing::warn!(%error, "the vector table could not be updated");
                return std::thread::sleep(RETRY);
            }
        }
    }
}

/// The names of the columns of `fit` that the vector table does not have in that version.
pub fn lacking_columns<'a>(indexed: Option<&[u8]>, fit: &'a Fit) -> Result<Vec<&'a str>> {
    let Some(indexed) = indexed.map(store::decode::<Fit>).transpose()? else { return Ok(Vec::new()) };
    let lacking = fit.columns().iter().filter(|column| !indexed.columns().contains(column));
    Ok(lacking.map(|column| &*column.descriptor.name).collect())
}

/// Returns whether there is more to do at once.
fn step(database: &Database, rebuild: &mut Option<Rebuild>) -> Result<bool> {
    let Some(mut indexing) = database.indexing()? else { return Ok(false) };
    if let Some(Rebuild { fit, replaces, revision }) = rebuild.take() {
        let lacking = lacking_columns(indexing.state.fit.as_deref(), &fit)?;
        if !lacking.is_empty() || (indexing.state.revision == replaces && !indexing.is_rebuilding()) {
            indexing.start_rebuild(&store::encode(&*fit), &lacking, revision)?;
            return Ok(true);
        }
    }
    let Some(fit) = indexing.state.fit.as_deref().map(store::decode::<Fit>).transpose()? else { return Ok(false) };
    let columns = vector_columns(&fit);
    if indexing.follow(&columns)? {
        return Ok(true);
    }
    indexing.rebuild(&columns)?;
    Ok(indexing.is_rebuilding())
}

fn vector_columns(fit: &Fit) -> Vec<VectorColumn<'_>> {
    let columns = fit.columns().iter().enumerate().map(|(place, column)| VectorColumn {
        name: &column.descriptor.name,
        descriptor: column.id,
        dimensions: column.descriptor.dimensions,
        embed: Box::new(move |raw| {
            let mut vector = fit.normalize(place, raw);
            fit.metric(place).embed(&mut vector);
            vector
        }),
    });
    columns.collect()
}
