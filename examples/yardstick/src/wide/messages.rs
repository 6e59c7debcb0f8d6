//! The ways to send and receive between two ranks.

use rmpi_safe::prelude::*;
use rmpi_safe::request::scope;

use crate::bench::{Bench, Row};

const SIZES: &[usize] = &[8, 1000, 20_008, 400_008];

fn receive(b: &mut Bench, source: Rank, tag: i32) -> Result<()> {
    b.world.receive_from_into(source, tag, &mut b.got[..b.len]).map(drop)
}

fn in_mode(b: &mut Bench, mode: SendMode) -> Result<()> {
    b.bounce(|b, sends| match sends {
        true => b.world.send_in_mode(mode, b.peer, 0, b.data()),
        false => receive(b, b.peer, 0),
    })
}

pub(crate) const CASES: &[Row] = &[
    ("any_source", SIZES, |b| b.bounce_into(|b| receive(b, ANY_SOURCE, 0))),
    ("any_tag", SIZES, |b| b.bounce_into(|b| receive(b, b.peer, ANY_TAG))),
    ("probe", SIZES, |b| {
        b.bounce_into(|b| b.world.probe_from(b.peer, 0).and_then(|_| receive(b, b.peer, 0)))
    }),
    ("try_probe", SIZES, |b| {
        b.bounce_into(|b| {
            while b.other().immediate_probe().is_none() {}
            receive(b, b.peer, 0)
        })
    }),
    ("matched_probe", SIZES, |b| {
        b.bounce_into(|b| b.world.matched_probe_from(b.peer, 0)?.receive_into(&mut b.got[..b.len]).map(drop))
    }),
    ("receive_vec", SIZES, |b| {
        b.bounce_into(|b| b.world.receive_vec_from(b.peer, 0).map(|(values, _)| b.result = values))
    }),
    ("synchronous", SIZES, |b| in_mode(b, SendMode::Synchronous)),
    ("buffered", SIZES, |b| {
        let buffer = rmpi_safe::point_to_point::SendBuffer::of_process();
        buffer.attach(4 * b.size + 4096)?;
        in_mode(b, SendMode::Buffered).map(|()| _ = buffer.detach())
    }),
    ("immediate", SIZES, |b| {
        b.time_call(|b| {
            let (peer, data) = (b.other(), b.data());
            scope(|scope| {
                let receive = peer.immediate_receive_into(scope, &mut b.got[..b.len]);
                peer.immediate_send(scope, data).wait();
                receive.wait();
            });
        })
    }),
    ("owned", SIZES, |b| {
        let mut data = b.data().to_vec();
        b.result = vec![0; b.len];
        b.time(|b| {
            let receive = b.world.start_receive_into(b.peer, 0, std::mem::take(&mut b.result))?;
            data = b.world.start_send(b.peer, 0, std::mem::take(&mut data))?.wait()?;
            receive.wait().map(|(values, _)| b.result = values)
        })
    }),
    ("persistent", SIZES, |b| {
        let mut receive = b.world.persistent_receive(b.peer, 0, vec![0; b.len])?;
        let mut send = b.world.persistent_send(SendMode::Standard, b.peer, 0, b.data().to_vec())?;
        b.time(|_| receive.start().and(send.start()).and(send.wait()).and(receive.wait()).map(drop))?;
        receive.into_buffer().map(|values| b.result = values)
    }),
    ("partitioned", &[64, 20_032, 400_064], |b| {
        let mut receive = b.world.partitioned_receive(b.peer, 0, vec![0; b.len], 8)?;
        let mut send = b.world.partitioned_send(b.peer, 0, b.data().to_vec(), 8)?;
        b.time(|_| {
            receive.start().and(send.start())?;
            (0..8).try_for_each(|partition| send.ready([partition]))?;
            send.wait().and(receive.wait()).map(drop)
        })?;
        b.result = receive.into_buffer();
        Ok(())
    }),
    ("replace", SIZES, |b| {
        b.result = b.data().to_vec();
        b.time(|b| b.world.exchange_in_place(Route::new(b.peer, b.peer), &mut b.result).map(drop))
    }),
    ("to_self", SIZES, |b| {
        let route = Route::new(b.world.rank(), b.world.rank());
        b.time(|b| b.world.exchange_into(route, b.data(), &mut b.got[..b.len]).map(drop))
    }),
];
