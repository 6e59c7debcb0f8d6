//! Steps with nested datatypes over `i32`.

use fastrand::Rng;
use mpi::datatype::{MutView, UserDatatype, View};
use mpi::point_to_point::send_receive_into;
use mpi::traits::*;
use mpi::{Address, Count};

use crate::step::Step;

/// A datatype that names no element twice.
struct Shape {
    datatype: UserDatatype,
    /// How many `i32`s it names.
    size: Count,
    /// No fewer `i32`s than lie between its origin and its upper bound.
    reach: Count,
}

impl Shape {
    fn draw(rng: &mut Rng, depth: u32) -> Self {
        if depth == 0 {
            let size = rng.i32(1..4);
            return Self {
                datatype: UserDatatype::contiguous(size, &i32::equivalent_datatype()),
                size,
                reach: size,
            };
        }
        let Self { datatype: old, size, reach } = Self::draw(rng, depth - 1);
        let (blocks, length) = (rng.i32(1..5), rng.i32(1..4));
        let stride = length + rng.i32(0..3);
        let lengths: Vec<_> = (0..blocks).map(|_| rng.i32(1..=length)).collect();
        let mut places: Vec<_> =
            (0..blocks).map(|block| block * stride + rng.i32(0..=stride - length)).collect();
        rng.shuffle(&mut places);
        let in_bytes = |place: Count| (place * reach * 4) as Address;
        let offsets: Vec<_> = places.iter().copied().map(in_bytes).collect();

        let (even, uneven) = (blocks * length, lengths.iter().sum());
        let (datatype, copies) = match rng.u8(..9) {
            0 => (UserDatatype::contiguous(blocks, &old), blocks),
            1 => (UserDatatype::vector(blocks, length, stride, &old), even),
            2 => (UserDatatype::heterogeneous_vector(blocks, length, in_bytes(stride), &old), even),
            3 => (UserDatatype::indexed(&lengths, &places, &old), uneven),
            4 => (UserDatatype::heterogeneous_indexed(&lengths, &offsets, &old), uneven),
            5 => (UserDatatype::indexed_block(length, &places, &old), even),
            6 => (UserDatatype::heterogeneous_indexed_block(length, &offsets, &old), even),
            7 => (UserDatatype::structured(&lengths, &offsets, &vec![old.as_ref(); lengths.len()]), uneven),
            _ => (old.dup(), 1),
        };
        Self { datatype, size: size * copies, reach: reach * blocks * stride }
    }
}

pub fn any(step: &mut Step) {
    let depth = step.shared.u32(1..4);
    let Shape { datatype, size, reach } = Shape::draw(&mut step.shared, depth);
    let (comm, (to, from), count) = (step.comm, step.ring(), step.count() as Count / reach + 1);
    let (to, from) = (&comm.process_at_rank(to), &comm.process_at_rank(from));
    let source = Vec::from_iter((0..count * reach).map(|index| index * 8 + step.rank));
    let (mut target, mut flat) = (vec![-1; source.len()], vec![-1; (count * size) as usize]);
    // SAFETY: an extent is at most `reach`, so the elements lie within the vectors, and none is named twice.
    let (view, mut view_mut) = unsafe {
        (
            View::with_count_and_datatype(&source, count, &datatype),
            MutView::with_count_and_datatype(&mut target, count, &datatype),
        )
    };
    step.note("pack_size", comm.pack_size(count, &datatype));
    send_receive_into(&view, to, &mut flat, from);
    step.note_values("gathered by a datatype", &flat);

    match step.shared.u8(..4) {
        0 => {
            let part = step.own.usize(..=flat.len());
            let status = send_receive_into(&flat[..part], to, &mut view_mut, from);
            step.note("count of a part", (status.count(&datatype), status.count(i32::equivalent_datatype())));
        }
        1 => step
            .note("typed on both sides", send_receive_into(&view, to, &mut view_mut, from).count(&datatype)),
        2 => {
            let packed = comm.pack(&view);
            step.note_values("pack", &packed);
            // SAFETY: the bytes were packed from the same datatype and count.
            step.note("unpack_into", unsafe { comm.unpack_into(&packed, &mut view_mut, 0) });
        }
        _ if step.rank == 0 => comm.process_at_rank(0).broadcast_into(&mut flat),
        _ => comm.process_at_rank(0).broadcast_into(&mut view_mut),
    }
    step.note_values("scattered by a datatype", &target);
}
