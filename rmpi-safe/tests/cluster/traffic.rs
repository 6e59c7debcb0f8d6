//! Messages between two nodes.
#![expect(unsafe_code)]

use std::path::PathBuf;
use std::time::Duration;
use std::{fs, thread};

use rmpi_core::datatype::{Buffer, BufferMut};
use rmpi_core::ids;
use rmpi_core::message::{Request, SendMode};
use rmpi_safe::prelude::*;

/// Bytes that take many passes to cross.
const LONG: usize = 16 << 20;

fn field_of_status(name: &str) -> usize {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let value = status.lines().find_map(|line| line.strip_prefix(name)?.strip_suffix("kB"));
    value.unwrap().trim().parse::<usize>().unwrap() << 10
}

/// A file by which one rank tells another something outside MPI.
struct Sign(PathBuf);

impl Sign {
    /// Collective.
    fn new(world: &SimpleCommunicator) -> Result<Self> {
        let id = world.all_gather(std::process::id())?[0];
        Ok(Self(format!("{}/sign-{id}", env!("CARGO_TARGET_TMPDIR")).into()))
    }

    fn give(&self) -> Result<()> {
        Ok(fs::write(&self.0, "")?)
    }

    fn sleep_until_given(&self) {
        while fs::remove_file(&self.0).is_err() {
            thread::sleep(Duration::from_millis(1));
        }
    }
}

/// Numbers of passes after which a long message is unanswered, on its way, or there.
fn moments() -> impl Iterator<Item = usize> {
    (0..13).map(|power| (1 << power) - 1)
}

#[rmpi_safe::test(ranks = 2)]
fn a_dropped_receive_leaves_its_buffer_alone(world: SimpleCommunicator) -> Result<()> {
    let mut buffer = vec![1u8; LONG];
    for passes in moments() {
        if world.rank() == 0 {
            world.send_to(1, 0, &buffer)?;
            world.barrier();
            continue;
        }
        world.probe_from(0, 0)?;
        // SAFETY: the request is dropped before the buffer is touched.
        let request = unsafe {
            world.as_core().start_receive(ids::Rank(0), ids::Tag(0), BufferMut::bytes(&mut buffer))
        }?;
        (0..passes).for_each(|_| Request::progress());
        drop(request);
        buffer.fill(2);
        world.barrier();
        assert!(buffer == vec![2; LONG], "the message still came after {passes} passes");
    }
    Ok(())
}

#[rmpi_safe::test(ranks = 2)]
fn a_dropped_send_delivers_what_its_buffer_held(world: SimpleCommunicator) -> Result<()> {
    let mut buffer = vec![0u8; LONG];
    for passes in moments() {
        if world.rank() == 1 {
            world.receive_from_into(0, 0, &mut buffer)?;
            assert!(buffer == vec![1; LONG], "the buffer was still read after {passes} passes");
        } else {
            buffer.fill(1);
            let (to, tag) = (ids::Rank(1), ids::Tag(0));
            // SAFETY: the request is dropped before the buffer is touched.
            let request =
                unsafe { world.as_core().start_send(to, tag, SendMode::Standard, Buffer::bytes(&buffer)) }?;
            (0..passes).for_each(|_| Request::progress());
            drop(request);
            buffer.fill(2);
        }
        world.barrier();
    }
    Ok(())
}

#[rmpi_safe::test(ranks = 2)]
fn a_message_beyond_one_of_the_system_mpis_arrives_without_a_copy(world: SimpleCommunicator) -> Result<()> {
    const PERIOD: usize = 1_000_003;
    let mut data = vec![0u8; (1 << 30) + 5];
    let marks = (0..data.len()).step_by(PERIOD).chain([data.len() - 1]);
    if world.rank() == 0 {
        marks.for_each(|index| data[index] = index as u8 | 1);
        world.send_to(1, 0, &data)?;
    } else {
        world.receive_from_into(0, 0, &mut data)?;
        marks.for_each(|index| assert_eq!(data[index], index as u8 | 1));
    }
    assert!(field_of_status("VmHWM:") < data.len() + (128 << 20));
    Ok(())
}

