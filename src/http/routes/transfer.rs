//! Exports and backups, streamed from a blocking writer.

use std::io::{self, BufWriter, Write};

use axum::body::Body;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use serde::Deserialize;
use tokio::sync::mpsc;
use utoipa::IntoParams;

use crate::error;
use crate::http::Scope;
use crate::http::access::Caller;
use crate::http::extract::Params;
use crate::http::problem::Problem;
use crate::http::sent_filter::SentFilter;
use crate::http::shapes::Binary;
use crate::http::workers::Lane;
use crate::library::{ExportFormat, Library};
use crate::turn;

const CHUNK_BYTES: usize = 256 << 10;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ExportParams {
    format: Option<ExportFormat>,
    /// For `npy`: whose vectors.
    descriptor: Option<String>,
    /// A filter as JSON.
    #[param(value_type = Option<String>)]
    filter: Option<SentFilter>,
}

/// Every id with its labels and metadata, or one descriptor's vectors
///
/// `lookalike import` reads each format back unchanged. `npy` is a matrix of 32-bit numbers with a row for each line of
/// `jsonl`, and NaN where an image has no vector.
#[utoipa::path(get, path = "/export", tag = "Transfer", params(ExportParams), responses(
    (status = 200, description = "A line or a row for each image",
        content((String = "application/x-ndjson"), (String = "text/csv"), (Binary = "application/octet-stream"))),
))]
pub async fn export(scope: Scope, Params(params): Params<ExportParams>) -> Result<Response, Problem> {
    let filter = SentFilter::admit_any(params.filter, scope.caller)?;
    match (params.format.unwrap_or_default(), params.descriptor) {
        (ExportFormat::Jsonl, None) => {
            let write = move |library: &Library, out: &mut dyn Write| library.export_json_lines(&filter, out);
            stream(&scope, "application/x-ndjson", "lookalike.jsonl", write).await
        }
        (ExportFormat::Csv, None) => {
            let write = move |library: &Library, out: &mut dyn Write| library.export_csv(&filter, out);
            stream(&scope, "text/csv; charset=utf-8", "lookalike.csv", write).await
        }
        (ExportFormat::Npy, Some(name)) => {
            let write = move |library: &Library, out: &mut dyn Write| library.export_vectors(&filter, &name, out);
            stream(&scope, "application/octet-stream", "lookalike.npy", write).await
        }
        _ => Err(Problem::bad_request("`format=npy` and `descriptor` go together; give both or neither")),
    }
}

/// The whole library at one moment, for `lookalike restore`
///
/// At the root and with the server's key, it holds every collection and key. Otherwise it holds this collection alone.
#[utoipa::path(get, path = "/backup", tag = "Transfer",
    responses((status = 200, description = "A tar archive", body = Binary, content_type = "application/x-tar")))]
pub async fn backup(scope: Scope) -> Result<Response, Problem> {
    let all = (scope.base.is_root() && scope.caller == Caller::Owner).then(|| scope.app.collections.clone());
    stream(&scope, "application/x-tar", "lookalike.tar", |library, out| match all {
        Some(collections) => collections.backup(out),
        None => library.backup(out),
    })
    .await
}

async fn stream(
    scope: &Scope,
    media_type: &'static str,
    name: &str,
    write: impl FnOnce(&Library, &mut dyn Write) -> error::Result<()> + Send + 'static,
) -> Result<Response, Problem> {
    let (sender, mut chunks) = mpsc::channel(4);
    let library = scope.library.clone();
    let work = move || {
        let mut out = BufWriter::with_capacity(CHUNK_BYTES, Channel(sender));
        if let Err(error) = write(&library, &mut out) {
            let Channel(sender) = out.into_parts().0;
            if !sender.is_closed() && turn::check().is_ok() {
                tracing::warn!(%error, "a download failed");
                // An error in the body breaks the connection, so the client cannot take a part for the whole.
                let _ = sender.blocking_send(Err(error));
            }
        }
    };
    let running = scope.workers.start(Lane::Stream, work).await?;
    let mut first = chunks.recv().await.transpose()?;
    let body = futures_util::stream::poll_fn(move |context| {
        let _ends_with_the_body = &running;
        first.take().map_or_else(|| chunks.poll_recv(context), |chunk| Some(Ok(chunk)).into())
    });
    let disposition = [(header::CONTENT_DISPOSITION, format!("attachment; filename=\"{name}\""))];
    Ok(([(header::CONTENT_TYPE, media_type)], disposition, Body::from_stream(body)).into_response())
}

struct Channel(mpsc::Sender<error::Result<Bytes>>);

impl Write for Channel {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let chunk = &bytes[..bytes.len().min(CHUNK_BYTES)];
        self.0.blocking_send(Ok(Bytes::copy_from_slice(chunk))).map_err(|_| io::ErrorKind::BrokenPipe)?;
        Ok(chunk.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
