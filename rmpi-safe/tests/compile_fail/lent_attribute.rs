use rmpi_safe::prelude::*;

#[derive(Clone)]
struct Depth(u32);

impl CommAttribute for Depth {}

fn across_a_set(mut comm: SimpleCommunicator) -> u32 {
    let old = comm.get_attr::<Depth>().unwrap();
    comm.set_attr(Depth(1));
    old.0
}

fn across_a_free(comm: SimpleCommunicator) -> u32 {
    let old = comm.get_attr::<Depth>().unwrap();
    drop(comm);
    old.0
}

fn main() {}
