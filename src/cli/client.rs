//! Calls a running server, and waits when it is busy.

use std::net::IpAddr;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use clap::Args;
use reqwest::blocking::Response;
use reqwest::{Method, StatusCode, Url, header};

use crate::http::{Base, Problem};

const BUSY_PATIENCE: Duration = Duration::from_mins(10);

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
    http: reqwest::blocking::Client,
    url: String,
    api_key: Option<String>,
}

impl Client {
    pub fn new(Remote { url, api_key }: Remote) -> Result<Self> {
        let scheme = if url.contains("://") { "" } else { "http://" };
        let url = format!("{scheme}{}", url.trim_end_matches('/'));
        let parsed = Url::parse(&url).with_context(|| format!("--url {url} is not an address"))?;
        crate::tls::install_provider();
        let mut http =
            reqwest::blocking::Client::builder().connect_timeout(Duration::from_secs(10)).timeout(BUSY_PATIENCE);
        // A proxy cannot reach this machine's loopback, and must not see the key.
        if is_loopback(&parsed) {
            http = http.no_proxy();
        }
        // Plain HTTP must work on a machine without certificates too.
        if parsed.scheme() == "http" {
            http = http.tls_certs_only([]);
        }
        Ok(Self { http: http.build()?, url, api_key })
    }

    /// From here on, paths are those of this collection.
    pub fn within(mut self, collection: Option<&str>) -> Self {
        self.url.extend(collection.map(|name| Base::of(name).to_string()));
        self
    }

    pub fn get(&self, path: &str) -> Result<Response> {
        self.call(Method::GET, path, None)
    }

    pub fn post(&self, path: &str, content_type: &str, body: Vec<u8>) -> Result<Response> {
        self.call(Method::POST, path, Some((content_type, body.into())))
    }

    fn call(&self, method: Method, path: &str, body: Option<(&str, Bytes)>) -> Result<Response> {
        let started = Instant::now();
        loop {
            let mut request = self.http.request(method.clone(), format!("{}{path}", self.url));
            if let Some(key) = &self.api_key {
                request = request.bearer_auth(key);
            }
            if let Some((content_type, bytes)) = &body {
                request = request.header(header::CONTENT_TYPE, *content_type).body(bytes.clone());
            }
            let response = request.send().map_err(reqwest::Error::without_url).with_context(|| {
                format!("no server answers at {}; start `lookalike serve`, or give --url", self.url)
            })?;
            match response.status() {
                status if status.is_success() => return Ok(response),
                StatusCode::SERVICE_UNAVAILABLE if started.elapsed() < BUSY_PATIENCE => {
                    std::thread::sleep(retry_after(&response))
                }
                StatusCode::UNAUTHORIZED => bail!("the server wants its key: give --api-key, or set LOOKALIKE_API_KEY"),
                status => match response.json::<Problem>() {
                    Ok(problem) => bail!("the server refused: {}", problem.detail),
                    Err(_) => bail!("{} answered {status}; is it a Lookalike server?", self.url),
                },
            }
        }
    }
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback() || address.is_unspecified())
}

fn retry_after(response: &Response) -> Duration {
    let seconds = response.headers().get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
    Duration::from_secs(seconds.unwrap_or(1).clamp(1, 60))
}
