//! What a server without a table asks the database in its place.

use std::collections::HashMap;
use std::sync::Arc;

use itertools::Itertools;
use tokio_postgres::Row;

use super::entries::{PAGE, limit};
use super::pool::{Connection, PROMPT, Parameters};
use super::{Database, filters, packing};
use crate::record::{ContentHash, Filter, Holding, Image, ImageNumber, Label, Position, Record, Sorting};
use crate::store::images::{Described, Parts};
use crate::store::schema::{self, Counters, DescriptorId};
use crate::store::{Result, StoreError, decode};

/// The library's counts at one version.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Overview {
    pub version: i64,
    pub images: usize,
    pub revision: u64,
    /// How many images have each descriptor.
    pub described: HashMap<DescriptorId, usize>,
    /// Whether the vector table has changes to take in, or is being rebuilt.
    pub is_indexing: bool,
    /// The library's revision and size when the vector table was last rebuilt; the first is negative before that.
    pub indexed_revision: i64,
    pub indexed_images: usize,
}

impl Database {
    pub fn overview(&self) -> Result<Overview> {
        let sql = "SELECT library.*, state.revision AS indexed_revision, state.images AS indexed_images,
                (SELECT value FROM lookalike.entries WHERE collection = 0 AND key = $1) AS counters,
                state.fit IS NULL OR rewritten IS NOT NULL OR built IS NOT NULL OR coalesce((
                    SELECT (version, number) > (state.version, state.number) FROM lookalike.images
                    ORDER BY version DESC, number DESC LIMIT 1), false) AS is_indexing,
                descriptor, counts.images AS described
            FROM lookalike.library CROSS JOIN lookalike.vector_state AS state
                LEFT JOIN lookalike.descriptor_counts AS counts ON true
            WHERE library.collection = 0";
        let rows = self.pool.connection()?.patience(PROMPT).query(sql, &[&schema::counters().key.bytes()])?;
        let count = |row: &Row, name: &str| row.get::<_, i64>(name) as usize;
        let described = rows.iter().filter_map(|row| {
            let descriptor: Option<i64> = row.get("descriptor");
            Some((DescriptorId(descriptor?.cast_unsigned()), count(row, "described")))
        });
        let row = rows.first().ok_or_else(|| StoreError::damaged("lookalike.vector_state is empty"))?;
        let counters: Option<Counters> = row.get::<_, Option<&[u8]>>("counters").map(decode).transpose()?;
        Ok(Overview {
            version: row.get("version"),
            images: count(row, "images"),
            revision: counters.unwrap_or_default().revision,
            described: described.collect(),
            is_indexing: row.get("is_indexing"),
            indexed_revision: row.get("indexed_revision"),
            indexed_images: count(row, "indexed_images"),
        })
    }

    pub fn images_by_id(&self, ids: &[&str], wanted: Parts) -> Result<Vec<Option<Described>>> {
        let mut images = Vec::with_capacity(ids.len());
        for ids in ids.chunks(PAGE) {
            let mut parameters = Parameters::default();
            let valid = ids.iter().filter(|id| !id.contains('\0')).map(|&id| id.to_owned()).collect_vec();
            let choice = format!("id = ANY({})", parameters.add(valid));
            let found = select(&mut self.pool.reader()?, &choice, &parameters, wanted)?;
            let found: HashMap<&str, &Described> = found.iter().map(|image| (&*image.record.id, image)).collect();
            images.extend(ids.iter().map(|id| found.get(id).map(|&image| image.clone())));
        }
        Ok(images)
    }

    pub fn holds_picture(&self, hash: &ContentHash, holding: Holding) -> Result<bool> {
        holds_picture(&mut self.pool.reader()?, hash, holding)
    }

    pub fn filed_under(&self, keys: &[u32]) -> Result<Vec<Arc<Image>>> {
        let mut parameters = Parameters::default();
        let choice = format!(
            "number IN (SELECT number FROM lookalike.fingerprint_keys WHERE key = ANY({})) ORDER BY number",
            parameters.add(keys.iter().map(|key| key.cast_signed()).collect_vec()),
        );
        let images = select(&mut self.pool.reader()?, &choice, &parameters, Parts::vectors(&[]))?;
        Ok(images.into_iter().map(|image| image.record.image).collect())
    }

    pub fn list(&self, filter: &Filter, after: &str, count: usize) -> Result<Vec<Record>> {
        let mut parameters = Parameters::default();
        let choice = format!(
            "{} AND id > {} ORDER BY id LIMIT {}",
            filters::condition(filter, &mut parameters),
            parameters.add(before_nul(after)),
            parameters.add(limit(count)),
        );
        self.records(&choice, &parameters)
    }

