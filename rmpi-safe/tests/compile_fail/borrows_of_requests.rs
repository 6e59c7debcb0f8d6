use rmpi_safe::prelude::*;
use rmpi_safe::request::{StaticScope, multiple_scope, scope};

fn buffer_dies_before_its_scope(world: &SimpleCommunicator) {
    scope(|scope| {
        let mut buffer = 0;
        std::mem::forget(world.any_process().immediate_receive_into(scope, &mut buffer));
    });
}

fn buffer_dies_before_its_collection(world: &SimpleCommunicator) {
    multiple_scope(1, |scope, requests| {
        let mut buffer = 0;
        requests.add(world.any_process().immediate_receive_into(scope, &mut buffer));
    });
}

fn buffer_is_not_static(world: &SimpleCommunicator) {
    let data = vec![1];
    world.this_process().immediate_send(StaticScope, &data).wait();
}

fn buffer_is_read_during_its_receive(world: &SimpleCommunicator) {
    let mut buffer = 0;
    scope(|scope| {
        let request = world.any_process().immediate_receive_into(scope, &mut buffer);
        assert_eq!(buffer, 0);
        request.wait();
    });
}

fn request_leaves_its_scope(world: &SimpleCommunicator) {
    scope(|scope| world.this_process().immediate_send(scope, &1)).wait();
}

fn owned_request_borrows(world: &SimpleCommunicator) -> Result<()> {
    let (values, first) = ([1, 2], Selection::indices([0])?);
    let elements = first.of(&values)?;
    std::mem::forget(world.start_send(0, 0, elements)?);
    Ok(())
}

fn persistent_buffer_is_held_across_a_start(mut request: PersistentRequest<i32>) -> Result<i32> {
    let buffer = request.buffer()?;
    request.start()?;
    Ok(*buffer)
}

fn main() {}
