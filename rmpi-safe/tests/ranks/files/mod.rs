//! Files.

mod consistency;
mod costs;
mod failures;
mod hints;
mod model;
mod opening;
mod pointers;
mod representations;
mod views;

use std::fmt::Debug;
use std::fs;
use std::path::{Path, PathBuf};

use rmpi_safe::datatype::bytes_of_mut;
use rmpi_safe::error::ErrorClass;
use rmpi_safe::prelude::*;

/// Runs `test` with the path of a file that does not exist, in a directory that is removed afterwards.
fn with_path(world: &SimpleCommunicator, test: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let directory = (world.rank() == 0).then(tempfile::tempdir).transpose()?;
    let name = directory.as_ref().map(|directory| directory.path().to_str().unwrap().as_bytes().to_vec());
    let name = String::from_utf8(world.broadcast_vec(0, name.unwrap_or_default())?).unwrap();
    test(&PathBuf::from(name).join("data"))?;
    world.barrier();
    Ok(())
}

/// What the file holds once all ranks have got here, as the system tells it.
fn contents<T: Plain + Default>(world: &SimpleCommunicator, path: &Path) -> Result<Vec<T>> {
    world.barrier();
    let bytes = fs::read(path)?;
    let mut values = vec![T::default(); bytes.len() / size_of::<T>()];
    bytes_of_mut(&mut values).copy_from_slice(&bytes);
    world.barrier();
    Ok(values)
}

/// Has the system replace the file's bytes, between two barriers.
fn prepare<T: Plain>(world: &SimpleCommunicator, path: &Path, values: &[T]) -> Result<()> {
    world.barrier();
    if world.rank() == 0 {
        fs::write(path, rmpi_safe::datatype::bytes_of(values))?;
    }
    world.barrier();
    Ok(())
}

fn updating() -> OpenOptions {
    OpenOptions::new().read(true).write(true)
}

fn place(world: &SimpleCommunicator) -> (usize, usize) {
    (world.rank() as usize, world.size() as usize)
}

#[track_caller]
fn assert_fails<T: Debug>(outcome: Result<T>, class: ErrorClass, words: &str) {
    let error = outcome.unwrap_err();
    assert!(error.class() == class && error.to_string().contains(words), "{error:?}");
}
