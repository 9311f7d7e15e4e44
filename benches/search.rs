//! Times the product's index, one query at a time on one thread.
//!
//! `cargo bench --bench search -- --table T.npy --queries Q.npy --out R.json` searches two `f32` matrices as they are.
//! Without them it takes the normalised descriptors of a library, by default that of ../shared/data/photos20k.

use std::fs::File;
use std::io::{BufReader, BufWriter};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use lookalike::catalog::Searched;
use lookalike::descriptor::neural::{Model, Urgency};
use lookalike::descriptor::{CLASSIC, NEURAL};
use lookalike::engine::{Engine, Settings};
use lookalike::index::{Algorithm, Cpu, Matrix, Metric, Nearest, Schema, Scope, Segment, Term, search};
use lookalike::library::Library;
use lookalike::record::Filter;
use lookalike::store;
use npyz::WriterBuilder;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const QUERIES: usize = 200;
const LEAST_TIME: Duration = Duration::from_millis(500);

#[derive(Parser)]
struct Arguments {
    #[arg(long, requires = "queries")]
    table: Option<PathBuf>,
    #[arg(long, requires = "table")]
    queries: Option<PathBuf>,
    /// Where to write the time and each query's rows, as JSON
    #[arg(long)]
    out: Option<PathBuf>,
    #[arg(long, default_value_t = 16)]
    k: usize,
    /// avx512-vnni, avx2 or portable; by default the best that runs here
    #[arg(long)]
    cpu: Option<String>,
    /// Time `mean` and `full` too
    #[arg(long)]
    all: bool,
    /// A stopped library to take the rows from
    #[arg(long)]
    data: Option<PathBuf>,
    /// Photos that are not in the library, as queries
    #[arg(long, default_value = "../shared/data/corel1k")]
    pictures: PathBuf,
    /// Take this model's embeddings in place of `classic`
    #[arg(long)]
    model: Option<String>,
    /// Also write the library's matrices to this folder, as table.npy and queries.npy
    #[arg(long)]
    save: Option<PathBuf>,
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let (table, queries) = match (&arguments.table, &arguments.queries) {
        (Some(table), Some(queries)) => read_matrices(table, queries)?,
        _ => describe(&arguments)?,
    };
    let cpu = Cpu::available().find(|cpu| arguments.cpu.as_ref().is_none_or(|name| name == cpu.name()));
    let cpu = cpu.context("this machine lacks that instruction set")?;
    let (matrices, started) = (vec![table], Instant::now());
    let (segment, order) = Segment::build(Schema::fit(&matrices), matrices);
    println!(
        "{} rows, built in {:.2?}; {} queries, k = {}, {}",
        order.len(),
        started.elapsed(),
        queries.len(),
        arguments.k,
        cpu.name()
    );

    let queries: Vec<_> = queries.into_iter().map(|vector| [Term { column: 0, weight: 1.0, vector }]).collect();
    let run = |algorithm, query: &[Term; 1]| {
        let mut nearest = Nearest::new(arguments.k, f32::INFINITY);
        let scored = search(cpu, algorithm, &[Scope { segment: &segment, allowed: None }], query, &mut nearest);
        (scored, nearest.into_sorted().iter().map(|hit| order[hit.key.1]).collect::<Vec<_>>())
    };
    let others = [Algorithm::Mean, Algorithm::Full]
        .into_iter()
        .filter(|_| arguments.all || arguments.table.is_none() && arguments.data.is_none());
    for algorithm in [Algorithm::Efvqcs].into_iter().chain(others) {
        let (scored, rows): (Vec<usize>, Vec<Vec<u32>>) = queries.iter().map(|query| run(algorithm, query)).unzip();
        let (started, mut runs) = (Instant::now(), 0);
        while started.elapsed() < LEAST_TIME {
            queries.iter().for_each(|query| drop(std::hint::black_box(run(algorithm, query))));
            runs += queries.len();
        }
        let milliseconds = started.elapsed().as_secs_f64() * 1000.0 / runs as f64;
        let scored = scored.iter().sum::<usize>() as f64 / queries.len() as f64;
        println!(
            "{algorithm:?}: {milliseconds:.4} ms a query, {scored:.0} rows scored ({:.2}%)",
            100.0 * scored / order.len() as f64
        );
        if let (Some(out), Algorithm::Efvqcs) = (&arguments.out, algorithm) {
            std::fs::write(out, serde_json::json!({"ms_per_query": milliseconds, "rows": rows}).to_string())?;
        }
    }
    Ok(())
}