/// The sender makes no call until a sign shows that its messages have arrived.
#[rmpi_safe::test(ranks = 2)]
fn messages_move_while_their_sender_sleeps(world: SimpleCommunicator) -> Result<()> {
    let sign = Sign::new(&world)?;
    if world.rank() == 1 {
        for number in 0..1000u32 {
            assert_eq!(world.receive_from::<u32>(0, 0)?.0, number);
        }
        assert!(world.receive_vec_from::<u8>(0, 0)?.0 == vec![7; LONG]);
        return sign.give();
    }
    let short = (0..1000u32).map(|number| world.start_send(1, 0, [number])).collect::<Result<Vec<_>>>()?;
    let long = world.start_send(1, 0, vec![7u8; LONG])?;
    sign.sleep_until_given();
    short.into_iter().try_for_each(|request| request.wait().map(drop))?;
    long.wait().map(drop)
}

#[rmpi_safe::test(ranks = 2)]
fn a_long_wait_takes_little_of_a_core(world: SimpleCommunicator) -> Result<()> {
    // In hundredths of a second.
    let ticks = || -> u64 {
        let stat = fs::read_to_string("/proc/self/stat").unwrap();
        stat.rsplit_once(") ")
            .unwrap()
            .1
            .split(' ')
            .skip(11)
            .take(2)
            .map(|field| field.parse::<u64>().unwrap())
            .sum()
    };
    world.barrier();
    let before = ticks();
    if world.rank() == 0 {
        thread::sleep(Duration::from_secs(1));
    }
    world.barrier();
    assert!(ticks() - before < 25, "waiting for a second took {} ticks", ticks() - before);
    Ok(())
}

/// The target makes no call until a sign shows that the origin is done.
#[rmpi_safe::test(ranks = 2)]
fn a_get_completes_while_its_target_sleeps(world: SimpleCommunicator) -> Result<()> {
    let sign = Sign::new(&world)?;
    let window = Window::from_vec(&world, vec![world.rank(); LONG / 4])?;
    if world.rank() == 0 {
        sign.sleep_until_given();
    } else {
        // By now the target's threads have all fallen asleep.
        thread::sleep(Duration::from_millis(50));
        let (epoch, mut values) = (window.lock(0, LockKind::Shared)?, vec![-1; LONG / 4]);
        epoch.get(0, 0, &mut values[..1])?;
        epoch.get(0, 1, &mut values[1..])?;
        epoch.close()?;
        assert!(values == vec![0; LONG / 4]);
        sign.give()?;
    }
    window.free()
}

/// The sender's own thread starts on more than one pass can do, and then makes no call until a sign shows the end.
#[rmpi_safe::test(ranks = 2)]
fn what_a_pass_leaves_undone_goes_on_without_its_caller(world: SimpleCommunicator) -> Result<()> {
    const COUNT: usize = 100_000;
    let (sign, every_other) = (Sign::new(&world)?, Selection::<u32>::strided(COUNT, 1, 2)?);
    let values = vec![7u32; 2 * COUNT];
    for passes in 1..12 {
        if world.rank() == 1 {
            for _ in 0..2 {
                assert!(world.receive_vec_from::<u32>(0, 0)?.0 == values[..COUNT]);
            }
            sign.give()?;
        } else {
            let (scattered, peer) = (every_other.of(&values)?, world.process_at_rank(1));
            rmpi_safe::request::scope(|scope| {
                let first = peer.immediate_send(scope, &scattered);
                let second = peer.immediate_send(scope, &values[..COUNT]);
                (0..passes * passes).for_each(|_| Request::progress());
                sign.sleep_until_given();
                first.wait();
                second.wait();
            });
        }
        world.barrier();
    }
    Ok(())
}
