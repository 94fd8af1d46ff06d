//! The flags for a target that is a URL.

use std::ops::Not;

use clap::Args;
use serde::Serialize;

#[derive(Args, Serialize)]
#[command(next_help_heading = "Targets that are URLs")]
pub struct UrlFlags {
    /// How the service is spoken to [default: v2]
    #[arg(long, value_name = "v2|v1|mlflow|torchserve|json|csv|image|multipart")]
    protocol: Option<String>,
    /// You own the service or have permission to test it. Needed unless it is on this machine
    #[arg(long)]
    #[serde(skip_serializing_if = "Not::not")]
    authorized: bool,
    /// Sent with each request, and never stored. ${NAME} is an environment variable. Repeatable
    #[arg(long, value_name = "'Name: value'")]
    header: Vec<String>,
    /// A shell command that prints a bearer token. It is run again when that is refused
    #[arg(long, value_name = "CMD")]
    token_command: Option<String>,
    /// Sign requests for this AWS service, such as sagemaker, with the usual variables or profile
    #[arg(long, value_name = "SERVICE")]
    sigv4: Option<String>,
    /// A PEM file of a client certificate, and perhaps its key
    #[arg(long, value_name = "F.pem")]
    cert: Option<String>,
    /// A PEM file of that key
    #[arg(long, value_name = "F.pem")]
    cert_key: Option<String>,
    /// The most rows a second
    #[arg(long, value_name = "N")]
    rate: Option<String>,
    /// The most requests in flight [default: 4]
    #[arg(long, value_name = "N")]
    concurrency: Option<String>,
    /// The most rows in a request [default: 1000, or the service's limit]
    #[arg(long, value_name = "N")]
    request_rows: Option<String>,
    /// Seconds to wait for a reply [default: 60]
    #[arg(long, value_name = "S")]
    timeout: Option<String>,
    /// How often a failing request is tried again [default: 8]
    #[arg(long, value_name = "N")]
    retries: Option<String>,
    /// A PEM file of the certificate authorities to trust, in place of the system's
    #[arg(long, value_name = "F.pem")]
    ca: Option<String>,
    /// The request, in which a string such as "{{records}}" stands for the inputs
    #[arg(long, value_name = "F.json")]
    template: Option<String>,
    /// Where a reply has the labels, such as $.results[*].label, or under v2 the name of an output
    #[arg(long, value_name = "PATH")]
    label_path: Option<String>,
    /// Where a reply has the scores
    #[arg(long, value_name = "PATH")]
    score_path: Option<String>,
    /// Where a reply has the class of each score
    #[arg(long, value_name = "PATH")]
    class_path: Option<String>,
    /// Where --explainer remote asks [default: beside the model, under v2 and v1]
    #[arg(long, value_name = "URL")]
    explainer_url: Option<String>,
    /// Let a local explainer make its thousands of calls to the service
    #[arg(long)]
    #[serde(skip_serializing_if = "Not::not")]
    pay_for_explainer: bool,
}
