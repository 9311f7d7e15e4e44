//! The command line: parse, call one thing, report.

mod client;
mod eval;
mod import;
mod logging;
mod maintenance;
mod model;
mod place;
mod serve;

use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

/// Image search with relevance feedback and labels. Without a command, it serves.
#[derive(Parser)]
#[command(version, args_conflicts_with_subcommands = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    serve: serve::Serve,
}

#[derive(Subcommand)]
enum Command {
    /// Serve a library, and import a folder meanwhile
    Serve(Box<serve::Serve>),
    /// Send a folder tree to a running server
    Import(import::Import),
    /// Score every descriptor and feedback method on a folder of classes
    Eval(eval::Eval),
    /// Save a running server's collections as one archive
    Backup(maintenance::Backup),
    /// Make a library from an archive, in an empty place or as a new collection
    Restore(maintenance::Restore),
    /// Check every record and file of a stopped library
    Verify(maintenance::Verify),
    /// Succeed if a server answers; for container health checks
    Health(client::Remote),
}

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let command = cli.command.unwrap_or_else(|| Command::Serve(Box::new(cli.serve)));
    logging::start(if let Command::Serve(serve) = &command { serve.logging } else { logging::Logging::default() });
    run(command).unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}

fn run(command: Command) -> Result<ExitCode> {
    let succeeded = match command {
        Command::Serve(serve) => serve.run().map(|()| true),
        Command::Import(import) => import.run(),
        Command::Eval(eval) => eval.run().map(|()| true),
        Command::Backup(backup) => backup.run().map(|()| true),
        Command::Restore(restore) => restore.run().map(|()| true),
        Command::Verify(verify) => verify.run(),
        Command::Health(remote) => client::Client::new(remote)?.get("/healthz").map(|_| true),
    };
    Ok(if succeeded? { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
