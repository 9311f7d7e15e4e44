//! `lookalike serve`.

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::builder::BoolishValueParser;
use clap::{ArgAction, Args, value_parser};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::TcpSocket;
use tokio::signal::unix::{SignalKind, signal};

use super::import::ImportFlags;
use super::logging::Logging;
use super::place::{Opened, Place};
use crate::collections::{Collections, DEFAULT};
use crate::engine::{DEFAULT_HISTORY_MEGABYTES, Engine, Settings};
use crate::http::{self, Access, Connections};
use crate::library::Library;
use crate::picture::Limits;
use crate::store::postgres::Index;
use crate::watch::Watcher;
use crate::{import, memory};

const BACKLOG: u32 = 1024;

#[derive(Args)]
pub struct Serve {
    /// A folder of pictures to copy into the library while serving
    #[arg(env = "LOOKALIKE_FOLDER", group = "pictures")]
    folder: Option<PathBuf>,
    /// A folder of pictures to index where it lies, and to follow as it changes. It is only read
    #[arg(long, env = "LOOKALIKE_WATCH", group = "pictures", value_name = "FOLDER")]
    watch: Option<PathBuf>,
    #[command(flatten)]
    place: Place,
    /// Where to search
    #[arg(long, env = "LOOKALIKE_INDEX", value_enum, default_value_t = Index::Memory, requires_if("postgres", "database_url"))]
    index: Index,
    /// Any address but loopback needs --api-key or --no-auth
    #[arg(long, env = "LOOKALIKE_LISTEN", default_value = "127.0.0.1:8080", value_name = "ADDR")]
    listen: String,
    /// Adds the `neural` descriptor: siglip (images and text), dinov2 (images), a folder, or none
    #[arg(long, env = "LOOKALIKE_MODEL")]
    model: Option<String>,
    /// Whether to prepare pictures for POST /match, which finds edited copies; it is off with --index postgres
    #[arg(long, env = "LOOKALIKE_MATCHING", value_parser = BoolishValueParser::new(), action = ArgAction::Set, default_value = "on", hide_possible_values = true, value_name = "on|off")]
    matching: bool,
    /// Asks for `Authorization: Bearer KEY`
    #[arg(long, env = "LOOKALIKE_API_KEY", hide_env_values = true, value_name = "KEY")]
    api_key: Option<String>,
    /// A second key that can list, search, give feedback and see thumbnails, in the collection `default`
    #[arg(long, env = "LOOKALIKE_READ_KEY", hide_env_values = true, requires = "api_key", value_name = "KEY")]
    read_key: Option<String>,
    /// Lets anyone who can reach the address read, change and delete everything
    #[arg(long, env = "LOOKALIKE_NO_AUTH", value_parser = BoolishValueParser::new())]
    no_auth: bool,
    /// A site whose pages may call the API, such as https://shop.example
    #[arg(long, env = "LOOKALIKE_CORS_ORIGIN", value_delimiter = ',', value_name = "ORIGIN")]
    cors_origin: Vec<String>,
    /// A name besides localhost under which a server without a key is reached
    #[arg(long, env = "LOOKALIKE_ALLOW_HOST", value_delimiter = ',', value_name = "NAME")]
    allow_host: Vec<String>,
    /// The largest picture, in megabytes
    #[arg(long, env = "LOOKALIKE_MAX_MEGABYTES", default_value_t = 100, value_name = "N")]
    max_megabytes: u32,
    /// The largest picture, in megapixels
    #[arg(long, env = "LOOKALIKE_MAX_MEGAPIXELS", default_value_t = 250, value_name = "N")]
    max_megapixels: u32,
    /// What the server may use in all, such as 2GB; by default the container's limit, or the machine's memory
    #[arg(long, env = "LOOKALIKE_MEMORY", value_parser = parse_memory, value_name = "SIZE")]
    memory: Option<u64>,
    /// How long a connection stays open between requests; keep it above your load balancer's
    #[arg(long, env = "LOOKALIKE_IDLE_SECONDS", default_value_t = 650, value_parser = value_parser!(u32).range(1..), value_name = "N")]
    idle_seconds: u32,
    /// The most that the history of changes may take; past it, the oldest can no longer be undone
    #[arg(long, env = "LOOKALIKE_HISTORY_MEGABYTES", default_value_t = DEFAULT_HISTORY_MEGABYTES, value_name = "N")]
    history_megabytes: u32,
    /// The collection that FOLDER goes to, which is created if need be
    #[arg(long, env = "LOOKALIKE_COLLECTION", requires = "pictures", value_name = "NAME")]
    collection: Option<String>,
    #[command(flatten)]
    import: ImportFlags,
    #[command(flatten)]
    pub logging: Logging,
}

