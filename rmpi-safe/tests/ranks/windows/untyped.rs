//! What only `rmpi-core` can express: units, signed displacements, asserts and calls that the types rule out.

use std::sync::Arc;

use rmpi_core::datatype::Primitive;
use rmpi_core::error::ErrorClass::{self, Assert, Count, Disp, RmaFlavor, RmaRange, RmaSync, Type, Win};
use rmpi_core::ids;
use rmpi_core::rma::{self, Asserts, Backing, Epoch, Exposure, Place, Plan};

use super::*;

fn bytes(world: &SimpleCommunicator, size: usize, unit: usize, info: Info) -> Result<Arc<rma::Window>> {
    let plan =
        Plan { backing: Backing::Allocate(size), unit, element: Primitive::Byte.into(), align: 1, info };
    rma::Window::create(world.as_core(), plan).wait()
}

fn class<T>(outcome: Result<T>) -> Option<ErrorClass> {
    outcome.err().map(|error| error.class())
}

fn place(rank: Rank, displacement: isize) -> Place {
    Place { rank: ids::Rank(rank), displacement }
}

#[rmpi_safe::test(ranks = 2)]
fn a_displacement_counts_the_target_s_units(world: SimpleCommunicator) -> Result<()> {
    let (own, other) = (world.rank(), 1 - world.rank());
    let unit = [1, 3][own as usize];
    assert_eq!(class(bytes(&world, 8, 0, Info::new())), Some(Disp));
    assert_eq!(class(bytes(&world, 8, unit, [("same_disp_unit", "true")].into())), Some(Disp));
    let window = bytes(&world, 8, unit, Info::new())?;
    assert_eq!(window.segment(ids::Rank(other))?.unit, 4 - unit);
    let epoch = Epoch::fence(&*window, Asserts::NONE).wait()?;
    epoch.write(place(other, 2), &[7, 8])?;
    assert_eq!(class(epoch.write(place(other, -1), &[1])), Some(Disp));
    assert_eq!(class(epoch.write(place(1, isize::MAX), &[1])), Some(RmaRange));
    assert_eq!(
        epoch.write(place(1, 2), &[1; 3]).unwrap_err().to_string(),
        "put of bytes 6..9 is outside rank 1's window of 8 bytes"
    );
    epoch.close().wait()?;
    assert_eq!(rma::Loan::take(&*window).wait()?[2 * unit..][..2], [7, 8]);
    Ok(())
}

#[rmpi_safe::test(ranks = 2)]
fn each_call_takes_only_its_own_asserts(world: SimpleCommunicator) -> Result<()> {
    let (window, own) = (&*bytes(&world, 1, 1, Info::new())?, ids::Rank(world.rank()));
    let error = Epoch::fence(window, Asserts::NO_CHECK | Asserts::NO_PUT).wait().unwrap_err();
    assert_eq!(
        (error.class(), error.to_string().as_str()),
        (Assert, "a fence does not take the asserts {NO_CHECK}")
    );
    assert_eq!(class(Exposure::post(window, [own], Asserts::NO_PRECEDE).wait()), Some(Assert));
    assert_eq!(class(Epoch::start(window, [own], Asserts::NO_STORE).wait()), Some(Assert));
    assert_eq!(class(Epoch::lock(window, own, LockKind::Shared, Asserts::NO_PUT).wait()), Some(Assert));
    assert_eq!(class(Epoch::lock_all(window, Asserts::NO_SUCCEED).wait()), Some(Assert));

    let exposure = Exposure::post(window, [own], Asserts::NO_CHECK | Asserts::NO_STORE).wait()?;
    Epoch::start(window, [own], Asserts::NO_CHECK).wait()?.write(place(own.0, 0), &[1])?;
    exposure.wait().wait()?;
    Epoch::lock(window, own, LockKind::Exclusive, Asserts::NO_CHECK).wait()?.close().wait()?;
    let mut epoch = Epoch::fence(window, Asserts::NO_PRECEDE | Asserts::NO_PUT).wait()?;
    let mut value = [0];
    epoch.read(place(1 - own.0, 0), &mut value)?;
    epoch.next(Asserts::NO_SUCCEED | Asserts::NO_STORE).wait()?;
    assert_eq!((value, class(epoch.read(place(0, 0), &mut [0]))), ([1], Some(RmaSync)));
    epoch.close().wait()?;

    let lopsided = if own.0 == 0 { Asserts::NO_PRECEDE } else { Asserts::NONE };
    assert_eq!(class(Epoch::fence(window, lopsided).wait()), Some(RmaSync));
    Ok(())
}

#[rmpi_safe::test(ranks = 1)]
fn what_the_types_rule_out_is_an_error(world: SimpleCommunicator) -> Result<()> {
    let (window, at) = (&*bytes(&world, 8, 1, Info::new())?, place(0, 0));
    let epoch = Epoch::fence(window, Asserts::NONE).wait()?;
    for outcome in [epoch.flush(at.rank), epoch.flush_local_all(), epoch.sync()] {
        assert_eq!(class(outcome), Some(RmaSync));
    }
    assert_eq!(class(rma::Loan::take(window).wait()), Some(RmaSync));
    assert_eq!(class(window.free().wait()), Some(RmaSync));
    assert_eq!(
        class(epoch.compare_and_swap(at, Primitive::F32, [&[0; 4], &[1; 4]], &mut [0; 4])),
        Some(Type)
    );
    assert_eq!(class(epoch.update(at, Op::Sum, Primitive::I32, &[0; 6], None)), Some(Count));
    assert_eq!(class(epoch.update(at, Op::Sum, Primitive::Bool, &[1], None)), Some(ErrorClass::Op));
    epoch.compare_and_swap(at, Primitive::Bool, [&[0], &[1]], &mut [9])?;
    epoch.close().wait()?;
    assert_eq!(
        class(Epoch::lock_all(window, Asserts::NONE).wait()?.next(Asserts::NONE).wait()),
        Some(RmaSync)
    );
    assert_eq!(class(rma::Region::attach(window, &[1])), Some(RmaFlavor));
    window.free().wait()?;
    assert_eq!(class(Epoch::lock_all(window, Asserts::NONE).wait()), Some(Win));
    Ok(())
}
