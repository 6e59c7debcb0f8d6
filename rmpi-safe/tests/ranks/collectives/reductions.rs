//! Reductions and scans.

use std::fmt::Debug;

use rmpi_safe::collective::{AllReduce, ExclusiveScan, InPlace, Reduce, ReduceScatter, Scan};
use rmpi_safe::prelude::*;

use super::{counts, data, on_each_path, place, shared_memory};

/// Compares every reduction of each rank's `operand` with folding those from left to right.
fn compare<T: Equivalence + Copy + Default + PartialEq + Debug>(
    comm: &SimpleCommunicator,
    root: Rank,
    operand: impl Fn(usize) -> Vec<T>,
    (op, function): (impl Operation + Copy, fn(&T, &T) -> T),
) -> Result<()> {
    let (rank, size) = place(comm);
    let mut prefixes = vec![operand(0)];
    for next in 1..size {
        let (mut prefix, mut index) = (operand(next), 0);
        let (right, left) = (prefix.as_mut_slice(), prefixes[next - 1].as_slice());
        // Iterators would take most of the test's time in an unoptimized build.
        while index < left.len() {
            right[index] = function(&left[index], &right[index]);
            index += 1;
        }
        prefixes.push(prefix);
    }
    let (ours, total) = (operand(rank), &prefixes[size - 1]);
    let count = ours.len();
    let share = |rank: usize| count * rank * rank / (size * size)..count * (rank + 1).pow(2) / (size * size);

    for send in [Some(&ours), None] {
        let room = |len| if send.is_some() { vec![T::default(); len] } else { ours.clone() };
        let case = format!("of {count}, in place: {}", send.is_none());
        let got = comm.collective(AllReduce { send, receive: room(count), op })?.receive;
        assert!(got == *total, "all-reduce {case}");
        let got = comm.collective(Reduce { root, send, receive: room(count), op })?.receive;
        assert!(got == if comm.rank() == root { total.clone() } else { room(count) }, "reduce {case}");
        let got = comm.collective(Scan { send, receive: room(count), op })?.receive;
        assert!(got == prefixes[rank], "scan {case}");
        let got = comm.collective(ExclusiveScan { send, receive: room(count), op })?.receive;
        assert!(
            got == if rank > 0 { prefixes[rank - 1].clone() } else { room(count) },
            "exclusive scan {case}"
        );

        let (counts, len) = (Some((0..size).map(|rank| share(rank).len()).collect()), share(rank).len());
        let got = comm.collective(ReduceScatter { send, receive: room(len), counts, op })?.receive;
        assert!(got[..len] == total[share(rank)], "reduce-scatter {case}");
    }
    let even = count / size;
    assert!(comm.reduce_scatter(&ours[..even * size], op)? == total[rank * even..][..even]);
    Ok(())
}

#[rmpi_safe::test(ranks = [1, 2, 3, 4, 5, 6, 7, 8, 9], nodes = [0, 0, 0, 1, 2, 2])]
fn sums_are_those_of_the_model(world: SimpleCommunicator) -> Result<()> {
    on_each_path(&world, |comm| {
        let around_dividing = [2048 / place(comm).1, 2048 / place(comm).1 + 1];
        (0..comm.size()).cycle().zip(counts(comm).chain(around_dividing)).try_for_each(|(root, count)| {
            let operand = |rank| data(rank + count, count).to_vec();
            compare(comm, root, operand, (Op::Sum, |left, right| left.wrapping_add(*right)))
        })
    })
}

/// The function `x -> factor * x + term`. It has padding, and 11 bytes when it is packed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Equivalence)]
struct Affine {
    flipped: bool,
    factor: u16,
    term: u64,
}

fn compose(first: &Affine, second: &Affine) -> Affine {
    let term = (u64::from(second.factor) * first.term + second.term) % 65536;
    Affine {
        flipped: first.flipped != second.flipped,
        factor: first.factor.wrapping_mul(second.factor),
        term,
    }
}

#[rmpi_safe::test(ranks = [1, 2, 3, 4, 6, 7], nodes = [0, 1, 1, 0])]
fn an_operator_that_does_not_commute_gets_ranks_in_order(world: SimpleCommunicator) -> Result<()> {
    let op = ElementOperation::associative(compose);
    let affine = |&bits: &u64| Affine { flipped: bits & 2 == 0, factor: bits as u16 | 1, term: bits >> 48 };
    on_each_path(&world, |comm| {
        let longest = if comm.size() <= 3 { 6000 } else { 1500 };
        (0..comm.size()).rev().cycle().zip([1, 3, 200, longest]).try_for_each(|(root, count)| {
            compare(comm, root, |rank| data(rank, count).iter().map(affine).collect(), (&op, compose))
        })
    })
}

#[derive(Clone, Copy, Equivalence)]
struct Histogram([u64; 5000]);

