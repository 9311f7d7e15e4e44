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
use crate::http::State;
use crate::http::extract::Params;
use crate::http::problem::Problem;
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
}

/// Every id with its labels and metadata
///
/// `lookalike import --metadata` reads either format back unchanged.
#[utoipa::path(get, path = "/export", tag = "Transfer", params(ExportParams), responses(
    (status = 200, description = "A line for each image", content((String = "application/x-ndjson"), (String = "text/csv"))),
))]
pub async fn export(app: State, Params(params): Params<ExportParams>) -> Result<Response, Problem> {
    let format = params.format.unwrap_or_default();
    let (media_type, name) = match format {
        ExportFormat::Jsonl => ("application/x-ndjson", "lookalike.jsonl"),
        ExportFormat::Csv => ("text/csv; charset=utf-8", "lookalike.csv"),
    };
    stream(&app, media_type, name, move |library, out| library.export(format, out)).await
}

/// The whole library at one moment, for `lookalike restore`
#[utoipa::path(get, path = "/backup", tag = "Transfer",
    responses((status = 200, description = "A tar archive", body = Binary, content_type = "application/x-tar")))]
pub async fn backup(app: State) -> Result<Response, Problem> {
    stream(&app, "application/x-tar", "lookalike.tar", |library, out| library.backup(out)).await
}

async fn stream(
    app: &State,
    media_type: &'static str,
    name: &str,
    write: impl FnOnce(&Library, &mut dyn Write) -> error::Result<()> + Send + 'static,
) -> Result<Response, Problem> {
    let (sender, mut chunks) = mpsc::channel(4);
    let library = app.library.clone();
    let work = move || {
        let mut out = BufWriter::with_capacity(CHUNK_BYTES, Channel(sender));
        if let Err(error) = write(&library, &mut out) {
            let Channel(sender) = out.into_parts().0;
            if !sender.is_closed() && turn::check().is_ok() {
                tracing::error!(%error, "a download failed");
                // An error in the body breaks the connection, so the client cannot take a part for the whole.
                let _ = sender.blocking_send(Err(error));
            }
        }
    };
    let running = app.workers.start(Lane::Stream, work).await?;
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
