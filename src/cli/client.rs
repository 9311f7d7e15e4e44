//! Calls a running server, and waits when it is busy.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use clap::Args;
use ureq::http::{Request, Response, StatusCode, header};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body};

use crate::http::Problem;

const BUSY_PATIENCE: Duration = Duration::from_secs(600);

#[derive(Args)]
pub struct Remote {
    /// The server
    #[arg(long, env = "LOOKALIKE_URL", default_value = "http://127.0.0.1:8080")]
    url: String,
    /// Its key, if it has one
    #[arg(long, env = "LOOKALIKE_API_KEY", hide_env_values = true, value_name = "KEY")]
    api_key: Option<String>,
}

pub struct Client {
    agent: Agent,
    url: String,
    api_key: Option<String>,
}

impl Client {
    pub fn new(Remote { url, api_key }: Remote) -> Self {
        let url = format!("{}{}", if url.contains("://") { "" } else { "http://" }, url.trim_end_matches('/'));
        let config = Agent::config_builder()
            .http_status_as_error(false)
            .timeout_connect(Some(Duration::from_secs(10)))
            .timeout_recv_response(Some(BUSY_PATIENCE))
            .max_idle_connections_per_host(8)
            .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build());
        Self { agent: config.build().into(), url, api_key }
    }

    pub fn get(&self, path: &str) -> Result<Body> {
        self.call("GET", path, "", &[])
    }

    pub fn call(&self, method: &str, path: &str, content_type: &str, body: &[u8]) -> Result<Body> {
        let started = Instant::now();
        loop {
            let mut request = Request::builder().method(method).uri(format!("{}{path}", self.url));
            if let Some(key) = &self.api_key {
                request = request.header(header::AUTHORIZATION, format!("Bearer {key}"));
            }
            let sent = match body {
                [] => self.agent.run(request.body(())?),
                _ => self.agent.run(request.header(header::CONTENT_TYPE, content_type).body(body)?),
            };
            let response = sent.with_context(|| {
                format!("no server answers at {}; start `lookalike serve`, or give --url", self.url)
            })?;
            match response.status() {
                status if status.is_success() => return Ok(response.into_body()),
                StatusCode::SERVICE_UNAVAILABLE if started.elapsed() < BUSY_PATIENCE => {
                    std::thread::sleep(retry_after(&response))
                }
                StatusCode::UNAUTHORIZED => bail!("the server wants its key: give --api-key, or set LOOKALIKE_API_KEY"),
                status => match response.into_body().read_json::<Problem>() {
                    Ok(problem) => bail!("the server refused: {}", problem.detail),
                    Err(_) => bail!("{} answered {status}; is it a Lookalike server?", self.url),
                },
            }
        }
    }
}

fn retry_after(response: &Response<Body>) -> Duration {
    let seconds = response.headers().get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
    Duration::from_secs(seconds.unwrap_or(1).clamp(1, 60))
}
