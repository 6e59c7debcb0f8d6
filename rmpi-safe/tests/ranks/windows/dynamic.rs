//! Dynamic windows and their regions.

use rmpi_safe::error::ErrorClass::{RmaAttach, RmaFlavor, RmaRange};
use rmpi_safe::window::{Flavor, Region};

use super::*;
use crate::failure::assert_fails;
use crate::footprint::assert_flat;

#[rmpi_safe::test(ranks = 1)]
fn it_has_no_base_or_size_whatever_is_attached(world: SimpleCommunicator) -> Result<()> {
    let window = DynamicWindow::<u64>::new(&world)?;
    let region = window.attach(vec![1, 2])?;
    assert_eq!((window.base().addr(), window.size(), window.disp_unit()), (0, 0, 1));
    assert_eq!((window.flavor(), region.len()), (Flavor::Dynamic, 2));
    assert_fails(window.segment(0), RmaFlavor, "dynamic");
    assert_fails(window.lock_all()?.view(0), RmaFlavor, "dynamic");
    assert_fails(window.lock_all()?.put(0, region.address(), &Own(0..1)), RmaFlavor, "dynamic");
    assert!(window.attach(vec![])?.detach().is_empty());
    window.free()?;
    assert_eq!(region.detach(), [1, 2]);
    Ok(())
}

#[rmpi_safe::test(ranks = [1, 2, 3], nodes = [0, 1])]
fn regions_take_every_transfer_in_every_epoch(world: SimpleCommunicator) -> Result<()> {
    let ((left, right), mut window) = (neighbours(&world), DynamicWindow::<i32>::new(&world)?);
    let (epoch, gaps) = (window.lock_all()?, Selection::<i32>::strided(2, 1, 2)?);
    let region = window.attach(vec![0; 100_000])?;
    let end = world.all_gather(region.address().offset(100_000))?[right as usize];
    // As a displacement the address is negative.
    assert!(end.to_bits().cast_signed() < 0);
    epoch.put(right, end.offset(-2), &[world.rank(), 42])?;
    epoch.close()?;
    window.fence()?.accumulate(right, end.offset(-100_000), &vec![1; 99_998], Op::Sum)?;
    let exposure = window.post(&[left])?;
    let epoch = window.start(&[right])?;
    epoch.put(right, gaps.on(end.offset(-5)), &[8, 9])?;
    assert_eq!(epoch.compare_and_swap(right, end.offset(-1), 42, 43)?, 42);
    epoch.close()?;
    exposure.wait()?;
    assert_eq!(region.detach()[99_994..], [1, 8, 1, 9, left, 43]);
    window.free()
}

#[rmpi_safe::test(ranks = 2, nodes = [0, 1])]
fn a_stale_or_forged_address_is_an_error(world: SimpleCommunicator) -> Result<()> {
    let (window, another) = (DynamicWindow::<u64>::new(&world)?, DynamicWindow::<u64>::new(&world)?);
    let (epoch, own, other) = (window.lock_all()?, world.rank(), 1 - world.rank());
    let (region, foreign) = (window.attach(vec![1; 512])?, another.attach(vec![1; 512])?);
    let at = world.all_gather(region.address())?[other as usize];
    assert_eq!(epoch.fetch(other, at.offset(511))?, 1);
    assert_fails(
        epoch.get(other, at.offset(511), &mut [0; 2]),
        RmaRange,
        "runs past the end of its attached region",
    );
    let forged = [
        at.offset(-1),
        at.offset(512),
        RemoteAddress::NULL,
        RemoteAddress::from_bits(u64::MAX),
        region.address(),
    ];
    for address in forged {
        assert_fails(epoch.put(other, address, &[0]), RmaRange, "is in no attached region on rank");
    }
    assert_fails(epoch.fetch(own, foreign.address()), RmaRange, "in no attached region");
    assert_eq!(epoch.fetch(other, at)?, 1);
    world.barrier();
    drop(region);
    let successor = window.attach(vec![2; 512])?;
    world.barrier();
    assert_fails(epoch.put(other, at, &[0]), RmaRange, "in no attached region");
    world.barrier();
    assert_eq!(successor.detach(), [2; 512]);
    Ok(())
}

#[test]
fn addresses_wrap_across_the_sign_and_the_end() {
    for bits in [0, i64::MAX as u64 - 3, u64::MAX - 3] {
        let address = RemoteAddress::<u32>::from_bits(bits);
        assert_eq!(address.offset(2).to_bits(), bits.wrapping_add(8));
        assert_eq!(
            (address.offset(2).offset_from(address), address.offset(-9).offset_from(address)),
            (2, -9)
        );
    }
}