impl Serve {
    pub fn run(self) -> Result<()> {
        let address = self.listen.to_socket_addrs().ok().and_then(|mut addresses| addresses.next());
        let address =
            address.with_context(|| format!("--listen {} is not an address such as 127.0.0.1:8080", self.listen))?;
        let access = self.access(address)?;
        if let Some(folder) = &self.folder {
            ensure!(folder.is_dir(), "{} is not a folder or a command; see `lookalike --help`", folder.display());
        }
        if let Some(folder) = &self.watch {
            self.place.check_outside(folder)?;
        }
        // The usual soft limit of 1,024 files is below the number of connections allowed.
        let files = getrlimit(Resource::Nofile);
        let _ = setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files });

        let Opened { storage, searched, site } = self.place.open(self.index)?;
        let runtime = tokio::runtime::Runtime::new()?;
        let _inside = runtime.enter();
        // Binding before the slow part reports a taken port at once; connections are refused until it listens.
        let socket =
            bind(address).with_context(|| format!("cannot listen on {address}; choose another with --listen"))?;
        let model = super::model::load(self.model.as_deref(), &*storage.entries)?;
        let limits = Limits {
            max_pixels: u64::from(self.max_megapixels) * 1_000_000,
            max_bytes: (self.max_megabytes as usize) << 20,
        };
        let settings = Settings {
            limits,
            memory: self.memory.unwrap_or_else(memory::available),
            history_bytes: u64::from(self.history_megabytes) << 20,
            matching: self.matching && matches!(self.index, Index::Memory),
        };
        let engine = Engine::start(settings, model)?;
        let library = Library::open(&engine, storage, searched)?;
        let collections = Collections::open(library.clone(), site)?;

        let options = import::Options::from(self.import);
        let target = || collections.create(self.collection.as_deref().unwrap_or(DEFAULT)).map(|(library, _)| library);
        let watcher = self.watch.map(|folder| Watcher::new(target()?, &folder, &options)).transpose()?;

        let mut terminate = signal(SignalKind::terminate())?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        let listener = socket.listen(BACKLOG).with_context(|| format!("cannot listen on {address}"))?;
        let images = library.catalog().summary().images;
        let model = engine.extractor.model.as_ref().map(|model| model.name());
        tracing::info!(
            images,
            model,
            memory_mb = settings.memory >> 20,
            "listening on http://{}",
            listener.local_addr()?
        );
        if let Some(folder) = self.folder {
            import_meanwhile(target()?, folder, options);
        }
        if let Some(watcher) = watcher {
            std::thread::Builder::new().name("watch-folder".into()).spawn(|| watcher.run())?;
        }
        let idle = Duration::from_secs(self.idle_seconds.into());
        let connections = Connections { most: engine.memory.connections(), idle };
        runtime.block_on(http::serve(listener, http::router(collections, access), connections, async {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
            tracing::info!("stopping after the requests in flight");
        }));
        // All that was answered is on disk, and background work resumes at the next start.
        std::process::exit(0)
    }

    fn access(&self, address: SocketAddr) -> Result<Access> {
        for key in self.api_key.iter().chain(&self.read_key) {
            ensure!(
                !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_graphic()),
                "a key is printable ASCII without spaces, and not empty"
            );
        }
        ensure!(self.api_key.is_none() || self.api_key != self.read_key, "--read-key must differ from --api-key");
        let is_loopback = address.ip().is_loopback();
        ensure!(
            is_loopback || self.api_key.is_some() || self.no_auth,
            "other machines can reach {address}: set --api-key (or LOOKALIKE_API_KEY), or --no-auth to let anyone in"
        );
        let origins: Vec<String> =
            self.cors_origin.iter().map(|origin| origin.trim().trim_end_matches('/').to_lowercase()).collect();
        for origin in &origins {
            ensure!(
                origin == "*" || origin.contains("://"),
                "--cors-origin {origin} lacks its scheme, as in https://{origin}"
            );
        }
        let hosts = (is_loopback || !self.allow_host.is_empty()).then(|| self.allow_host.clone());
        Ok(Access { api_key: self.api_key.clone(), read_key: self.read_key.clone(), origins, hosts })
    }
}

fn parse_memory(size: &str) -> Result<u64> {
    let bytes = parse_size::Config::new().with_binary().parse_size(size).ok().filter(|&bytes| bytes >= memory::LEAST);
    bytes.with_context(|| format!("give at least {}MB, with its unit, as in 512MB or 2GB", memory::LEAST >> 20))
}

fn bind(address: SocketAddr) -> std::io::Result<TcpSocket> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    Ok(socket)
}

fn import_meanwhile(library: Arc<Library>, folder: PathBuf, options: import::Options) {
    let pending = library.begin_import();
    std::thread::spawn(move || {
        match import::import(Some(&folder), &options, &*library) {
            Ok(tally) => tracing::info!(change = tally.change, "imported {}: {tally}", folder.display()),
            Err(error) => tracing::error!("the import of {} stopped: {error:#}", folder.display()),
        }
        drop(pending);
    });
}
