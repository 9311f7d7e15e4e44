//! Writes the vector table, one step at a time, under a lock that one server holds at a time.
//!
//! Shards do not commit atomically with the database that holds the library, so every step can safely be done twice.

use itertools::Itertools;

use super::pool::{Binary, Connection, Lock, Parameters, UNHURRIED};
use super::rows::{self, PAGE, Position};
use super::vectors::{VectorState, indexed_column};
use super::{Database, Records, facts};
use crate::descriptor::Kind;
use crate::store::{Change, Image, Result, Vector};

/// A smaller partition is read whole, which is quick and exact.
const INDEXED_ROWS: usize = 1000;
/// Training takes memory in proportion to the square of this.
const MOST_LISTS: usize = 2000;

/// An image's vector for a column, if it has one.
pub type Embed<'a> = &'a dyn Fn(Kind, &[Vector]) -> Option<Vec<f32>>;

pub struct Indexing<'a> {
    database: &'a Database,
    connection: Connection<'a>,
    pub state: VectorState,
}

impl Database {
    /// `None` while another server is at it.
    pub fn indexing(&self) -> Result<Option<Indexing<'_>>> {
        let mut connection = self.pool.connection()?.between("", "ROLLBACK; SELECT pg_advisory_unlock_all()")?;
        if !connection.row(&format!("SELECT pg_try_advisory_lock({})", Lock::Indexing), &[])?.get::<_, bool>(0) {
            return Ok(None);
        }
        let state = VectorState::read(&mut connection)?;
        Ok(Some(Indexing { database: self, connection: connection.patience(UNHURRIED), state }))
    }
}