#[rmpi_safe::test(ranks = [3])]
fn one_element_can_be_longer_than_any_piece(world: SimpleCommunicator) -> Result<()> {
    let add = ElementOperation::commutative(|left: &Histogram, right| {
        Histogram(std::array::from_fn(|bin| left.0[bin] + right.0[bin]))
    });
    on_each_path(&world, |comm| {
        let sums = comm.all_reduce([Histogram([comm.rank() as u64; 5000]); 2], &add)?;
        assert!(sums.iter().all(|sum| sum.0 == [3; 5000]));
        Ok(())
    })
}

#[rmpi_safe::test(ranks = [3, 6, 7, 9], nodes = [0, 1, 0, 1, 1, 0])]
fn floating_point_results_depend_on_nothing_but_the_operands(world: SimpleCommunicator) -> Result<()> {
    let float = |&bits: &u64| bits as i32 as f64 * 1.7f64.powi((bits >> 58) as i32);
    let operand: Vec<f64> = data(place(&world).0, 40).iter().map(float).collect();
    let bits = |values: &[f64]| values.iter().map(|value| value.to_bits()).collect::<Vec<_>>();
    let reference = world.duplicate_with_info(&shared_memory(false))?;
    let sums = reference.broadcast(0, reference.all_reduce(operand.clone(), Op::Sum)?)?;
    let prefixes = reference.scan(operand.clone(), Op::Sum)?;
    let lower = reference.exclusive_scan(operand.clone(), Op::Sum)?;
    on_each_path(&world, |comm| {
        let singly = operand.iter().map(|&value| comm.all_reduce(value, Op::Sum));
        assert_eq!(bits(&singly.collect::<Result<Vec<_>>>()?), bits(&sums));
        for copies in [1, 30, 1000] {
            let (long, tail) = (operand.repeat(copies), 40 * (copies - 1)..);
            let tail = |values: Vec<f64>| bits(&values[tail.clone()]);
            assert_eq!(tail(comm.all_reduce(long.clone(), Op::Sum)?), bits(&sums));
            assert!(comm.reduce(1, long.clone(), Op::Sum)?.is_none_or(|got| tail(got) == bits(&sums)));
            assert_eq!(tail(comm.scan(long.clone(), Op::Sum)?), bits(&prefixes));
            assert_eq!(comm.exclusive_scan(long, Op::Sum)?.map(tail), lower.as_deref().map(bits));
        }
        Ok(())
    })
}

#[rmpi_safe::test(ranks = [2, 5])]
fn predefined_operators_take_pairs_booleans_and_scattered_buffers(world: SimpleCommunicator) -> Result<()> {
    on_each_path(&world, |comm| {
        let (rank, last) = (comm.rank(), comm.size() - 1);
        assert_eq!(comm.all_reduce((f64::from(rank.min(1)), rank), Op::MaxLoc)?, (1.0, 1));
        assert_eq!(
            comm.all_reduce(vec![(-rank as i16, rank); 4000], Op::MinLoc)?,
            [(-last as i16, last); 4000]
        );
        assert_eq!(comm.all_reduce([true, rank == last, false], Op::LogicalOr)?, [true, true, false]);
        for count in [2, 5000] {
            let (odd, mut values) = (Selection::strided(count, 1, 2)?, vec![rank; 2 * count]);
            comm.collective(AllReduce {
                send: InPlace,
                receive: odd.of_mut(&mut values[1..])?,
                op: Op::Max,
            })?;
            assert!(values == [rank, last].repeat(count));
        }
        Ok(())
    })
}

#[rmpi_safe::test(ranks = 3)]
fn the_datatype_of_a_value_and_an_index_is_a_c_struct_that_minloc_takes(
    world: SimpleCommunicator,
) -> Result<()> {
    use rmpi_safe::datatype::{ElementsMut, address_add, address_difference, address_of, value_index};
    #[repr(C)]
    struct Pair(i16, u64);

    let pair = value_index(i16::equivalent_datatype(), u64::equivalent_datatype()).unwrap();
    assert!(pair.is(&value_index(i16::equivalent_datatype(), u64::equivalent_datatype()).unwrap()));
    assert_eq!((pair.packed_len(3)?, pair.extent()), (30, size_of::<Pair>() as isize));
    let sample = Pair(0, 0);
    let (start, index) = (address_of(&sample.0) as isize, address_of(&sample.1) as isize);
    assert_eq!((address_difference(index, start), address_add(start, 8)), (8, index));

    let mut bytes = [0u8; 16];
    bytes[..2].copy_from_slice(&(world.rank() as i16 - 1).abs().to_ne_bytes());
    bytes[8..].copy_from_slice(&(world.rank() as u64).to_ne_bytes());
    let receive = &mut ElementsMut::within(&mut bytes, 0, 1, &pair)?;
    world.collective(AllReduce { send: InPlace, receive, op: Op::MinLoc })?;
    assert_eq!((&bytes[..2], &bytes[8..]), (&[0; 2][..], &1u64.to_ne_bytes()[..]));

    assert_eq!(value_index(f64::equivalent_datatype(), i32::equivalent_datatype()).unwrap().extent(), 16);
    assert!(value_index(f64::equivalent_datatype(), f32::equivalent_datatype()).is_none());
    assert!(value_index(pair, i32::equivalent_datatype()).is_none());
    Ok(())
}
