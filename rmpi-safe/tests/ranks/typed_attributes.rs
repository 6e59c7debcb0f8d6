//! rsmpi's attributes, whose key is their type.

use std::sync::Arc;

use rmpi_safe::attribute::AttributeKey;
use rmpi_safe::prelude::*;

use crate::communicators::refusal;

/// Its `Arc` counts how many clones are alive.
#[derive(Clone, Debug, PartialEq)]
struct Counted<const COPIED: bool>(Arc<u32>);

impl<const COPIED: bool> CommAttribute for Counted<COPIED> {
    const CLONE_ON_DUP: bool = COPIED;
}

#[rmpi_safe::test(ranks = 2)]
fn the_type_decides_whether_a_duplicate_gets_a_clone(mut world: SimpleCommunicator) {
    let value = Arc::new(7);
    assert_eq!(world.get_attr::<Counted<true>>(), None);
    world.set_attr(Counted::<true>(value.clone()));
    (&mut world as &mut dyn Communicator).set_attr(Counted::<false>(value.clone()));
    let copy = world.duplicate();
    assert_eq!(
        (copy.get_attr(), copy.get_attr::<Counted<false>>()),
        (Some(&Counted::<true>(7.into())), None)
    );
    assert_eq!(Arc::strong_count(&value), 4);
    drop(copy);
    assert_eq!(Arc::strong_count(&value), 3);
}

#[rmpi_safe::test(ranks = 1)]
fn a_lent_value_outlives_its_replacement_through_another_handle(mut world: SimpleCommunicator) {
    let first = Arc::new(1);
    world.set_attr(Counted::<false>(first.clone()));
    let lent: &Counted<false> = world.get_attr().unwrap();
    SimpleCommunicator::world().set_attr(Counted::<false>(2.into()));
    world.this_process().set_attr(Counted::<false>(3.into()));
    assert_eq!((*lent.0, *world.get_attr::<Counted<false>>().unwrap().0), (1, 3));
    assert_eq!(Arc::strong_count(&first), 2);
    world.set_attr(Counted::<false>(4.into()));
    assert_eq!(Arc::strong_count(&first), 1);
}

#[rmpi_safe::test(ranks = 1)]
fn the_key_of_another_type_is_refused(mut world: SimpleCommunicator) {
    #[derive(Clone)]
    struct Impostor;
    impl CommAttribute for Impostor {
        fn get_key() -> AttributeKey {
            Counted::<true>::get_key()
        }
    }
    world.set_attr(Counted::<true>(1.into()));
    for message in [refusal(|| world.get_attr::<Impostor>().is_some()), refusal(|| world.set_attr(Impostor))]
    {
        assert!(message.contains("is not the key of the attribute type") && message.ends_with("Impostor"));
    }
}
