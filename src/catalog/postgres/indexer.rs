//! The thread that keeps the vector table in step with the library.

use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::Duration;

use itertools::Itertools;

use crate::catalog::Fit;
use crate::descriptor::Kind;
use crate::store::postgres::Database;
use crate::store::{self, Result, Vector};

const RETRY: Duration = Duration::from_secs(1);
const TURN: Duration = Duration::from_millis(100);

/// Asks for the vector table to be rebuilt with these normalisers.
pub struct Rebuild {
    pub fit: Arc<Fit>,
    /// The revision of the table that was found wanting; another server may have replaced it since.
    pub replaces: i64,
    /// The normalisers are about to change, so another rebuild is due once they have.
    pub is_provisional: bool,
}

/// Works whenever it is woken, until the sender is dropped.
pub fn run(database: &Database, orders: &Receiver<Option<Rebuild>>) {
    for mut rebuild in orders {
        loop {
            match step(database, &mut rebuild) {
                Ok(true) => {}
                Ok(false) if rebuild.is_none() => break,
                Ok(false) => std::thread::sleep(TURN),
                Err(error) => {
                    tracing::warn!(%error, "the vector table could not be updated");
                    std::thread::sleep(RETRY);
                    break;
                }
            }
        }
    }
}

/// The columns of `fit` that the vector table does not have in that version.
pub fn lacking_columns(indexed: Option<&[u8]>, fit: &Fit) -> Result<Vec<Kind>> {
    let Some(indexed) = indexed.map(store::decode::<Fit>).transpose()? else { return Ok(Vec::new()) };
    Ok(fit.columns().filter(|column| !indexed.columns().contains(column)).map(|column| column.kind).collect())
}

/// Returns whether there is more to do at once.
fn step(database: &Database, rebuild: &mut Option<Rebuild>) -> Result<bool> {
    let Some(mut indexing) = database.indexing()? else { return Ok(false) };
    if let Some(Rebuild { fit, replaces, is_provisional }) = rebuild.take() {
        let lacking = lacking_columns(indexing.state.fit.as_deref(), &fit)?;
        if !lacking.is_empty() || (indexing.state.revision == replaces && !indexing.is_rebuilding()) {
            indexing.start_rebuild(&store::encode(&*fit), &lacking, is_provisional)?;
            return Ok(true);
        }
    }
    let Some(fit) = indexing.state.fit.as_deref().map(store::decode::<Fit>).transpose()? else { return Ok(false) };
    let embed = |kind: Kind, vectors: &[Vector]| {
        let mut vector = fit.normalize(kind, vectors)?;
        fit.metric(kind).embed(&mut vector);
        Some(vector)
    };
    if indexing.follow(&embed)? {
        return Ok(true);
    }
    indexing.rebuild(&embed, &fit.columns().map(|column| (column.kind, column.dimensions)).collect_vec())?;
    Ok(indexing.is_rebuilding())
}
