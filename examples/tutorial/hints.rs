//! The book's "Hints".

use rmpi_safe::prelude::*;

#[rmpi_safe::main(ranks = 4)]
fn main(world: SimpleCommunicator) -> Result<()> {
    hints(&world)
}

// ANCHOR: hints
fn hints(world: &SimpleCommunicator) -> Result<()> {
    let comm =
        world.duplicate_with_info(&CommHints::builder().no_any_tag(true).build().into())?;
    comm.set_info(&Info::from([("use_shared_memory", "no"), ("colour", "blue")]))?;

    if comm.rank() == 0 {
        let (given, in_use) = (comm.requested_info(), comm.info());
        for key in ["mpi_assert_no_any_tag", "use_shared_memory", "colour"] {
            println!("{key}: given {:?}, in use {:?}", given.get(key), in_use.get(key));
        }
        println!("{}", comm.try_probe_from(1, ANY_TAG).unwrap_err());
    }
    Ok(())
}
// ANCHOR_END: hints

/* ANCHOR: hints_prints
mpi_assert_no_any_tag: given Some("true"), in use Some("true")
use_shared_memory: given Some("no"), in use Some("no")
colour: given Some("blue"), in use None
a receive of any tag breaks the hint mpi_assert_no_any_tag
ANCHOR_END: hints_prints */
