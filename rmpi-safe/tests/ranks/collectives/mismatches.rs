//! Every collective against every other, and against itself with other arguments.

use rmpi_safe::collective::{AllToAll, InPlace, Ranges};
use rmpi_safe::error::ErrorClass;
use rmpi_safe::prelude::*;

use super::{data, on_each_path, shared_memory};

#[derive(Clone, Copy, Default, Equivalence)]
struct CountFirst(i32, f32);

#[derive(Clone, Copy, Default, Equivalence)]
struct CountLast(f32, i32);

/// The arguments that ranks can differ in.
#[derive(Clone, Copy, Debug)]
struct Arguments {
    root: Rank,
    op: Op,
    len: usize,
    blocks: bool,
}

/// How errors name a call, which of `root`, `op` and `len` it compares, and the call.
type Call = (&'static str, &'static str, fn(&SimpleCommunicator, Arguments) -> Result<()>);

fn calls<T: Equivalence + Default + Copy + Send + Sync + 'static>() -> Vec<Call> {
    macro_rules! calls {
        ($comm:ident, $it:ident: $($name:literal $uses:literal $call:ident / $start:ident $arguments:tt;)*) => {
            vec![$(($name, $uses, |$comm, $it| {
                if $it.blocks { $comm.$call $arguments .map(drop) } else { $comm.$start $arguments?.wait().map(drop) }
            })),*]
        };
    }
    fn values<T: Default + Copy>(len: usize) -> Vec<T> {
        vec![T::default(); len]
    }
    fn dealt<T: Default + Copy>(comm: &SimpleCommunicator, it: Arguments) -> Vec<T> {
        values(it.len * comm.size() as usize)
    }
    use rmpi_safe::collective::{AllGather, Gather, Scatter};
    calls! { comm, it:
        "a barrier" "" try_barrier / start_barrier();
        "a broadcast" "root len type" broadcast / start_broadcast(it.root, values::<T>(it.len));
        "a broadcast" "root type" broadcast_vec / start_broadcast_vec(it.root, values::<T>(it.len));
        "a gather" "root len type" collective / start_collective(
            Gather { root: it.root, send: values::<T>(it.len), receive: dealt::<T>(comm, it) });
        "a gather" "root type" gather_vec / start_gather_vec(it.root, values::<T>(it.len));
        "a scatter" "root len type" collective / start_collective(
            Scatter { root: it.root, send: dealt::<T>(comm, it), receive: values::<T>(it.len) });
        "a scatter" "root type" scatter_parts / start_scatter_parts(
            it.root, vec![values::<T>(it.len); comm.size() as usize]);
        "an all-gather" "len type" collective / start_collective(
            AllGather { send: values::<T>(it.len), receive: dealt::<T>(comm, it) });
        "an all-gather" "type" all_gather_vec / start_all_gather_vec(values::<T>(it.len));
        "an all-to-all" "len type" all_to_all / start_all_to_all(dealt::<T>(comm, it));
        "an all-to-all" "len type" collective / start_collective(AllToAll {
            send: InPlace, receive: Ranges::consecutive(dealt::<T>(comm, it), vec![it.len; comm.size() as usize]) });
        "a reduce" "root op len" reduce / start_reduce(it.root, values::<i32>(it.len), it.op);
        "an all-reduce" "op len" all_reduce / start_all_reduce(values::<i32>(it.len), it.op);
        "a reduce-scatter" "op len" reduce_scatter / start_reduce_scatter(dealt::<i32>(comm, it), it.op);
        "a scan" "op len" scan / start_scan(values::<i32>(it.len), it.op);
        "an exclusive scan" "op len" exclusive_scan / start_exclusive_scan(values::<i32>(it.len), it.op);
        "part of another call" "" try_split / start_split(Color::with_value(0), 0);
    }
}

/// What most ranks do, what one does, and the two words that an error must have.
struct Case {
    usual: (Call, Arguments),
    odd: (Call, Arguments),
    words: [String; 2],
}

fn cases(last: Rank) -> Vec<Case> {
    let mut cases = Vec::new();
    for len in [1, 40_000] {
        let it = Arguments { root: 0, op: Op::Sum, len, blocks: true };
        let mut add =
            |usual, odd, words: [&str; 2]| cases.push(Case { usual, odd, words: words.map(Into::into) });
        for (index, call @ (name, uses, _)) in calls::<i32>().into_iter().enumerate() {
            for other in calls::<i32>().into_iter().filter(|other| other.0 != name) {
                add((call, it), (other, it), [name, other.0]);
            }
            if uses.contains("root") {
                let (other, words) = (Arguments { root: last, ..it }, ["root 0", &format!("root {last}")]);
                add((call, it), (call, other), words);
                add((call, other), (call, it), words);
            }
            if uses.contains("op") {
                add((call, it), (call, Arguments { op: Op::Max, ..it }), ["Sum", "Max"]);
            }
            for len in [0, 2, 40_001].into_iter().filter(|_| uses.contains("len")) {
                add((call, it), (call, Arguments { len, ..it }), [name, "rank"]);
            }
            if uses.contains("type") {
                add((call, it), (calls::<f32>()[index], it), ["i32", "f32"]);
                add(
                    (calls::<CountFirst>()[index], it),
                    (calls::<CountLast>()[index], it),
                    [name, "mixed types"],
                );
            }
        }
    }
    cases
}

