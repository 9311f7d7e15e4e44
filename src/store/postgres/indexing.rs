//! Writes the vector table, one step at a time, under a lock that one server holds at a time.
//!
//! Shards do not commit atomically with the database that holds the library, so every step can safely be done twice.

use itertools::Itertools;
use pgvector::HalfVector;

use super::entries::{PAGE, limit};
use super::pool::{Connection, Lock, Parameters, UNHURRIED};
use super::vectors::{VectorState, indexed_column};
use super::{Database, lookup, migrate};
use crate::store::Result;
use crate::store::images::Parts;
use crate::store::schema::{DescriptorId, Vector};

/// A smaller partition is read whole, which is quick and exact.
const INDEXED_ROWS: usize = 1000;
/// Training takes memory in proportion to the square of this.
const MOST_LISTS: usize = 2000;

/// A column of the vector table, and how a raw vector gets there.
pub struct VectorColumn<'a> {
    pub name: &'a str,
    pub descriptor: DescriptorId,
    pub dimensions: usize,
    pub embed: Box<Embed<'a>>,
}

type Embed<'a> = dyn Fn(&Vector) -> Vec<f32> + 'a;

pub struct Indexing {
    connection: Connection,
    pub state: VectorState,
}

impl Database {
    /// `None` while another server is at it.
    pub fn indexing(&self) -> Result<Option<Indexing>> {
        let mut connection = self.pool.connection()?.between("", "ROLLBACK; SELECT pg_advisory_unlock_all()")?;
        if !connection.row(&format!("SELECT pg_try_advisory_lock({})", Lock::Indexing), &[])?.get::<_, bool>(0) {
            return Ok(None);
        }
        let state = VectorState::read(&mut connection)?;
        Ok(Some(Indexing { connection: connection.patience(UNHURRIED), state }))
    }

    /// Does not wait for an `--index postgres` server to take in the deletions, since none may be running.
    pub(super) fn remove_departed_vectors(&self) -> Result<()> {
        let mut transaction = self.pool.connection()?.begin()?.patience(UNHURRIED);
        if !migrate::exists(&mut transaction, "vector_state")? {
            return Ok(());
        }
        transaction.script(&format!("SELECT pg_advisory_xact_lock({})", Lock::Indexing))?;
        let departed = "SELECT ARRAY(SELECT number FROM lookalike.images
            WHERE id IS NULL AND version >= (SELECT version FROM lookalike.vector_state))";
        let numbers: Vec<i64> = transaction.row(departed, &[])?.get(0);
        transaction.query("DELETE FROM lookalike.vectors WHERE number = ANY($1)", &[&numbers])?;
        transaction.commit()
    }
}

impl Indexing {
    pub fn is_rebuilding(&self) -> bool {
        self.state.rewritten.is_some() || self.state.built.is_some()
    }

    /// Starts to rewrite the rows for `fit` and then to train the indexes anew. The `replaced` columns held another
    /// model's or version's vectors, which cannot stand beside the new ones.
    pub fn start_rebuild(&mut self, fit: &[u8], replaced: &[&str], revision: i64) -> Result<()> {
        for name in replaced {
            for partition in self.state.partitions.clone() {
                let index = format!("lookalike.{partition}_{name}");
                let drop = format!("DROP INDEX IF EXISTS {index}, {index}_new");
                let clear = format!("UPDATE lookalike.{partition} SET {name} = NULL WHERE {name} IS NOT NULL");
                self.run_at(&partition, &[drop, clear])?;
            }
        }
        let sql = "UPDATE lookalike.vector_state SET fit = $1, built = 0, revision = $2,
            rewritten = CASE WHEN fit <> $1 THEN -1 ELSE rewritten END, images = (SELECT images FROM lookalike.library WHERE collection = 0)";
        self.connection.query(sql, &[&fit, &revision]).map(drop)
    }

    /// Takes in the next page of changes. Returns whether more are waiting.
    pub fn follow(&mut self, columns: &[VectorColumn]) -> Result<bool> {
        let sql = "SELECT number, version FROM lookalike.images
            WHERE (version, number) > ($1, $2) ORDER BY version, number LIMIT $3";
        let position = self.state.position;
        let changed = self.connection.query(sql, &[&position.version, &position.number, &limit(PAGE)])?;
        let Some(last) = changed.last() else { return Ok(false) };
        self.replace(changed.iter().map(|row| row.get(0)).collect(), columns)?;
        let sql = "UPDATE lookalike.vector_state SET number = $1, version = $2";
        self.connection.query(sql, &[&last.get::<_, i64>(0), &last.get::<_, i64>(1)])?;
        Ok(changed.len() == PAGE)
    }

