//! `mimetry completions` and `mimetry man`

use std::path::PathBuf;

use clap::{Args, CommandFactory};
use clap_complete::Shell;
use clap_mangen::Man;

use super::{Command, Exit, output};
use crate::support::files;
use crate::{Error, Result};

#[derive(Args)]
pub struct Completions {
    shell: Shell,
}

impl Completions {
    pub fn run(self) -> Result<Exit> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Command::command(), "mimetry", &mut script);
        output::print(String::from_utf8_lossy(&script))?;
        Ok(Exit::Done)
    }
}

#[derive(Args)]
pub struct Manual {
    /// Write it, and a page for each command, into a folder such as ~/.local/share/man/man1
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

impl Manual {
    pub fn run(self) -> Result<Exit> {
        if let Some(out) = self.out {
            files::create_folder(&out).map_err(Error::into_input)?;
            clap_mangen::generate_to(Command::command(), &out)
                .map_err(|cause| Error::write(&out, cause).into_input())?;
        } else {
            let mut page = Vec::new();
            Man::new(Command::command()).render(&mut page).expect("writing to memory cannot fail");
            output::print(String::from_utf8_lossy(&page))?;
        }
        Ok(Exit::Done)
    }
}
