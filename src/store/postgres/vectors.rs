//! Candidates for a search: from pgvector, and from the rows that it has yet to take in.

use itertools::Itertools;

use super::pool::{Binary, Connection, Parameters};
use super::rows::{self, Position};
use super::{Database, facts};
use crate::descriptor::Kind;
use crate::record::Filter;
use crate::store::{Image, Result};

/// A search reads at most this many of the newest changes that the vector table lacks.
const UNINDEXED_ROWS: usize = 4096;

/// How far the vector table has come. See migrations/postgres.
pub struct VectorState {
    pub fit: Option<Vec<u8>>,
    /// The library's revision and size when that fit was adopted.
    pub revision: i64,
    pub images: usize,
    pub(super) partitions: Vec<String>,
    pub(super) position: Position,
    pub(super) rewritten: Option<String>,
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
            position: Position::of(&row),
            rewritten: row.get("rewritten"),
            built: row.get("built"),
            probes: row.get("probes"),
            shards: row.get("shards"),
        })
    }
}

/// The images that a search still wants.
pub struct Scope<'a> {
    pub filter: &'a Filter,
    /// Pictures stored after this version are left out, so that later pages continue the same ranking.
    pub version: i64,
    pub excluded: Vec<String>,
    /// A metadata key, and its groups that need no more hits.
    pub closed_groups: Option<(&'a str, Vec<String>)>,
}

impl Scope<'_> {
    fn condition(&self, parameters: &mut Parameters) -> String {
        let mut parts = vec![facts::condition(self.filter, parameters)];
        parts.extend(self.closed_groups.iter().map(|(key, groups)| facts::outside_groups(key, groups, parameters)));
        let excluded = self.excluded.iter().filter(|id| !id.contains('\0')).cloned().collect_vec();
        parts.push(format!("id <> ALL({})", parameters.add(excluded)));
        parts.join(" AND ")
    }
}

/// A descriptor's column as its index has it.
pub(super) fn indexed_column(kind: Kind, dimensions: usize) -> String {
    format!("({}::halfvec({dimensions}))", kind.name())
}

impl Database {
    pub fn vector_state(&self) -> Result<VectorState> {
        VectorState::read(&mut self.pool.reader()?)
    }

    /// For each vector, about `count` near images' ids. Also tells whether the scope may hold more.
    pub fn propose(
        &self,
        state: &VectorState,
        scope: &Scope,
        vectors: &[(Kind, Vec<f32>, usize)],
    ) -> Result<(Vec<String>, bool)> {
        let mut parameters = Parameters::default();
        let condition = scope.condition(&mut parameters);
        let (mut parts, mut least_limit) = (Vec::new(), usize::MAX);
        for (kind, vector, count) in vectors {
            let (name, column) = (kind.name(), indexed_column(*kind, vector.len()));
            // The hash spreads the nearest evenly, give or take a few.
            let each = count.div_ceil(state.partitions.len()) + 8;
            least_limit = least_limit.min(each);
            let (vector, limit) = (parameters.add(Binary::halves(vector)), parameters.add(rows::limit(each)));
            // LIMIT reaches a foreign partition only when that is asked by name.
            for partition in &state.partitions {
                // It is also kept back when the planner expects fewer rows, as it does of most filters. The planner
                // cannot see through this subquery; the shard gets its value, and drops it.
                let veil = if state.shards.contains(partition) { " OR (SELECT false)" } else { "" };
                parts.push(format!(
                    "(SELECT id, {column} <-> {vector} FROM lookalike.{partition}
                      WHERE {name} IS NOT NULL AND ({condition}{veil}) ORDER BY 2 LIMIT {limit})"
                ));
            }
        }
        if parts.is_empty() {
            return Ok((Vec::new(), false));
        }
        let (mut connection, probes) = (self.pool.reader()?, state.probes);
        // Without the iterative scan, a filter would only thin out the probed lists.
        connection.script(&format!("SET ivfflat.iterative_scan = relaxed_order; SET ivfflat.probes = {probes}"))?;
        let rows = connection.query(&parts.join(" UNION ALL "), &parameters.list())?;
        Ok((rows.iter().map(|row| row.get(0)).unique().collect(), rows.len() >= least_limit))
    }

    /// Those of the ids that are in scope now; the vector table may be behind.
    pub fn in_scope(&self, scope: &Scope, ids: &[String]) -> Result<Vec<Image>> {
        self.scoped(scope, |parameters| format!("id = ANY({})", parameters.add(ids.to_vec())))
    }

    /// The newest images that the vector table cannot propose yet, which is all of them if it lacks a column.
    pub fn unindexed(&self, state: &VectorState, scope: &Scope, lacks_column: bool) -> Result<Vec<Image>> {
        let is_unusable = lacks_column || (state.rewritten.is_some() && state.images <= UNINDEXED_ROWS);
        let after = if is_unusable { Position::default() } else { state.position.clone() };
        self.scoped(scope, |parameters| {
            let (version, id) = (parameters.add(after.version), parameters.add(after.id));
            format!("(version, id) > ({version}, {id}) ORDER BY version DESC, id DESC LIMIT {UNINDEXED_ROWS}")
        })
    }

    fn scoped(&self, scope: &Scope, choice: impl FnOnce(&mut Parameters) -> String) -> Result<Vec<Image>> {
        let mut parameters = Parameters::default();
        let sql = format!(
            "SELECT record, descriptors FROM lookalike.images
             WHERE record IS NOT NULL AND picture_version <= {} AND {} AND {}",
            parameters.add(scope.version),
            scope.condition(&mut parameters),
            choice(&mut parameters),
        );
        self.pool.reader()?.query(&sql, &parameters.list())?.iter().map(rows::image).collect()
    }
}
