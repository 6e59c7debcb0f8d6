use std::rc::Rc;

use rmpi_safe::prelude::*;

fn wrong_value(world: &SimpleCommunicator, key: &CommKey<u32>) {
    key.set(world, "text").unwrap();
}

fn wrong_object(world: &SimpleCommunicator, for_comms: &CommKey<u32>, for_datatypes: &DatatypeKey<u32>) {
    for_comms.get(&u8::equivalent_datatype());
    for_comms.get(&world.group());
    for_datatypes.get(world);
}

fn wrong_window(window: &Window<u8>, world: &SimpleCommunicator) {
    WindowKey::<u32>::new().get(world);
    CommKey::<u32>::new().get(window);
}

#[derive(Clone)]
struct Local(Rc<u32>);

impl CommAttribute for Local {}

fn main() {}
