//! `memprofile relay`, which the npm package's Vite plugin runs beside the development server.
//!
//! It answers requests on standard input, in order. A request and an answer are each a line with a
//! word and a length, and then that many bytes. An answer's word is `ok` or `error`.
//!
//! | Request | Its bytes | The answer |
//! | --- | --- | --- |
//! | `script` | None | The script for pages and workers |
//! | `message` | What that script has posted | What it is to get |
//! | `served` | The path of a module that the server is about to send | None |
//! | `report`, `profile` | None | The HTML report or the pprof file of the latest page |

use std::io::{self, BufRead, Read, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use clap::Args;

use crate::analysis::ViewSettings;
use crate::analysis::interactive::InteractiveReport;
use crate::cli::options::cache;
use crate::cli::options::javascript::LoadOptions;
use crate::cli::options::module::{ModuleOptions, OnlyOption, names};
use crate::cli::options::sites::OwnOptions;
use crate::hosts::page;
use crate::session::relay::RelaySession;
use crate::symbols::Sources;
use crate::{profile, render};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    module: ModuleOptions,
    #[command(flatten)]
    only: OnlyOption,
    /// Keep function names as the modules have them
    #[arg(long)]
    no_demangle: bool,
    /// Rewrite the modules afresh
    #[arg(long)]
    no_cache: bool,
    #[command(flatten)]
    loading: LoadOptions,
    #[command(flatten)]
    own: OwnOptions,
}

struct Request {
    kind: String,
    body: Vec<u8>,
}

pub fn execute(arguments: &Arguments) -> Result<u8> {
    let preparation = arguments
        .module
        .preparation(cache::unless(arguments.no_cache)?);
    let preparation = arguments
        .loading
        .apply_to(arguments.only.apply_to(preparation));
    let mut session = RelaySession::new(preparation, names(arguments.no_demangle));
    let (mut input, mut output) = (io::stdin().lock(), io::stdout().lock());
    while let Some(request) = read_request(&mut input)? {
        let (word, body) = match answer(request, &mut session, arguments) {
            Ok(body) => ("ok", body),
            Err(error) => ("error", format!("{error:#}").into_bytes()),
        };
        writeln!(output, "{word} {}", body.len())?;
        output.write_all(&body)?;
        output.flush()?;
    }
    Ok(0)
}

/// Gives nothing once the server has gone.
fn read_request(input: &mut impl BufRead) -> Result<Option<Request>> {
    let Some(line) = input.by_ref().lines().next().transpose()? else {
        return Ok(None);
    };
    let heading = line.split_once(' ');
    let (kind, length) = heading
        .and_then(|(kind, length)| Some((kind.to_owned(), length.parse().ok()?)))
        .context("this command only serves the Vite plugin; add that to your Vite configuration")?;
    let mut body = Vec::new();
    input.take(length).read_to_end(&mut body)?;
    Ok(Some(Request { kind, body }))
}

fn answer(request: Request, session: &mut RelaySession, arguments: &Arguments) -> Result<Vec<u8>> {
    let mut body = Vec::new();
    match request.kind.as_str() {
        "script" => body = page::relayed_script().into_bytes(),
        "message" => body = session.handle(&request.body)?,
        "served" => session.note_served(String::from_utf8(request.body)?.into()),
        "profile" => profile::encode(&session.profile()?, &mut body)?,
        "report" => {
            let profile = session.profile()?;
            let settings = ViewSettings {
                rules: arguments.own.rules(),
                ..ViewSettings::default()
            };
            let sources = Sources {
                named: Vec::new(),
                nearby: vec![PathBuf::from(".")],
            };
            let report = InteractiveReport::new(&profile, None, &settings, &sources)?;
            render::page::write(&report, None, &mut body)?;
        }
        other => bail!("the request \"{other}\" is not known; upgrade memprofile"),
    }
    Ok(body)
}