fn read_matrices(table: &Path, queries: &Path) -> Result<(Matrix, Vec<Vec<f32>>)> {
    let read = |path: &Path| -> Result<(usize, Vec<f32>)> {
        let file = npyz::NpyFile::new(BufReader::new(File::open(path)?))?;
        ensure!(
            file.shape().len() == 2 && file.order() == npyz::Order::C,
            "it must be a two-dimensional array in C order"
        );
        let (dimensions, values) = (file.shape()[1] as usize, file.into_vec::<f32>()?);
        ensure!(dimensions > 0 && values.iter().all(|value| value.is_finite()), "it must hold finite numbers");
        Ok((dimensions, values))
    };
    let (dimensions, values) = read(table).with_context(|| table.display().to_string())?;
    let (query_dimensions, queries) = read(queries).with_context(|| queries.display().to_string())?;
    ensure!(dimensions == query_dimensions && !queries.is_empty(), "give at least one query, as wide as the table");
    let mut matrix = Matrix::new(Metric::SquaredEuclidean, dimensions);
    matrix.reserve(values.len() / dimensions);
    values.chunks(dimensions).for_each(|row| matrix.push(Some(row)));
    Ok((matrix, queries.chunks(dimensions).map(<[f32]>::to_vec).collect()))
}

fn describe(arguments: &Arguments) -> Result<(Matrix, Vec<Vec<f32>>)> {
    let scratch = tempfile::tempdir()?;
    let model = arguments.model.as_deref().map(Model::load).transpose()?;
    let name = if model.is_some() { NEURAL } else { CLASSIC };
    let storage = store::local::open(arguments.data.as_deref().unwrap_or(scratch.path()))?;
    let engine = Engine::start(Settings { matching: false, ..Settings::default() }, model)?;
    let library = Library::open(&engine, storage, Searched::InMemory)?;
    if arguments.data.is_none() {
        lookalike::import::import(Some(Path::new("../shared/data/photos20k")), &Default::default(), &*library)?;
    }
    while library.status().pending() > 0 {
        std::thread::sleep(Duration::from_millis(50));
    }
    let catalog = library.catalog();
    let column = catalog.fit().column_named(name).context("the library lacks the descriptor")?;
    let mut table = catalog.fit().normalizer(column).matrix();
    for record in catalog.list(&Filter::default(), "", usize::MAX)? {
        table.push(catalog.point(&record.id, &[column])?.as_ref().map(|point| &point[0][..]));
    }
    let files = walkdir::WalkDir::new(&arguments.pictures)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .collect::<Result<Vec<_>, _>>()?;
    let files: Vec<_> = files.iter().filter(|entry| !entry.file_type().is_dir()).collect();
    let descriptor = &catalog.fit().columns()[column].descriptor;
    let queries = files.iter().step_by(files.len().div_ceil(QUERIES).max(1)).map(|file| {
        let picture = engine.extractor.decoder.decode(&std::fs::read(file.path())?, None)?.picture;
        let described = engine.extractor.describe(&picture, [descriptor], Urgency::Query).vectors.pop();
        Ok(catalog.fit().normalize(column, &described.context("no vector")?.vector))
    });
    let queries = queries.collect::<Result<Vec<_>>>()?;
    if let Some(folder) = &arguments.save {
        std::fs::create_dir_all(folder)?;
        save(
            &folder.join("table.npy"),
            queries[0].len(),
            (0..table.rows()).map(|row| table.row(row).unwrap_or_default()),
        )?;
        save(&folder.join("queries.npy"), queries[0].len(), queries.iter().cloned())?;
    }
    Ok((table, queries))
}

fn save(path: &Path, width: usize, rows: impl ExactSizeIterator<Item = Vec<f32>>) -> Result<()> {
    let options = npyz::WriteOptions::new().default_dtype().shape(&[rows.len() as u64, width as u64]);
    let mut writer = options.writer(BufWriter::new(File::create(path)?)).begin_nd()?;
    writer.extend(rows.flatten())?;
    Ok(writer.finish()?)
}