impl Indexing<'_> {
    pub fn is_rebuilding(&self) -> bool {
        self.state.rewritten.is_some() || self.state.built.is_some()
    }

    /// Starts to rewrite the rows for `fit` and then to train the indexes anew. The `replaced` columns held another
    /// model's or version's vectors, which cannot stand beside the new ones. A provisional table starts out as if half
    /// of the library had changed since.
    pub fn start_rebuild(&mut self, fit: &[u8], replaced: &[Kind], is_provisional: bool) -> Result<()> {
        for name in replaced.iter().map(|kind| kind.name()) {
            for partition in self.state.partitions.clone() {
                let index = format!("lookalike.{partition}_{name}");
                let drop = format!("DROP INDEX IF EXISTS {index}, {index}_new");
                let clear = format!("UPDATE lookalike.{partition} SET {name} = NULL WHERE {name} IS NOT NULL");
                self.run_at(&partition, &[drop, clear])?;
            }
        }
        let sql = "UPDATE lookalike.vector_state SET fit = $1, built = 0,
            rewritten = CASE WHEN fit <> $1 THEN '' ELSE rewritten END,
            (revision, images) = (SELECT revision - $2::bool::int * (images + 1) / 2, images FROM lookalike.library)";
        self.connection.query(sql, &[&fit, &is_provisional]).map(drop)
    }

    /// Takes in the next page of changes. Returns whether more are waiting.
    pub fn follow(&mut self, embed: Embed) -> Result<bool> {
        let changed = rows::changed(&mut self.connection, &self.state.position, i64::MAX)?;
        let Some(Position { version, id }) = changed.last().map(Position::of) else { return Ok(false) };
        let mut images = Vec::new();
        for row in &changed {
            if let Change::Put(image) = rows::change(row)? {
                images.push(image);
            }
        }
        self.replace(&changed.iter().map(|row| row.get("id")).collect_vec(), &images, embed)?;
        self.connection.query("UPDATE lookalike.vector_state SET version = $1, id = $2", &[&version, &id])?;
        Ok(changed.len() == PAGE as usize)
    }

    /// Rewrites a page of rows or builds one index, if a rebuild is under way. `columns` have their dimensions.
    pub fn rebuild(&mut self, embed: Embed, columns: &[(Kind, usize)]) -> Result<()> {
        if let Some(after) = &self.state.rewritten {
            let images = self.database.page(after, PAGE as usize)?;
            let ids = images.iter().map(|image| &*image.record.id).collect_vec();
            self.replace(&ids, &images, embed)?;
            let last = ids.get(PAGE as usize - 1);
            self.connection.query("UPDATE lookalike.vector_state SET rewritten = $1", &[&last])?;
        } else if let Some(built) = self.state.built {
            let rows = self.state.images / self.state.partitions.len();
            let next = columns.iter().cartesian_product(self.state.partitions.clone()).nth(built as usize);
            let next = next.filter(|_| rows >= INDEXED_ROWS);
            if let Some((column, partition)) = &next {
                self.build(partition, **column, rows.isqrt().min(MOST_LISTS))?;
            }
            self.connection.query("UPDATE lookalike.vector_state SET built = $1", &[&next.map(|_| built + 1)])?;
        }
        Ok(())
    }

    fn replace(&mut self, ids: &[&str], images: &[Image], embed: Embed) -> Result<()> {
        let mut parameters = Parameters::default();
        let insert = format!(
            "INSERT INTO lookalike.vectors (id, facts, {}) SELECT * FROM unnest({}::text[], {}::jsonb[], {})",
            Kind::ALL.map(Kind::name).join(", "),
            parameters.add(images.iter().map(|image| image.record.id.to_string()).collect_vec()),
            parameters.add(images.iter().map(|image| facts::of(&image.record)).collect_vec()),
            (Kind::ALL.into_iter())
                .map(|kind| images.iter().map(move |image| Some(Binary::halves(&embed(kind, &image.vectors)?))))
                .map(|column| format!("{}::halfvec[]", parameters.add(column.collect_vec())))
                .join(", "),
        );
        self.connection.script("BEGIN")?;
        self.connection.query("DELETE FROM lookalike.vectors WHERE id = ANY($1)", &[&ids])?;
        self.connection.query(&insert, &parameters.list())?;
        self.connection.script("COMMIT")
    }

    /// The old index serves until the new one is ready.
    fn build(&mut self, partition: &str, (kind, dimensions): (Kind, usize), lists: usize) -> Result<()> {
        let (index, column) = (format!("{partition}_{}", kind.name()), indexed_column(kind, dimensions));
        tracing::info!(index, lists, "building a pgvector index");
        let statements = [
            format!("DROP INDEX CONCURRENTLY IF EXISTS lookalike.{index}_new"),
            "SET maintenance_work_mem = '2GB'".into(),
            format!(
                "CREATE INDEX CONCURRENTLY {index}_new ON lookalike.{partition}
                 USING ivfflat ({column} halfvec_l2_ops) WITH (lists = {lists})"
            ),
            "RESET maintenance_work_mem".into(),
            format!("DROP INDEX CONCURRENTLY IF EXISTS lookalike.{index}"),
            format!("ALTER INDEX lookalike.{index}_new RENAME TO {index}"),
            format!("ANALYZE lookalike.{partition} (id, facts, {})", kind.name()),
        ];
        self.run_at(partition, &statements)?;
        if kind == Kind::Classic && self.state.shards.iter().any(|shard| shard == partition) {
            // Nothing else tells this database how large a shard has become.
            self.connection.script(&format!("ANALYZE lookalike.{partition} (id)"))?;
        }
        Ok(())
    }

    /// Runs statements in the database that holds a partition's rows.
    fn run_at(&mut self, partition: &str, statements: &[String]) -> Result<()> {
        let sql = "SELECT srvname::text FROM pg_foreign_table JOIN pg_foreign_server ON oid = ftserver
            WHERE ftrelid = to_regclass('lookalike.' || $1)";
        match self.connection.query(sql, &[&partition])?.pop().map(|row| row.get::<_, String>(0)) {
            Some(server) => self.connection.query("CALL lookalike.run_on($1, $2)", &[&server, &statements]).map(drop),
            None => statements.iter().try_for_each(|statement| self.connection.script(statement)),
        }
    }
}
