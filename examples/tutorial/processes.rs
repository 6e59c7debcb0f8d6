//! The book's "Spawning and connecting". With `serve NAME` and `ask NAME`, two jobs meet at a port.

use rmpi_safe::prelude::*;

#[rmpi_safe::main(ranks = 2)]
fn main(world: SimpleCommunicator) -> Result<()> {
    match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [] => grow(&world),
        [role, service] if role == "serve" => serve(&world, service),
        [role, service] if role == "ask" => ask(&world, service),
        _ => panic!("the arguments are `serve NAME`, `ask NAME` or none"),
    }
}

// ANCHOR: grow
use rmpi_safe::processes::Program;
use rmpi_safe::topology::MergeOrder;

fn grow(world: &SimpleCommunicator) -> Result<()> {
    let all = match world.parent() {
        Some(parent) => parent.merge(MergeOrder::High),
        None => {
            let workers = Program::builder().path(std::env::current_exe()?).ranks(3).build();
            world.spawn_job(0, [workers])?.merge(MergeOrder::Low)
        }
    };
    if all.rank() == 0 {
        println!("{} ranks have grown to {}", world.size(), all.size());
    }
    Ok(())
}
// ANCHOR_END: grow

/* ANCHOR: grow_prints
2 ranks have grown to 5
ANCHOR_END: grow_prints */

// ANCHOR: ports
use rmpi_safe::processes::{Port, PortName};

fn serve(world: &SimpleCommunicator, service: &str) -> Result<()> {
    let mut port = (world.rank() == 0).then(Port::open).transpose()?;
    if let Some(port) = &mut port {
        port.publish(service)?;
        println!("ready");
    }
    let client = world.accept(0, &port)?;
    client.all_reduce(21, Op::Sum)?;
    client.disconnect()
}

fn ask(world: &SimpleCommunicator, service: &str) -> Result<()> {
    let server = world.connect(0, PortName::lookup(service)?, None)?;
    println!("the server says {}", server.all_reduce(0, Op::Sum)?);
    server.disconnect()
}
// ANCHOR_END: ports
