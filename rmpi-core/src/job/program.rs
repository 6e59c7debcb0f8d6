//! A program, and the number of ranks that run it.

use std::collections::BTreeMap;
use std::ffi::{CString, OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{self, PathBuf};
use std::process::Command;
use std::{env, iter};

use typed_builder::TypedBuilder;

use super::{PARENT_VARIABLE, ticket};
use crate::error::Result;
use crate::{ensure, error};

/// One part of a job that is to be started. No shell sees any of its text.
#[derive(Clone, Debug, TypedBuilder)]
pub struct Program {
    /// The executable: a path from the launcher's directory, or a name to look for in `PATH`.
    #[builder(setter(into))]
    pub(super) path: PathBuf,
    /// The number of ranks.
    #[builder(default = 1)]
    pub(super) ranks: usize,
    /// The arguments that follow the program's name.
    #[builder(default, setter(transform = |all: impl IntoIterator<Item: Into<OsString>>| {
        all.into_iter().map(Into::into).collect()
    }))]
    arguments: Vec<OsString>,
    /// Environment variables to add to the launcher's, or to replace some of them.
    #[builder(default, setter(transform = |all: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>| {
        all.into_iter().map(|(name, value)| (name.into(), Some(value.into()))).collect()
    }))]
    variables: Vec<(OsString, Option<OsString>)>,
    /// The ranks' working directory, if it is not the launcher's.
    #[builder(default, setter(into))]
    directory: Option<PathBuf>,
    /// What the program sees as its own name, if that is not the path.
    #[builder(default, setter(into))]
    name: Option<OsString>,
}

/// A [`Program`] in the form that the kernel takes.
pub(super) struct Prepared {
    pub(super) path: CString,
    pub(super) arguments: Vec<CString>,
    pub(super) environment: Vec<CString>,
    pub(super) directory: Option<CString>,
}

impl Program {
    /// `ranks` ranks of what `command` would run, with its arguments, directory and changes to single variables.
    pub fn like(command: &Command, ranks: usize) -> Self {
        let variables =
            command.get_envs().map(|(name, value)| (name.into(), value.map(Into::into))).collect();
        let program = Self::builder().path(command.get_program()).arguments(command.get_args()).ranks(ranks);
        Self { variables, ..program.directory(command.get_current_dir().map(PathBuf::from)).build() }
    }

    pub(crate) fn set_variable(&mut self, name: &str, value: String) {
        self.variables.push((name.into(), Some(value.into())));
    }

    pub(super) fn prepare(&self) -> Result<Prepared> {
        let mut path = self.path.clone();
        if let Some(directory) = &self.directory {
            ensure!(directory.is_dir(), Spawn, "cannot work in {}: no such directory", directory.display());
            if path.as_os_str().as_bytes().contains(&b'/') {
                path = path::absolute(path)?;
            }
        }
        for (name, _) in &self.variables {
            let is_name = !name.is_empty() && !name.as_bytes().contains(&b'=');
            ensure!(is_name, Arg, "{name:?} is not the name of an environment variable");
        }
        let inherited = env::vars_os().filter(|(name, _)| name != PARENT_VARIABLE);
        let inherited = inherited.map(|(name, value)| (name, Some(value)));
        let mut variables: BTreeMap<_, _> = inherited.chain(self.variables.iter().cloned()).collect();
        variables.remove(OsStr::new(ticket::VARIABLE));
        let entries =
            variables.into_iter().filter_map(|(name, value)| Some([name, value?].join(OsStr::new("="))));
        let name = self.name.clone().unwrap_or_else(|| self.path.clone().into());
        Ok(Prepared {
            path: c_string(path)?,
            arguments: iter::once(&name).chain(&self.arguments).map(c_string).collect::<Result<_>>()?,
            environment: entries.map(c_string).collect::<Result<_>>()?,
            directory: self.directory.as_ref().map(c_string).transpose()?,
        })
    }
}

pub(super) fn c_string(text: impl AsRef<OsStr>) -> Result<CString> {
    let text = text.as_ref();
    CString::new(text.as_bytes())
        .map_err(|_| error!(Arg, "cannot pass {text:?} to a program: it holds a NUL"))
}
