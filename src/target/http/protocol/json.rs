//! `--protocol json`: the user's template is the request, and their paths find the answers.

use super::json_codec::JsonProtocol;
use crate::Result;
use crate::data::Inputs;
use crate::error::refuse;
use crate::target::http::client::Body;
use crate::target::http::input_format::InputFormat;
use crate::target::http::options::Dialect;

pub struct UserDefined;

impl JsonProtocol for UserDefined {
    fn check(&self, dialect: &Dialect) -> Result<()> {
        let has_path = dialect.label_path.is_some() || dialect.score_path.is_some();
        if dialect.template.is_none() || !has_path {
            refuse!(
                "--protocol json needs the request as --template, and --label-path or --score-path for the reply"
            );
        }
        Ok(())
    }

    fn write(&self, _inputs: &Inputs, _format: &InputFormat) -> Result<Body> {
        unreachable!("`check` demands a template, which writes every request")
    }
}
