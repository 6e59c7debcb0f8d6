//! Messages between the two ranks of a pair.

use std::hint::black_box;

use rmpi_safe::Tag;
use rmpi_safe::prelude::*;
use rmpi_safe::request::scope;

use crate::harness::{Case, Harness};
use crate::pages::Pages;

/// How many messages a stream has in flight.
const WINDOW: usize = 64;
/// How many receives a deep match posts.
const DEPTH: usize = 1024;
/// A strided message is every other one of twice this many `f64`.
const STRIDED: usize = 4096;

type Body = fn(&Harness, Case) -> Result<()>;

pub(crate) fn run(harness: &Harness) -> Result<()> {
    let sizes = [8, 512, 8 << 10, 128 << 10, 4 << 20];
    let cases: [(&str, Body, &[usize], usize); _] = [
        ("p2p/pingpong", pingpong, &sizes, 2),
        ("p2p/stream", stream, &sizes[..4], WINDOW),
        ("shared/pingpong", pingpong, &sizes[3..], 2),
        ("shared/stream", stream, &sizes[3..4], WINDOW),
        ("p2p/pingpong_strided", pingpong_strided, &[STRIDED * size_of::<f64>()], 2),
        ("p2p/deep_match", deep_match, &[8], DEPTH),
    ];
    for (name, body, sizes, operations) in cases.into_iter().filter(|(name, ..)| harness.wants(name)) {
        sizes.iter().try_for_each(|&bytes| body(harness, Case { name, bytes, operations }))?;
    }
    Ok(())
}

fn bounce<S, R>(harness: &Harness, case: Case, sent: &S, received: &mut R) -> Result<()>
where
    S: Buffer + ?Sized,
    R: BufferMut + ?Sized,
{
    let (peer, leads) = (harness.world.process_at_rank(harness.peer()), harness.leads());
    harness.measure(case, |rounds| {
        for _ in 0..rounds {
            if leads {
                peer.send(black_box(sent));
            }
            peer.receive_into_with_tag(black_box(&mut *received), 0);
            if !leads {
                peer.send(black_box(sent));
            }
        }
        Ok(())
    })
}

/// Checks that `received` is the peer's message over and over.
fn verify(harness: &Harness, case: Case, received: &[u8]) {
    let expected = Pages::of_rank(harness.peer(), case.bytes);
    assert!(received.chunks(case.bytes).all(|message| *message == *expected), "{} got wrong data", case.name);
}

fn pingpong(harness: &Harness, case: Case) -> Result<()> {
    let sent = Pages::of_rank(harness.world.rank(), case.bytes).placed(case)?;
    let mut received = Pages::blank(case.bytes).placed(case)?;
    bounce(harness, case, &*sent, &mut *received)?;
    verify(harness, case, &received);
    Ok(())
}

fn pingpong_strided(harness: &Harness, case: Case) -> Result<()> {
    let value = |rank: Rank, index: usize| f64::from(rank) / 128.0 + index as f64;
    let sent = Pages::from_fn(2 * STRIDED, |index| value(harness.world.rank(), index));
    let mut received = Pages::from_fn(2 * STRIDED, |_| -1.0);
    let every_other = Selection::strided(STRIDED, 1, 2)?;
    bounce(harness, case, &every_other.of(&sent)?, &mut every_other.of_mut(&mut received)?)?;
    let expected = (0..STRIDED).flat_map(|index| [value(harness.peer(), 2 * index), -1.0]);
    assert!(expected.eq(received.iter().copied()), "{} got wrong data", case.name);
    Ok(())
}

/// A window of immediate sends meets one of immediate receives, and an empty message acknowledges it.
fn stream(harness: &Harness, case: Case) -> Result<()> {
    let (peer, leads) = (harness.world.process_at_rank(harness.peer()), harness.leads());
    let sent = Pages::of_rank(harness.world.rank(), case.bytes).placed(case)?;
    let mut received = Pages::blank(WINDOW * case.bytes).placed(case)?;
    harness.measure(case, |rounds| {
        for _ in 0..rounds {
            scope(|scope| {
                let mut requests = Vec::with_capacity(WINDOW);
                if leads {
                    requests.extend((0..WINDOW).map(|_| peer.immediate_send(scope, black_box(&*sent))));
                } else {
                    let places = black_box(&mut *received).chunks_exact_mut(case.bytes);
                    requests
                        .extend(places.map(|place| peer.immediate_receive_into_with_tag(scope, place, 0)));
                }
                requests.into_iter().for_each(|request| request.wait_without_status());
            });
            if leads {
                peer.receive_into_with_tag(&mut [0_u8; 0], 1);
            } else {
                peer.send_with_tag(&[0_u8; 0], 1);
            }
        }
        Ok(())
    })?;
    if !leads {
        verify(harness, case, &received);
    }
    Ok(())
}

/// Receives with distinct tags are posted, and then matched from the last to the first.
fn deep_match(harness: &Harness, case: Case) -> Result<()> {
    let (peer, leads) = (harness.world.process_at_rank(harness.peer()), harness.leads());
    let sent = Pages::of_rank(harness.world.rank(), case.bytes);
    let mut received = Pages::blank(DEPTH * case.bytes);
    harness.measure(case, |rounds| {
        for _ in 0..rounds {
            if leads {
                harness.world.barrier();
                (0..DEPTH as Tag).rev().for_each(|tag| peer.send_with_tag(black_box(&*sent), tag));
                continue;
            }
            scope(|scope| {
                let places = black_box(&mut *received).chunks_exact_mut(case.bytes).enumerate();
                let post = |(tag, place)| peer.immediate_receive_into_with_tag(scope, place, tag as Tag);
                let requests: Vec<_> = places.map(post).collect();
                harness.world.barrier();
                requests.into_iter().for_each(|request| request.wait_without_status());
            });
        }
        Ok(())
    })?;
    if !leads {
        verify(harness, case, &received);
    }
    Ok(())
}
