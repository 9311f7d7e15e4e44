//! Reads a request's body within limits of size, time and shared memory. Only what has arrived is counted.

use std::time::Duration;

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use http_body_util::BodyExt;
use tokio::time::{Instant, timeout_at};

use super::loans::{self, FREE_BYTES};
use super::problem::{Code, Problem};
use crate::memory::{Loan, Memory, Shortage};

/// Room for multipart's framing and fields around a picture of the largest size.
pub const FRAMING_BYTES: usize = 1 << 20;
pub const JSON_BYTES: usize = 16 << 20;
/// Until a body of unknown length passes this, it is taken for a small one.
const USUAL_BYTES: usize = 1 << 20;
const PATIENCE: Duration = Duration::from_secs(30);
const SLOWEST_BYTES_PER_SECOND: f64 = 10_000.0;

pub struct Intake {
    body: Body,
    limit: usize,
    declared: Option<usize>,
    /// The most that the memory allows.
    affordable: usize,
    arrived: usize,
    /// Moves on by the time that the body waits for memory.
    started: Instant,
    loan: Loan,
}

impl Intake {
    pub fn new(memory: &Memory, body: Body, limit: usize) -> Result<Self, Problem> {
        let intake = Self {
            declared: body.size_hint().exact().map(|length| usize::try_from(length).unwrap_or(usize::MAX)),
            affordable: memory.transit.largest_loan() as usize,
            arrived: 0,
            started: Instant::now(),
            loan: memory.transit.empty_loan(),
            body,
            limit,
        };
        intake.check_size(intake.declared.unwrap_or(0))?;
        Ok(intake)
    }

    fn check_size(&self, bytes: usize) -> Result<(), Problem> {
        if bytes > self.limit {
            let detail = format!("the body is over the limit of {} bytes; send less at a time", self.limit);
            return Err(Problem::new(Code::TooLarge, detail));
        }
        if bytes > self.affordable {
            return Err(Shortage::TooLarge { needed: bytes as u64, limit: self.affordable as u64 }.into());
        }
        Ok(())
    }

    /// The most that it may come to.
    fn claim(&self) -> usize {
        // A claim on all that there is could not grow beside any other.
        let likely = if self.arrived <= USUAL_BYTES { USUAL_BYTES } else { self.limit.min(self.affordable / 4 * 3) };
        self.declared.unwrap_or(likely).max(self.arrived)
    }

    pub async fn next(&mut self) -> Result<Option<Bytes>, Problem> {
        let earned = self.started + PATIENCE + Duration::from_secs_f64(self.arrived as f64 / SLOWEST_BYTES_PER_SECOND);
        let frame = timeout_at(earned.min(Instant::now() + PATIENCE), self.body.frame()).await;
        let too_slow = |_| Problem::new(Code::Timeout, "the body arrived too slowly or stopped; send it again");
        let Some(frame) = frame.map_err(too_slow)? else { return Ok(None) };
        let frame = frame.map_err(|error| Problem::bad_request(format!("the body could not be read: {error}")))?;
        let data = frame.into_data().unwrap_or_default();
        self.arrived += data.len();
        self.check_size(self.arrived)?;
        if self.arrived as u64 > FREE_BYTES {
            let asked = Instant::now();
            let claim = self.claim() as u64;
            self.loan.grow(self.arrived as u64, claim).await?;
            self.started += asked.elapsed();
        }
        Ok(Some(data))
    }

    /// What has arrived stays counted until the request ends.
    pub fn finish(self) {
        if self.arrived as u64 > FREE_BYTES {
            loans::hold(self.loan);
        }
    }

    pub async fn whole(mut self) -> Result<Bytes, Problem> {
        let mut bytes = Vec::new();
        while let Some(data) = self.next().await? {
            if self.arrived > bytes.capacity() {
                // By quarters down from its full size, so that little is copied and little is set aside in vain.
                let sizes = std::iter::successors(Some(self.claim()), |size| Some(size / 4));
                let capacity = sizes.take_while(|&size| size >= self.arrived.max(FREE_BYTES as usize)).last();
                bytes.reserve_exact(capacity.unwrap_or(self.claim()) - bytes.len());
            }
            bytes.extend_from_slice(&data);
        }
        self.finish();
        Ok(bytes.into())
    }
}
