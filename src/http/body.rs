//! Reads request bodies within limits of size, time and shared memory.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use http_body_util::BodyExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout, timeout_at};

use super::problem::{Code, Problem};

const SHARED_BYTES: usize = 512 << 20;
/// Smaller bodies skip the queue, so that queries go on while large uploads wait.
const FREE_BYTES: usize = 128 << 10;
/// Room for multipart's framing and fields around a picture of the largest size.
const FRAMING_BYTES: usize = 1 << 20;
pub const JSON_BYTES: usize = 16 << 20;
const PATIENCE: Duration = Duration::from_secs(30);
const QUEUE_PATIENCE: Duration = Duration::from_secs(60);
const SLOWEST_BYTES_PER_SECOND: f64 = 10_000.0;

/// Memory for pictures in transit, counted in KiB.
pub struct Budget {
    kibibytes: Arc<Semaphore>,
    total: usize,
    pub largest_body: usize,
}

/// Bytes that give their share of the budget back when their last user drops them.
struct Counted<T> {
    bytes: T,
    _share: Share,
}

impl<T: AsRef<[u8]>> AsRef<[u8]> for Counted<T> {
    fn as_ref(&self) -> &[u8] {
        self.bytes.as_ref()
    }
}

#[derive(Default)]
pub struct Share(Option<OwnedSemaphorePermit>);

impl Share {
    pub fn attach(self, bytes: impl AsRef<[u8]> + Send + 'static) -> Bytes {
        Bytes::from_owner(Counted { bytes, _share: self })
    }
}

impl Budget {
    pub fn new(largest_picture: usize) -> Self {
        let total = SHARED_BYTES >> 10;
        Self {
            kibibytes: Arc::new(Semaphore::new(total)),
            total,
            largest_body: largest_picture.saturating_add(FRAMING_BYTES),
        }
    }

    pub async fn reserve(&self, bytes: usize) -> Result<Share, Problem> {
        if bytes <= FREE_BYTES {
            return Ok(Share::default());
        }
        let wanted = self.kibibytes.clone().acquire_many_owned((bytes >> 10).min(self.total) as u32);
        let permit = timeout(QUEUE_PATIENCE, wanted).await.ok().and_then(Result::ok);
        Ok(Share(Some(permit.ok_or_else(Problem::busy)?)))
    }

    pub async fn read(&self, mut body: Body, limit: usize) -> Result<Bytes, Problem> {
        let too_large = || {
            Problem::new(Code::TooLarge, format!("the body is over the limit of {limit} bytes; send less at a time"))
        };
        let declared = body.size_hint().exact().map(|length| usize::try_from(length).unwrap_or(usize::MAX));
        if declared.is_some_and(|length| length > limit) {
            return Err(too_large());
        }
        let mut bytes = Vec::new();
        let mut share = Share::default();
        let mut started = Instant::now();
        loop {
            let earned = started + PATIENCE + Duration::from_secs_f64(bytes.len() as f64 / SLOWEST_BYTES_PER_SECOND);
            let frame = timeout_at(earned.min(Instant::now() + PATIENCE), body.frame()).await;
            let frame = frame
                .map_err(|_| Problem::new(Code::Timeout, "the body arrived too slowly or stopped; send it again"))?;
            let Some(frame) = frame else { break };
            let frame = frame.map_err(|error| Problem::bad_request(format!("the body could not be read: {error}")))?;
            let Some(data) = frame.data_ref() else { continue };
            if bytes.len() + data.len() > limit {
                return Err(too_large());
            }
            // Reserving only once data flows keeps idle connections from holding the budget.
            if share.0.is_none() && bytes.len() + data.len() > FREE_BYTES {
                share = self.reserve(declared.unwrap_or(limit)).await?;
                bytes.reserve_exact(declared.map_or(0, |length| length - bytes.len()));
                started = Instant::now();
            }
            bytes.extend_from_slice(data);
        }
        if let Some(permit) = &mut share.0 {
            drop(permit.split(permit.num_permits().saturating_sub(bytes.len() >> 10)));
        }
        Ok(share.attach(bytes))
    }
}
