//! Messages of any value that serde can write.

use std::collections::BTreeMap;

use rmpi_safe::error::ErrorClass;
use rmpi_safe::prelude::*;
use serde::{Deserialize, Serialize};

use super::{LONG, neighbours};
use crate::failure::assert_fails;

#[derive(Serialize, Deserialize, Debug, PartialEq)]
#[serde(untagged)]
enum Shape {
    Named(String),
    Polygon { corners: Vec<(f32, f32)> },
}

#[derive(Serialize, Deserialize, Debug, PartialEq)]
struct Drawing {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    author: Option<String>,
    title: String,
    layers: BTreeMap<u128, Vec<Shape>>,
}

#[rmpi_safe::test(ranks = [1, 2, 3])]
fn values_that_own_memory_arrive_equal(world: SimpleCommunicator) -> Result<()> {
    let (next, previous) = neighbours(&world);
    for len in [0, 5, LONG] {
        let shapes = vec![Shape::Named("größe".into()), Shape::Polygon { corners: vec![(0.5, -1.0); 3] }];
        let drawing = Drawing { author: None, title: "x".repeat(len), layers: [(u128::MAX, shapes)].into() };
        let send = world.start_send_serialized(next, 4, &drawing)?;
        let (received, status) = world.receive_serialized::<Drawing>(ANY_SOURCE, ANY_TAG)?;
        assert!(received == drawing);
        assert_eq!((status.source_rank(), status.tag()), (previous, 4));
        send.wait()?;
    }
    Ok(())
}

#[rmpi_safe::test(ranks = 1)]
fn a_message_of_another_shape_is_an_error(world: SimpleCommunicator) -> Result<()> {
    world.send_serialized(0, 1, "text")?;
    assert_fails(
        world.receive_serialized::<Drawing>(0, 1),
        ErrorClass::Type,
        "rank 0 with tag 1 is no serialized",
    );
    // An array that claims four billion members.
    world.send_to(0, 2, &[0xDD_u8, 0xFF, 0xFF, 0xFF, 0xFF])?;
    assert_fails(world.receive_serialized::<Vec<String>>(0, 2), ErrorClass::Type, "Vec<");
    // Its first byte alone is the number 3.
    world.send_to(0, 3, &3u64.to_le())?;
    assert_fails(world.receive_serialized::<u64>(0, 3), ErrorClass::Type, "7 bytes are left over");
    assert_eq!(world.try_probe_from(0, ANY_TAG)?, None);
    Ok(())
}

#[rmpi_safe::test(ranks = 1)]
fn a_value_that_cannot_be_written_sends_nothing(world: SimpleCommunicator) -> Result<()> {
    let cell = std::cell::RefCell::new(1);
    let _borrowed = cell.borrow_mut();
    assert_fails(world.send_serialized(0, 0, &cell), ErrorClass::Type, "cannot serialize");
    assert_eq!(world.try_probe_from(0, ANY_TAG)?, None);
    Ok(())
}
