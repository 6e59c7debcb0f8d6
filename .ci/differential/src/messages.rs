//! Point-to-point steps.

use mpi::point_to_point as p2p;
use mpi::request::{WaitGuard, multiple_scope, scope};
use mpi::traits::*;

use crate::element::Element;
use crate::step::Step;

pub fn any<T: Element>(step: &mut Step) {
    let choices = [late_receive::<T>, early_receive::<T>, burst::<T>, collection::<T>, exchange::<T>];
    choices[step.shared.usize(..choices.len())](step);
}

/// An immediate send in some mode, and then some form of receive.
fn late_receive<T: Element>(step: &mut Step) {
    let ((to, from), count, tag) = (step.ring(), step.count(), step.tag);
    let (to, from, any) =
        (step.comm.process_at_rank(to), step.comm.process_at_rank(from), step.comm.any_process());
    let (sent, mut buffer) = (step.values::<T>(count), step.values::<T>(count + 2));
    scope(|outer| {
        let _send = WaitGuard::from(match step.own.u8(..3) {
            0 => to.immediate_send_with_tag(outer, &sent, tag),
            1 => to.immediate_synchronous_send_with_tag(outer, &sent, tag),
            _ => to.immediate_buffered_send_with_tag(outer, &sent, tag),
        });
        let (status, probed);
        match step.own.u8(..7) {
            0 => (buffer, status) = any.receive_vec_with_tag(tag),
            1 => status = from.receive_into(&mut buffer),
            2 => status = scope(|scope| any.immediate_receive_into_with_tag(scope, &mut buffer, tag).wait()),
            3 => status = from.matched_probe().0.matched_receive_into(&mut buffer),
            4 => {
                probed = std::iter::repeat_with(|| any.immediate_probe_with_tag(tag)).flatten().next();
                step.note("immediate_probe", probed);
                status = any.receive_into_with_tag(&mut buffer, tag);
            }
            5 => {
                let (message, _) =
                    std::iter::repeat_with(|| from.immediate_matched_probe()).flatten().next().unwrap();
                status = scope(|scope| message.immediate_matched_receive_into(scope, &mut buffer).wait());
            }
            _ => {
                step.note("probe", from.probe().count(T::equivalent_datatype()));
                (buffer, status) = from.receive_vec();
            }
        }
        step.note_message("late receive", &buffer, status);
    });
}

/// Receives that have started, and then blocking sends in some mode.
fn early_receive<T: Element>(step: &mut Step) {
    let ((to, from), count) = (step.ring(), step.count());
    let (to, from) = (step.comm.process_at_rank(to), step.comm.process_at_rank(from));
    let (sent, mut buffer) = (step.values::<T>(count + 1), step.values::<T>(count + 1));
    let single = from.immediate_receive::<T>();
    let status = scope(|scope| {
        let receive = from.immediate_receive_into(scope, &mut buffer);
        step.comm.barrier();
        for part in [&sent[..1], &sent[1..]] {
            match step.own.u8(..4) {
                0 => to.send(part),
                1 => to.synchronous_send_with_tag(part, step.tag),
                2 => to.buffered_send(part),
                // SAFETY: both receives started before the barrier.
                _ => unsafe { to.ready_send_with_tag(part, step.tag) },
            }
        }
        receive.wait()
    });
    step.note("future", single.get());
    step.note_message("early receive", &buffer, status);
}

/// Many messages from one sender, taken out of order by tags and wildcards.
fn burst<T: Element>(step: &mut Step) {
    let ((to, from), messages) = (step.ring(), step.shared.usize(1..12));
    let (to, from) = (step.comm.process_at_rank(to), step.comm.process_at_rank(from));
    // Beyond the steps' own tags.
    let mut tags: Vec<_> = (0..messages).map(|_| step.shared.i32(30_000..30_004)).collect();
    let counts: Vec<_> = (0..messages).map(|_| step.count()).collect();
    let sent: Vec<_> = counts.into_iter().map(|count| step.values::<T>(count)).collect();
    multiple_scope(messages, |scope, sends| {
        for (values, &tag) in sent.iter().zip(&tags) {
            sends.add(to.immediate_send_with_tag(scope, values, tag));
        }
        while let Some(&tag) = step.own.choice(&tags) {
            let (values, status) =
                if step.own.bool() { from.receive_vec::<T>() } else { from.receive_vec_with_tag(tag) };
            tags.remove(tags.iter().position(|&tag| tag == status.tag()).unwrap());
            step.note_message("burst", &values, status);
        }
        sends.wait_all(&mut Vec::new());
    });
}

/// A message from everyone to everyone, completed in some form.
fn collection<T: Element>(step: &mut Step) {
    let (comm, count, tag) = (step.comm, step.count(), step.tag);
    let sent: Vec<_> = (0..step.size).map(|_| step.values::<T>(count)).collect();
    let mut buffers = sent.clone();
    multiple_scope(0, |scope, receives| {
        let mut sends = Vec::new();
        for (rank, (values, buffer)) in (0..).zip(sent.iter().zip(&mut buffers)) {
            receives.add(comm.process_at_rank(rank).immediate_receive_into_with_tag(scope, buffer, tag));
            sends.push(comm.process_at_rank(rank).immediate_send_with_tag(scope, values, tag));
        }
        let (form, mut reports) = (step.own.u8(..6), Vec::new());
        while receives.incomplete() > 0 {
            let mut some = Vec::new();
            match form {
                0 => receives.wait_all(&mut some),
                1 => some.extend(receives.wait_any()),
                2 => receives.wait_some(&mut some),
                3 => drop(receives.test_all(&mut some)),
                4 => some.extend(receives.test_any()),
                _ => receives.test_some(&mut some),
            }
            reports.extend(some);
        }
        while mpi::request::wait_any(&mut sends).is_some() {}
        reports.sort_by_key(|&(index, ..)| index);
        for (index, status, values) in reports {
            // rsmpi's `wait_some` and `test_some` report the wrong statuses, or uninitialised ones.
            step.note("collection", (index, (form != 2 && form != 5).then_some(status)));
            step.note_values("collection", values);
        }
    });
}

fn exchange<T: Element>(step: &mut Step) {
    let ((to, from), count, tag) = (step.ring(), step.count(), step.tag);
    let (to, from) = (&step.comm.process_at_rank(to), &step.comm.process_at_rank(from));
    let (sent, mut buffer) = (step.values::<T>(count + 1), step.values::<T>(count + 1));
    let single = p2p::send_receive::<T, _, _, _>(&sent[0], to, from);
    step.note("send_receive", single);
    let status = if step.own.bool() {
        p2p::send_receive_into_with_tags(&sent, to, tag, &mut buffer, &step.comm.any_process(), tag)
    } else {
        p2p::send_receive_replace_into_with_tags(&mut buffer, to, tag, from, tag)
    };
    step.note_message("exchange", &buffer, status);
}
