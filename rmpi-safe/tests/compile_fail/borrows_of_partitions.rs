use rmpi_safe::point_to_point::{PartitionedReceive, PartitionedSend};
use rmpi_safe::prelude::*;

fn written_after_it_is_ready(send: &PartitionedSend<u8>) -> Result<()> {
    let mut partition = send.partition(0)?;
    partition.ready()?;
    partition[0] = 1;
    Ok(())
}

fn kept_across_the_end_of_the_run(send: &mut PartitionedSend<u8>) -> Result<()> {
    let partition = send.partition(0)?;
    send.wait()?;
    partition.ready()
}

fn read_across_the_next_start(receive: &mut PartitionedReceive<u8>) -> Result<u8> {
    let old = receive.wait_for(0)?;
    receive.start()?;
    Ok(old[0])
}

fn filled_with_what_dies_sooner<'a>(send: &'a PartitionedSend<&'static u8>) -> &'a PartitionedSend<&'a u8> {
    send
}

fn main() {}