    pub fn sorted(&self, filter: &Filter, sorting: &Sorting, count: usize) -> Result<Vec<Position>> {
        let mut parameters = Parameters::default();
        let (order, later) = if sorting.is_descending { ("DESC", "<") } else { ("ASC", ">") };
        let term = sorting.terms().map_or("NULL::bytea".to_owned(), |[low, high]| {
            let [low, high] = [low, high].map(|edge| parameters.add(edge.at));
            format!(
                "(SELECT substring(convert_to(one, 'UTF8') FOR {}) FROM jsonb_array_elements_text({}) AS one
                  WHERE one COLLATE \"C\" >= {low} AND one COLLATE \"C\" < {high} ORDER BY 1 {order} LIMIT 1)",
                Sorting::TERM_BYTES,
                filters::column_of(sorting.origin()),
            )
        });
        let matching = format!(
            "SELECT {term} AS term, id FROM lookalike.images WHERE id IS NOT NULL AND {}",
            filters::condition(filter, &mut parameters)
        );
        // No collation that every server has orders ids naturally.
        if sorting.is_natural {
            let compare = |one: &Position, other: &Position| {
                sorting.compare((one.term.as_deref(), &one.id), (other.term.as_deref(), &other.id))
            };
            let is_later = |one: &Position| sorting.after.as_ref().is_none_or(|after| compare(one, after).is_gt());
            let all = self.positions(&matching, &parameters)?;
            return Ok(sorting.page(all.into_iter().filter(is_later), count, compare));
        }
        let after = sorting.after.as_ref().map_or("true".to_owned(), |after| {
            let term = parameters.add(after.term.clone());
            let id = parameters.add(before_nul(&after.id));
            format!(
                "CASE WHEN term IS NOT DISTINCT FROM {term} THEN id {later} {id}
                 ELSE term IS NULL OR term {later} {term} END"
            )
        });
        let sql = format!(
            "WITH matching AS MATERIALIZED ({matching})
             SELECT * FROM matching WHERE {after} ORDER BY term {order} NULLS LAST, id {order} LIMIT {} OFFSET {}",
            parameters.add(limit(count)),
            parameters.add(limit(sorting.offset)),
        );
        self.positions(&sql, &parameters)
    }

    fn positions(&self, sql: &str, parameters: &Parameters) -> Result<Vec<Position>> {
        let rows = self.pool.reader()?.query(sql, &parameters.list())?;
        Ok(rows.iter().map(|row| Position { term: row.get(0), id: row.get(1) }).collect())
    }

    pub fn count(&self, filter: &Filter) -> Result<usize> {
        let mut parameters = Parameters::default();
        let condition = filters::condition(filter, &mut parameters);
        let sql = format!("SELECT count(*) FROM lookalike.images WHERE id IS NOT NULL AND {condition}");
        Ok(self.pool.reader()?.row(&sql, &parameters.list())?.get::<_, i64>(0) as usize)
    }

    pub fn with_lowest_hashes(&self, filter: &Filter, count: usize) -> Result<Vec<Record>> {
        let mut parameters = Parameters::default();
        let condition = filters::condition(filter, &mut parameters);
        let choice = format!("{condition} ORDER BY hash LIMIT {}", parameters.add(limit(count)));
        self.records(&choice, &parameters)
    }

    /// Every label with its count, or only the one with this key.
    pub fn labels(&self, key: Option<&str>) -> Result<Vec<(Label, usize)>> {
        let sql = "SELECT label, images FROM lookalike.label_counts WHERE $1::text IS NULL OR key = $1 ORDER BY key";
        let rows = self.pool.reader()?.query(sql, &[&key])?;
        Ok(rows.iter().map(|row| (Label::stored(row.get(0)), row.get::<_, i64>(1) as usize)).collect())
    }

    fn records(&self, choice: &str, parameters: &Parameters) -> Result<Vec<Record>> {
        let images = select(&mut self.pool.reader()?, choice, parameters, Parts::all(&[]))?;
        Ok(images.into_iter().map(|image| image.record).collect())
    }
}

/// PostgreSQL refuses NUL. No id holds one, so what comes before it gives the same order.
fn before_nul(id: &str) -> String {
    id.split('\0').next().unwrap_or_default().to_owned()
}

pub fn holds_picture(connection: &mut Connection, hash: &ContentHash, holding: Holding) -> Result<bool> {
    let sql = "SELECT EXISTS (SELECT FROM lookalike.images WHERE hash = $1 AND id IS NOT NULL AND (is_copied IS NOT FALSE OR $2))";
    Ok(connection.row(sql, &[&&hash.as_bytes()[..], &(holding == Holding::Any)])?.get(0))
}

/// The images that `choice` picks from `lookalike.images`, in its order. One statement sees all parts at one moment.
pub fn select(
    connection: &mut Connection,
    choice: &str,
    parameters: &Parameters,
    wanted: Parts,
) -> Result<Vec<Described>> {
    let keys = wanted.all_keys(ImageNumber(0));
    let mut columns = keys.iter().map(|key| {
        let prefix = &key.bytes()[..key.bytes().len() - size_of::<ImageNumber>()];
        let hex = prefix.iter().map(|byte| format!("{byte:02x}")).join("");
        let number = if packing::is_packed(key) { format!("number - number % {}", packing::CELLS) } else { "number".into() };
        format!("(SELECT value FROM lookalike.entries WHERE collection = 0 AND key = decode('{hex}', 'hex') || int8send({number}))")
    });
    let sql = format!(
        "SELECT {}, number FROM (SELECT number FROM lookalike.images WHERE id IS NOT NULL AND {choice}) AS chosen",
        columns.join(", ")
    );
    let rows = connection.query(&sql, &parameters.list())?;
    let assemble = |row: &Row| {
        let keys = wanted.all_keys(ImageNumber(row.get::<_, i64>(keys.len()).cast_unsigned()));
        let values = keys.iter().enumerate().map(|(column, key)| packing::value_in(row.get(column), key));
        wanted.assemble(values.collect::<Result<Vec<_>>>()?.into_iter())
    };
    rows.iter().filter_map(|row| assemble(row).transpose()).collect()
}
