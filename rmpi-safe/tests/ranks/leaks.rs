//! Keys and communicators leave nothing behind.

use rmpi_safe::datatype::UserDatatype;
use rmpi_safe::prelude::*;

use crate::footprint::assert_flat;

#[rmpi_safe::test(ranks = 1)]
fn cycles_of_keys_leave_the_footprint_flat(mut world: SimpleCommunicator) -> Result<()> {
    #[derive(Clone)]
    struct Cycle(usize);
    impl CommAttribute for Cycle {}

    assert_flat(&SimpleCommunicator::world(), 100_000, |cycle| {
        let key = CommKey::builder().on_delete(|_, _| Ok(())).build();
        key.set(&world, vec![cycle])?;
        key.delete(&world)?;
        // This key goes before its attribute.
        DatatypeKey::new().set(&UserDatatype::contiguous(2, &u8::equivalent_datatype()), cycle)?;
        world.set_attr(Cycle(cycle));
        assert_eq!(world.get_attr::<Cycle>().unwrap().0, cycle);
        Ok(())
    })
}

#[rmpi_safe::test(ranks = 2)]
fn cycles_of_communicators_leave_the_footprint_flat(world: SimpleCommunicator) -> Result<()> {
    let (key, shared) = (CommKey::new(), CommHints::builder().use_shared_memory(true).build().into());
    assert_flat(&world, 100_000, |cycle| {
        let comm = match cycle % 50 {
            _ if cycle % 500 == 0 => world.duplicate_with_info(&shared)?,
            0 => world.split_shared(-world.rank()),
            1 => world.start_duplicate_with_info(&Info::new())?.wait()?,
            _ => world.duplicate(),
        };
        key.set(&comm, cycle)?;
        // A message that arrives before its receive makes a queue for this communicator.
        comm.send_to(comm.rank(), 0, &1u8)?;
        comm.receive_from::<u8>(ANY_SOURCE, ANY_TAG).map(drop)
    })
}
