//! AWS Signature Version 4, with keys from the usual variables or profile.
//!
//! AWS's own chain of providers is not used, since it would also connect to STS and to the instance's metadata.

use std::env;
use std::time::SystemTime;

use aws_config::credential_process::CredentialProcessProvider;
use aws_config::environment::EnvironmentVariableCredentialsProvider;
use aws_config::profile::{self, ProfileSet};
use aws_credential_types::Credentials;
use aws_credential_types::provider::ProvideCredentials;
use aws_sigv4::http_request::{self, SignableBody, SignableRequest, SigningSettings};
use aws_sigv4::sign::v4::SigningParams;
use reqwest::blocking::Request;
use reqwest::header::HeaderValue;

use super::Secrets;

#[derive(Clone)]
pub struct Signer {
    keys: Credentials,
    service: String,
    region: String,
}

impl Signer {
    pub fn new(service: &str, region: &str, secrets: &Secrets) -> Result<Self, String> {
        let keys = wait_for(find_keys())?;
        for secret in
            [keys.access_key_id(), keys.secret_access_key(), keys.session_token().unwrap_or_default()]
        {
            secrets.add(secret);
        }
        Ok(Self { keys, service: service.into(), region: region.into() })
    }

    /// It covers the body and all the headers that the request has by now.
    pub fn sign(&self, request: &mut Request) -> Result<(), String> {
        let cannot_sign = |cause: &dyn std::error::Error| format!("the request cannot be signed ({cause})");
        let identity = self.keys.clone().into();
        let parameters = SigningParams::builder()
            .identity(&identity)
            .region(&self.region)
            .name(&self.service)
            .time(SystemTime::now())
            .settings(SigningSettings::default())
            .build()
            .map_err(|cause| cannot_sign(&cause))?;
        let headers =
            request.headers().iter().filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?)));
        let body = SignableBody::Bytes(request.body().and_then(|body| body.as_bytes()).unwrap_or_default());
        let signed = SignableRequest::new(request.method().as_str(), request.url().as_str(), headers, body)
            .and_then(|signable| http_request::sign(signable, &parameters.into()))
            .map_err(|cause| cannot_sign(&cause))?;

        let (new_headers, _) = signed.into_parts().0.into_parts();
        for header in new_headers {
            let mut value = HeaderValue::from_str(header.value()).map_err(|cause| cannot_sign(&cause))?;
            value.set_sensitive(true);
            request.headers_mut().insert(header.name(), value);
        }
        Ok(())
    }
}

/// The host's region comes before the machine's, since no other would be accepted there.
pub fn region(stated: Option<&str>, host: &str) -> Result<String, String> {
    let from_variable = |name| env::var(name).ok().filter(|region| !region.is_empty());
    let known = stated.or_else(|| region_in(host)).map(String::from);
    if let Some(region) =
        known.or_else(|| from_variable("AWS_REGION")).or_else(|| from_variable("AWS_DEFAULT_REGION"))
    {
        return Ok(region);
    }
    match wait_for(profiles())?.get("region") {
        Some(region) => Ok(region.into()),
        None => Err("--sigv4 needs a region; set AWS_REGION, or pass --set aws_region=NAME".into()),
    }
}

/// As in `runtime.sagemaker.eu-west-1.amazonaws.com`.
fn region_in(host: &str) -> Option<&str> {
    let domains = [".amazonaws.com", ".amazonaws.com.cn", ".on.aws", ".api.aws"];
    let before_domain = domains.iter().find_map(|domain| host.strip_suffix(domain))?;
    before_domain.rsplit('.').find(|label| label.ends_with(|c: char| c.is_ascii_digit()))
}

async fn find_keys() -> Result<Credentials, String> {
    if let Ok(keys) = EnvironmentVariableCredentialsProvider::new().provide_credentials().await {
        return Ok(keys);
    }
    let profiles = profiles().await?;
    let name = profiles.selected_profile();
    // Beside a role, a profile's keys only serve to assume it.
    if profiles.get("role_arn").is_none() {
        if let Some((id, secret)) =
            profiles.get("aws_access_key_id").zip(profiles.get("aws_secret_access_key"))
        {
            let token = profiles.get("aws_session_token").map(String::from);
            return Ok(Credentials::new(id, secret, token, None, "profile"));
        }
        if let Some(command) = profiles.get("credential_process") {
            let keys = CredentialProcessProvider::new(command.into()).provide_credentials().await;
            return keys.map_err(|_| {
                format!(
                    "the credential_process of the AWS profile {name:?} failed; run it by hand to see why"
                )
            });
        }
    }
    Err(format!(
        "--sigv4 finds no keys in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or in the AWS profile {name:?}; \
         for a role or SSO, choose with AWS_PROFILE one that has credential_process = aws configure export-credentials --profile NAME"
    ))
}

async fn profiles() -> Result<ProfileSet, String> {
    let usual_files = Default::default();
    let loaded = profile::load(&Default::default(), &Default::default(), &usual_files, None).await;
    // The library's message may quote a line with a key.
    loaded
        .map_err(|_| "AWS's config or credentials file is malformed; `aws configure list` says where".into())
}

fn wait_for<T>(work: impl Future<Output = Result<T, String>>) -> Result<T, String> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.map_err(|cause| format!("AWS's credentials cannot be read ({cause})"))?.block_on(work)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_of_aws_names_its_region() {
        for (host, region) in [
            ("runtime.sagemaker.eu-west-1.amazonaws.com", Some("eu-west-1")),
            ("runtime.sagemaker.cn-north-1.amazonaws.com.cn", Some("cn-north-1")),
            ("vpce-01.runtime.sagemaker.us-east-2.vpce.amazonaws.com", Some("us-east-2")),
            ("a1.lambda-url.us-gov-west-1.on.aws", Some("us-gov-west-1")),
            ("model-1.example.com", None),
        ] {
            assert_eq!(region_in(host), region);
        }
    }
}