    /// Rewrites a page of rows or builds one index, if a rebuild is under way.
    pub fn rebuild(&mut self, columns: &[VectorColumn]) -> Result<()> {
        if let Some(after) = self.state.rewritten {
            let sql = "SELECT ARRAY(SELECT number FROM lookalike.images WHERE number > $1 ORDER BY number LIMIT $2)";
            let numbers: Vec<i64> = self.connection.row(sql, &[&after, &limit(PAGE)])?.get(0);
            let last = numbers.get(PAGE - 1).copied();
            self.replace(numbers, columns)?;
            self.connection.query("UPDATE lookalike.vector_state SET rewritten = $1", &[&last])?;
        } else if let Some(built) = self.state.built {
            let rows = self.state.images / self.state.partitions.len();
            let next = columns.iter().cartesian_product(self.state.partitions.clone()).nth(built as usize);
            let next = next.filter(|_| rows >= INDEXED_ROWS);
            if let Some((column, partition)) = &next {
                self.build(partition, column, rows.isqrt().min(MOST_LISTS))?;
                if column.name == columns[0].name && self.state.shards.contains(partition) {
                    // Nothing else tells this database how large a shard has become.
                    self.connection.script(&format!("ANALYZE lookalike.{partition} (id)"))?;
                }
            }
            self.connection.query("UPDATE lookalike.vector_state SET built = $1", &[&next.map(|_| built + 1)])?;
        }
        Ok(())
    }

    /// Makes these images' rows what the library has now.
    fn replace(&mut self, numbers: Vec<i64>, columns: &[VectorColumn]) -> Result<()> {
        let descriptors = columns.iter().map(|column| column.descriptor).collect_vec();
        let mut chosen = Parameters::default();
        let choice = format!("number = ANY({})", chosen.add(numbers));
        let images = lookup::select(&mut self.connection, &choice, &chosen, Parts::vectors(&descriptors))?;

        let mut parameters = Parameters::default();
        let numbers = parameters.add(images.iter().map(|image| image.record.number.0.cast_signed()).collect_vec());
        let mut arrays = columns.iter().enumerate().map(|(index, column)| {
            let embed = |vector| HalfVector::from_f32_slice(&(column.embed)(vector));
            let vectors = images.iter().map(|image| image.vectors[index].as_ref().map(embed));
            format!("{}::halfvec[]", parameters.add(vectors.collect_vec()))
        });
        let arrays = arrays.join(", ");
        let names = columns.iter().map(|column| column.name).join(", ");
        let insert = format!(
            "INSERT INTO lookalike.vectors (number, id, label_terms, value_terms, exif_terms, {names})
             SELECT number, id, label_terms, value_terms, exif_terms, {names}
             FROM unnest({numbers}::bigint[], {arrays}) AS new (number, {names}) JOIN lookalike.images USING (number)
             WHERE id IS NOT NULL AND number = ANY({numbers})"
        );
        self.connection.script("BEGIN")?;
        self.connection.query(&format!("DELETE FROM lookalike.vectors WHERE {choice}"), &chosen.list())?;
        self.connection.query(&insert, &parameters.list())?;
        self.connection.script("COMMIT")
    }

    /// The old index serves until the new one is ready.
    fn build(&mut self, partition: &str, column: &VectorColumn, lists: usize) -> Result<()> {
        let index = format!("{partition}_{}", column.name);
        let indexed = indexed_column(column.name, column.dimensions);
        tracing::info!(index, lists, "building a pgvector index");
        let statements = [
            format!("DROP INDEX CONCURRENTLY IF EXISTS lookalike.{index}_new"),
            "SET maintenance_work_mem = '2GB'".into(),
            format!(
                "CREATE INDEX CONCURRENTLY {index}_new ON lookalike.{partition}
                 USING ivfflat ({indexed} halfvec_l2_ops) WITH (lists = {lists})"
            ),
            "RESET maintenance_work_mem".into(),
            format!("DROP INDEX CONCURRENTLY IF EXISTS lookalike.{index}"),
            format!("ALTER INDEX lookalike.{index}_new RENAME TO {index}"),
            format!("ANALYZE lookalike.{partition} (id, label_terms, value_terms, exif_terms, {})", column.name),
        ];
        self.run_at(partition, &statements)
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
