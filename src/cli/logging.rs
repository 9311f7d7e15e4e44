//! The log, on standard error.

use std::io::IsTerminal;

use clap::{Args, ValueEnum};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

#[derive(Args, Clone, Copy)]
pub struct Logging {
    #[arg(long, env = "LOOKALIKE_LOG_FORMAT", value_enum, default_value_t = Format::Text)]
    log_format: Format,
    /// error, warn, info (which logs each request) or debug
    #[arg(long, env = "LOOKALIKE_LOG_LEVEL", default_value_t = Level::INFO, value_name = "LEVEL")]
    log_level: Level,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
}

impl Default for Logging {
    fn default() -> Self {
        Self { log_format: Format::Text, log_level: Level::WARN }
    }
}

pub fn start(logging: Logging) {
    let layer =
        tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false).log_internal_errors(false);
    let layer = match logging.log_format {
        Format::Text => layer.with_ansi(std::io::stderr().is_terminal()).boxed(),
        Format::Json => layer.json().flatten_event(true).boxed(),
    };
    // Libraries' own messages can quote headers and pixels' metadata, and their errors reach us as values anyway.
    tracing_subscriber::registry()
        .with(layer.with_filter(Targets::new().with_target("lookalike", logging.log_level)))
        .init();
    crate::panics::log_unexpected();
}
