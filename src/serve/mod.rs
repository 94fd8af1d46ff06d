//! A target, its explainer and a defence behind the Open Inference Protocol, on loopback, to try an audit on.

mod callers;
mod dice;
mod input_tensors;
mod limits;
mod model;

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::{IntoResponse, Response};
pub use callers::Callers;
pub use model::Served;
use serde_json::{Value, json};

use self::limits::{BodyBudget, LimitedListener};
use crate::error::refuse;
use crate::target::tensors::JSON_LENGTH;
use crate::{Error, Result};

/// What all requests share.
struct Shared {
    served: Served,
    body_budget: BodyBudget,
}

pub struct Server {
    listener: TcpListener,
    pub address: SocketAddr,
}

impl Server {
    /// With port 0 the system picks one.
    pub fn bind(port: u16) -> Result<Self> {
        let bind = || {
            TcpListener::bind((Ipv4Addr::LOCALHOST, port))
                .and_then(|listener| Ok(Self { address: listener.local_addr()?, listener }))
        };
        bind().or_else(|cause| refuse!("cannot listen on 127.0.0.1:{port} ({cause}); choose another --port"))
    }

    /// Answers at most `threads` requests at a time, until the program ends.
    pub fn run(self, served: Served, threads: usize) -> Result<()> {
        let shared = Shared { served, body_budget: BodyBudget::new() };
        let routes = Router::new().fallback(handle).with_state(Arc::new(shared));
        let serve = || {
            let runtime = tokio::runtime::Builder::new_multi_thread()
                .worker_threads(1)
                .max_blocking_threads(threads)
                .enable_all()
                .build()?;
            self.listener.set_nonblocking(true)?;
            runtime.block_on(async {
                let listener = LimitedListener::new(tokio::net::TcpListener::from_std(self.listener)?);
                axum::serve(listener, routes).await
            })
        };
        serve().map_err(Error::target)
    }
}

async fn handle(State(shared): State<Arc<Shared>>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let (body, permit) = match shared.body_budget.read(body).await {
        Ok(read) => read,
        Err((status, cause)) => return error(status, cause),
    };
    // The permit goes with the body, which lives on even if the caller hangs up.
    let answer = tokio::task::spawn_blocking(move || {
        let _permit = permit;
        route(&shared.served, &head.method, head.uri.path(), &head.headers, &body)
    });
    answer.await.unwrap_or_else(|cause| error(StatusCode::INTERNAL_SERVER_ERROR, cause.to_string()))
}

fn route(served: &Served, method: &Method, path: &str, headers: &HeaderMap, body: &[u8]) -> Response {
    let parts: Vec<&str> = path.split('/').filter(|part| !part.is_empty()).collect();
    let (name, action) = match parts[..] {
        ["v2"] => {
            return ok(
                &json!({ "name": "mimetry", "version": env!("CARGO_PKG_VERSION"), "extensions": ["binary_tensor_data", "model_configuration", "statistics"] }),
            );
        }
        ["v2", "health", state @ ("live" | "ready")] => return ok(&json!({ state: true })),
        ["v2", "models", _, "versions", version, ..] if version != served.version => {
            return error(
                StatusCode::NOT_FOUND,
                format!("there is no version {version:?}, only {:?}", served.version),
            );
        }
        ["v2", "models", name, "versions", _, ref action @ ..] | ["v2", "models", name, ref action @ ..] => {
            (name, action)
        }
        _ => return error(StatusCode::NOT_FOUND, "there is no such route; the model is at /v2/models/NAME"),
    };
    let json_length = || match (headers.get(JSON_LENGTH), headers.contains_key(CONTENT_ENCODING)) {
        (_, true) => refuse!("the request is compressed; send it as it is"),
        (Some(length), _) => match length.to_str().ok().and_then(|length| length.parse().ok()) {
            Some(length) => Ok(Some(length)),
            None => refuse!("Inference-Header-Content-Length is not a number"),
        },
        (None, _) => Ok(None),
    };
    let outcome = match (action, method == Method::POST) {
        ([], false) => Ok(ok(&served.metadata(name))),
        (["ready"], false) => Ok(ok(&json!({ "name": name, "ready": true }))),
        (["config"], false) => Ok(ok(&served.config(name))),
        (["stats"], false) => Ok(ok(&served.statistics(name))),
        (["infer"], true) => json_length().and_then(|length| served.infer(name, headers, body, length)).map(
            |reply| match reply {
                (body, Some(length)) => {
                    ([(CONTENT_TYPE, "application/octet-stream")], [(JSON_LENGTH, length)], body)
                        .into_response()
                }
                (body, None) => ([(CONTENT_TYPE, "application/json")], body).into_response(),
            },
        ),
        (["explain"], true) if !served.explains() => {
            return error(
                StatusCode::NOT_FOUND,
                "there is no explainer; it needs a model of tables, and `serve --data`",
            );
        }
        (["explain"], true) => {
            json_length().and_then(|length| served.explain(headers, body, length)).map(|found| ok(&found))
        }
        ([] | ["ready" | "config" | "stats" | "infer" | "explain"], _) => {
            return error(
                StatusCode::METHOD_NOT_ALLOWED,
                "infer and explain take POST, and the other routes GET",
            );
        }
        _ => {
            return error(
                StatusCode::NOT_FOUND,
                "there is no such route; send inputs to /v2/models/NAME/infer",
            );
        }
    };
    outcome.unwrap_or_else(|cause| match cause {
        Error::Input(cause) => error(StatusCode::BAD_REQUEST, cause),
        other => error(StatusCode::INTERNAL_SERVER_ERROR, other.to_string()),
    })
}

fn ok(body: &Value) -> Response {
    ([(CONTENT_TYPE, "application/json")], body.to_string()).into_response()
}

fn error(status: StatusCode, cause: impl Into<String>) -> Response {
    (status, ok(&json!({ "error": cause.into() }))).into_response()
}
