//! One-sided communication.

mod accumulates;
mod active;
mod creation;
mod dynamic;
mod hints;
mod locks;
mod model;
mod nodes;
mod safety;
mod transfers;
mod untyped;

use rmpi_safe::error::ErrorClass;
use rmpi_safe::prelude::*;
use rmpi_safe::window::ExposedBuffer;

/// The ranks before and after this one, in a ring.
fn neighbours(world: &SimpleCommunicator) -> (Rank, Rank) {
    ((world.rank() + world.size() - 1) % world.size(), (world.rank() + 1) % world.size())
}

/// Whether `rank` is on this rank's node. Collective.
fn is_near(world: &SimpleCommunicator, rank: Rank) -> bool {
    world.group().translate_rank(rank, &world.split_shared(0).group()).is_some()
}

/// Whether all ranks are on one node. If not, they cannot share a window. Collective.
fn can_share(world: &SimpleCommunicator) -> bool {
    let is_one_node = world.split_shared(0).size() == world.size();
    if !is_one_node {
        crate::failure::assert_fails(
            Window::<u8>::allocate_shared(world, 1),
            ErrorClass::RmaShared,
            "another node",
        );
    }
    is_one_node
}

/// Runs `test` on a window of each kind that has fixed parts, which start as `data`.
fn on_each_kind<T: Plain>(
    world: &SimpleCommunicator,
    data: &[T],
    mut test: impl FnMut(&mut Window<T>) -> Result<()>,
) -> Result<()> {
    let mut run = |mut window: Window<T>| {
        window.lock_all()?.put(world.rank(), 0, data)?;
        world.barrier();
        test(&mut window)?;
        window.free()
    };
    run(Window::allocate(world, data.len())?)?;
    if can_share(world) {
        run(Window::allocate_shared(world, data.len())?)?;
    }
    run(Window::from_vec(world, data.to_vec())?)?;
    let buffer: ExposedBuffer<T> = SharedBuffer::zeroed(data.len() + 3)?.expose();
    run(Window::over(world, &buffer, 3..data.len() + 3)?)?;
    let memory = Vec::leak(data.to_vec());
    #[expect(unsafe_code)]
    // SAFETY: the memory is never freed, nor referred to again.
    run(unsafe { Window::in_place(world, memory, &Info::new()) }?)
}

/// This rank's part, once all ranks have got here.
fn contents<T: Plain>(window: &mut Window<T>) -> Result<Vec<T>> {
    let own = window.rank();
    let epoch = window.fence()?;
    let values = epoch.view(own)?.to_vec();
    epoch.close().map(|()| values)
}