#[rmpi_safe::test(ranks = 2, nodes = [0, 1])]
fn private_memory_can_be_attached_where_it_is_unless_it_overlaps(world: SimpleCommunicator) -> Result<()> {
    let (window, other) = (DynamicWindow::<u16>::new(&world)?, 1 - world.rank());
    let memory: *mut [u16] = Vec::leak(vec![5; 8]);
    #[expect(unsafe_code)]
    // SAFETY: the memory is never freed, nor referred to.
    let attach = |start, len| unsafe {
        window.attach_in_place(std::ptr::slice_from_raw_parts_mut(memory.cast::<u16>().add(start), len))
    };
    let (high, low) = (attach(4, 4)?, attach(0, 4)?);
    assert_eq!(attach(3, 2).unwrap_err().class(), RmaAttach);
    assert_eq!(low.address().to_bits(), memory.addr() as u64);
    let (at, epoch) = (world.all_gather(low.address())?[other as usize], window.lock_all()?);
    assert_eq!(epoch.fetch_and_op(other, at.offset(4), 2, Op::Sum)?, 5);
    assert_fails(epoch.put(other, at.offset(3), &[0, 0]), RmaRange, "runs past the end");
    world.barrier();
    drop((low, high));
    let whole = attach(0, 8)?;
    assert_eq!(epoch.rget(world.rank(), whole.address(), [0; 8])?.wait()?, [5, 5, 5, 5, 7, 5, 5, 5]);
    Ok(())
}

#[rmpi_safe::test(ranks = 2)]
fn a_hundred_thousand_regions_are_all_found(world: SimpleCommunicator) -> Result<()> {
    let (window, other) = (DynamicWindow::<usize>::new(&world)?, 1 - world.rank());
    let attach = |index| Ok(Some(window.attach(vec![index; 1 + index % 40])?));
    let mut regions = (0..100_000).map(attach).collect::<Result<Vec<Option<Region<usize>>>>>()?;
    let addresses: Vec<_> = regions.iter().flatten().map(Region::address).collect();
    regions.iter_mut().step_by(3).for_each(|region| *region = None);
    let (theirs, epoch) =
        (world.all_gather_parts(addresses)?.swap_remove(other as usize), window.lock_all()?);
    for (index, address) in theirs.into_iter().enumerate() {
        assert_eq!(
            epoch.fetch(other, address.offset(index as isize % 40)).ok(),
            (index % 3 > 0).then_some(index)
        );
    }
    world.try_barrier()
}

#[rmpi_safe::test(ranks = [2, 5])]
fn an_access_that_races_with_a_detach_completes_first_or_fails(world: SimpleCommunicator) -> Result<()> {
    const LEN: usize = 3000;
    let window = DynamicWindow::<u64>::new(&world)?;
    let epoch = window.lock_all()?;
    for round in 0..100 {
        let region = (world.rank() == 0).then(|| window.attach(vec![0; 2 * LEN])).transpose()?;
        let at = world.broadcast(0, region.as_ref().map_or(RemoteAddress::NULL, Region::address))?;
        let mut successes = 0;
        // After a long run of accesses to one region, an origin takes a lighter path.
        let detached = region.map(|region| {
            while epoch.fetch(0, at).unwrap() < if round % 20 == 0 { 1200 } else { round % 10 } {
                // Otherwise each access from another node waits until a background thread gets this core.
                rmpi_core::message::Request::progress();
                std::thread::yield_now();
            }
            region.detach()
        });
        while epoch
            .put(0, at.offset(LEN as isize), &[9; LEN])
            .and(epoch.accumulate(0, at, &[1; LEN], Op::Sum))
            .is_ok()
        {
            successes += 1;
            epoch.flush(0)?;
            std::thread::yield_now();
        }
        let successes = world.all_reduce(successes, SystemOperation::sum())?;
        if let Some(values) = detached {
            let (sums, puts) = values.split_at(LEN);
            assert!(sums == [successes; LEN] && (puts == [9; LEN] || puts == [0; LEN]));
        }
    }
    Ok(())
}

#[rmpi_safe::test(ranks = 2)]
fn attaching_and_detaching_for_ever_takes_no_more_memory(world: SimpleCommunicator) -> Result<()> {
    let window = DynamicWindow::<u8>::new(&world)?;
    assert_flat(&world, 100_000, |cycle| {
        let len = if cycle % 1000 == 0 { 300_000 } else { cycle % 200 };
        assert_eq!(window.attach(vec![1; len])?.len(), len);
        Ok(())
    })
}
