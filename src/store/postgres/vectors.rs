//! Candidates for a search: from pgvector, and from the rows that it has yet to take in.

use itertools::Itertools;
use pgvector::HalfVector;

use super::entries::limit;
use super::pool::{Connection, Parameters};
use super::{Database, filters, lookup};
use crate::record::{Filter, ImageNumber};
use crate::store::Result;
use crate::store::images::{Described, PAGE, Parts};

/// A search reads at most this many of the newest changes that the vector table lacks.
const UNINDEXED_ROWS: usize = 4096;

/// A place in the order in which images were last changed.
#[derive(Clone, Copy, Default)]
pub(super) struct ChangeCursor {
    pub version: i64,
    pub number: i64,
}

/// How far the vector table has come. See migrations/postgres.
pub struct VectorState {
    pub fit: Option<Vec<u8>>,
    /// The library's revision and size when that fit was adopted.
    pub revision: i64,
    pub images: usize,
    pub(super) partitions: Vec<String>,
    pub(super) position: ChangeCursor,
    pub(super) rewritten: Option<i64>,
    pub(super) built: Option<i32>,
    probes: i32,
    /// The partitions that are foreign tables.
    pub(super) shards: Vec<String>,
}

impl VectorState {
    pub(super) fn read(connection: &mut Connection) -> Result<Self> {
        let sql = "SELECT *, ARRAY(SELECT relname::text FROM pg_inherits JOIN pg_class ON oid = inhrelid
            WHERE inhparent = 'lookalike.vectors'::regclass AND relkind = 'f') AS shards FROM lookalike.vector_state";
        let row = connection.row(sql, &[])?;
        Ok(Self {
            fit: row.get("fit"),
            revision: row.get("revision"),
            images: row.get::<_, i64>("images") as usize,
            partitions: row.get("partitions"),
            position: ChangeCursor { version: row.get("version"), number: row.get("number") },
            rewritten: row.get("rewritten"),
            built: row.get("built"),
            probes: row.get("probes"),
            shards: row.get("shards"),
        })
    }
}

/// The images that a search still wants.
pub struct Eligible<'a> {
    pub filter: &'a Filter,
    /// Pictures stored after this version are left out, so that later pages continue the same ranking.
    pub version: i64,
    pub excluded: Vec<String>,
    /// A metadata key, and its groups that need no more hits.
    pub closed_groups: Option<(&'a str, Vec<String>)>,
}

impl Eligible<'_> {
    fn condition(&self, parameters: &mut Parameters) -> String {
        let mut parts = vec![filters::condition(self.filter, parameters)];
        if let Some((key, groups)) = &self.closed_groups {
            parts.push(filters::outside_groups(key, groups, parameters));
        }
        let excluded = self.excluded.iter().filter(|id| !id.contains('\0')).cloned().collect_vec();
        parts.push(format!("id <> ALL({})", parameters.add(excluded)));
        parts.join(" AND ")
    }
}

/// Asks for about `count` images near a vector.
pub struct CandidateRequest<'a> {
    pub descriptor: &'a str,
    pub vector: Vec<f32>,
    pub count: usize,
}

pub struct Proposal {
    pub ids: Vec<String>,
    /// Whether more may be eligible.
    pub has_more: bool,
}

/// A descriptor's column as its index has it.
pub(super) fn indexed_column(name: &str, dimensions: usize) -> String {
    format!("({name}::halfvec({dimensions}))")
}

impl Database {
    pub fn vector_state(&self) -> Result<VectorState> {
        VectorState::read(&mut self.pool.reader()?)
    }

    pub fn propose(&self, state: &VectorState, eligible: &Eligible, probes: &[CandidateRequest]) -> Result<Proposal> {
        let mut parameters = Parameters::default();
        let condition = eligible.condition(&mut parameters);
        let mut parts = Vec::new();
        let mut least_limit = usize::MAX;
        for CandidateRequest { descriptor, vector, count } in probes {
            let column = indexed_column(descriptor, vector.len());
            // The hash spreads the nearest evenly, give or take a few.
            let each = count.div_ceil(state.partitions.len()) + 8;
            least_limit = least_limit.min(each);
            let vector = parameters.add(HalfVector::from_f32_slice(vector));
            let limit = parameters.add(limit(each));
            // LIMIT reaches a foreign partition only when that is asked by name.
            for partition in &state.partitions {
                // It is also kept back when the planner expects fewer rows, as it does of most filters. The planner
                // cannot see through this subquery; the shard gets its value, and drops it.
                let veil = if state.shards.contains(partition) { " OR (SELECT false)" } else { "" };
                parts.push(format!(
                    "(SELECT id, {column} <-> {vector} FROM lookalike.{partition}
                      WHERE {descriptor} IS NOT NULL AND ({condition}{veil}) ORDER BY 2 LIMIT {limit})"
                ));
            }
        }
        if parts.is_empty() {
            return Ok(Proposal { ids: Vec::new(), has_more: false });
        }
        let mut connection = self.pool.reader()?;
        // Without the iterative scan, a filter would only thin out the probed lists.
        let lists = state.probes;
        connection.script(&format!("SET ivfflat.iterative_scan = relaxed_order; SET ivfflat.probes = {lists}"))?;
        let rows = connection.query(&parts.join(" UNION ALL "), &parameters.list())?;
        Ok(Proposal { ids: rows.iter().map(|row| row.get(0)).unique().collect(), has_more: rows.len() >= least_limit })
    }

    /// Those of the ids that are eligible now; the vector table may be behind.
    pub fn among(&self, eligible: &Eligible, ids: &[String], wanted: Parts) -> Result<Vec<Described>> {
        self.eligible(eligible, wanted, |parameters| format!("id = ANY({})", parameters.add(ids.to_vec())))
    }

    /// In the order of their numbers.
    pub fn next_page(&self, eligible: &Eligible, after: Option<ImageNumber>, wanted: Parts) -> Result<Vec<Described>> {
        let after = after.map_or(-1, |number| number.0.cast_signed());
        self.eligible(eligible, wanted, |parameters| {
            format!("number > {} ORDER BY number LIMIT {PAGE}", parameters.add(after))
        })
    }

    /// The newest images that the vector table cannot propose yet, which is all of them if it lacks a column.
    pub fn unindexed(
        &self,
        state: &VectorState,
        eligible: &Eligible,
        lacks_column: bool,
        wanted: Parts,
    ) -> Result<Vec<Described>> {
        let is_unusable = lacks_column || (state.rewritten.is_some() && state.images <= UNINDEXED_ROWS);
        let after = if is_unusable { ChangeCursor::default() } else { state.position };
        self.eligible(eligible, wanted, |parameters| {
            let version = parameters.add(after.version);
            let number = parameters.add(after.number);
            format!(
                "(version, number) > ({version}, {number}) ORDER BY version DESC, number DESC LIMIT {UNINDEXED_ROWS}"
            )
        })
    }

    fn eligible(
        &self,
        eligible: &Eligible,
        wanted: Parts,
        choice: impl FnOnce(&mut Parameters) -> String,
    ) -> Result<Vec<Described>> {
        let mut parameters = Parameters::default();
        let choice = format!(
            "picture_version <= {} AND {} AND {}",
            parameters.add(eligible.version),
            eligible.condition(&mut parameters),
            choice(&mut parameters),
        );
        lookup::select(&mut self.pool.reader()?, &choice, &parameters, wanted)
    }
}