/// Runs one in `rarity` of the cases, on both paths, with either end as the odd rank, blocking and not.
fn run_cases(world: &SimpleCommunicator, rarity: u64) -> Result<()> {
    let (last, mut random) = (world.size() - 1, data(world.size() as usize, 10_000).iter());
    let mut misses = Vec::new();
    for Case { usual, odd, words } in cases(last) {
        for (shared, odd_rank) in [(false, 0), (false, last), (true, 0), (true, last)] {
            let draw = random.next().unwrap();
            let blocks = draw >> 63 == 0;
            if (draw >> 8) % rarity > 0 {
                continue;
            }
            let comm = world.duplicate_with_info(&shared_memory(shared))?;
            let ((.., call), it) = if comm.rank() == odd_rank { odd } else { usual };
            // What a rank has sent in vain is found when its receiver next takes something from it.
            let all_pairs = |()| comm.all_to_all(vec![0u8; 2000 * comm.size() as usize]);
            let outcome =
                call(&comm, Arguments { blocks, ..it }).and_then(all_pairs).and_then(|_| comm.try_barrier());
            let case =
                format!("{words:?}, {:?} and {:?} on rank {odd_rank}, shared: {shared}", usual.1, odd.1);
            let error = outcome.expect_err(&case);
            let text = error.to_string();
            // A rank that finds that another has skipped it cannot always tell for what.
            let names_both =
                words.iter().all(|word| text.contains(word)) || text.contains("another call in its place");
            if !world.all_reduce(names_both && error.class() != ErrorClass::ProcAborted, Op::LogicalOr)? {
                let texts = world.all_gather_vec(format!("{text}; "))?;
                misses.push(format!("{case}: {}", String::from_utf8_lossy(&texts)));
            }
        }
    }
    assert!(misses.is_empty(), "{misses:#?}");
    Ok(())
}

#[rmpi_safe::test(ranks = [2, 3, 9])]
fn ranks_that_differ_get_an_error_that_names_both_sides(world: SimpleCommunicator) -> Result<()> {
    run_cases(&world, if world.size() < 9 { 40 } else { 150 })
}

#[rmpi_safe::test(ranks = 4, nodes = [0, 0, 1, 1])]
fn on_two_nodes_too(world: SimpleCommunicator) -> Result<()> {
    run_cases(&world, 60)
}

#[rmpi_safe::test(ranks = [2, 3, 4, 9])]
#[ignore = "takes minutes"]
fn in_every_case(world: SimpleCommunicator) -> Result<()> {
    run_cases(&world, 1)
}

#[rmpi_safe::test(ranks = 2)]
fn a_later_call_never_takes_the_data_of_one_that_differed(world: SimpleCommunicator) -> Result<()> {
    for shared in [false, true] {
        let comm = world.duplicate_with_info(&shared_memory(shared))?;
        comm.broadcast(comm.rank(), 1)?;
        let outcome = comm.broadcast(0, 2);
        if comm.rank() == 1 {
            let words = "this rank was in a broadcast with root 1, but rank 0 had root 0";
            assert_eq!(outcome.unwrap_err().to_string(), words);
        }
    }
    Ok(())
}

#[rmpi_safe::test(ranks = 2)]
fn ranks_that_wait_for_each_other_find_out(world: SimpleCommunicator) -> Result<()> {
    let part = world.try_split(Color::with_value(world.rank()), 0)?.unwrap();
    let inter = part.create_intercommunicator(0, Some(world.process_at_rank(1 - world.rank())), 0)?;
    let error = if world.rank() == 0 {
        inter.broadcast(0, 1).map(drop)
    } else {
        inter.scatter_parts(0, [[0]; 0]).map(drop)
    };
    let text = error.unwrap_err().to_string();
    assert!(
        world.all_reduce(text.contains("a broadcast") && text.contains("a scatter"), Op::LogicalOr)?,
        "{text}"
    );
    Ok(())
}

#[rmpi_safe::test(ranks = [2, 9])]
fn rows_of_a_mixed_type_match_however_they_are_divided(world: SimpleCommunicator) -> Result<()> {
    #[derive(Clone, Copy, Default, Equivalence)]
    struct Twice(i32, f32, i32, f32);

    on_each_path(&world, |comm| {
        if comm.rank() == 0 {
            return comm.all_gather_vec([CountFirst(1, 2.0); 6]).map(drop);
        }
        assert_eq!(comm.all_gather_vec([Twice::default()])?[2].2, 1);
        Ok(())
    })
}
