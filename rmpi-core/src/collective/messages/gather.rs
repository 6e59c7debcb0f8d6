//! Gather, scatter and all-gather.

use std::iter::empty;

use super::FEW_RANKS;
use super::broadcast::{Binomial, doublings};
use crate::collective::link::Link;
use crate::collective::parts::{Parts, PartsMut};
use crate::datatype::{Buffer, BufferMut};
use crate::error::Result;

/// The longest part that is worth forwarding along a tree.
const SHORT_PART: usize = 1 << 10;
/// The most that an all-gather packs, for each rank.
const SHORT_SHARE: usize = 4 << 10;

/// The link for a gather or scatter along a tree, if that suits parts like `part`. Only the root knows the
/// lengths of uneven parts, so those go directly.
fn for_tree<'a>(link: Link<'a>, even: bool, part: Buffer<'_>) -> Option<Link<'a>> {
    (even && link.size() > FEW_RANKS && part.len() <= SHORT_PART)
        .then(|| link.with(|heading| heading.typed(part)))
}

fn for_direct(link: Link<'_>) -> Link<'_> {
    link.with(|heading| heading.long(true))
}

/// Receives a part from each target but `except`.
pub(in crate::collective) async fn collect(
    link: Link<'_>,
    receive: &mut PartsMut<'_>,
    except: Option<usize>,
) -> Result<()> {
    let parts = receive.split(link.targets()).into_iter().enumerate();
    link.exchange(empty(), parts.filter(|(rank, _)| Some(*rank) != except).collect::<Vec<_>>().into_iter())
        .await
}

/// Sends a part to each target but `except`.
pub(in crate::collective) async fn distribute(
    link: Link<'_>,
    send: &Parts<'_>,
    except: Option<usize>,
) -> Result<()> {
    let size = link.targets();
    let part = move |rank| (Some(rank) != except).then(|| (rank, send.get(rank, size)));
    link.exchange((0..size).filter_map(part).collect::<Vec<_>>().into_iter(), empty()).await
}

pub(super) async fn gather(
    link: Link<'_>,
    root: usize,
    send: Option<Buffer<'_>>,
    receive: &mut PartsMut<'_>,
) -> Result<()> {
    let (rank, size) = (link.rank(), link.size());
    if let Some(send) = send.filter(|_| rank == root) {
        receive.get_mut(rank, size).copy_from(send);
    }
    let own = send.unwrap_or_else(|| receive.get(rank, size));
    let Some(link) = for_tree(link, receive.is_even(), own) else {
        let link = for_direct(link);
        return if rank == root {
            collect(link, receive, Some(root)).await
        } else {
            link.send(root, own).await
        };
    };
    let (tree, len) = (Binomial::new(link, root), own.len());
    let mut stage = vec![0; tree.span * len];
    own.pack(0, &mut stage[..len]);
    for (child, subtree) in tree.children().rev() {
        link.receive(child, BufferMut::bytes(&mut stage[subtree.start * len..subtree.end * len])).await?;
    }
    if let Some(parent) = tree.parent() {
        return link.send(parent, Buffer::bytes(&stage)).await;
    }
    for distance in 1..size {
        receive.get_mut(link.above(distance), size).unpack(0, &stage[distance * len..][..len]);
    }
    Ok(())
}

pub(super) async fn scatter(
    link: Link<'_>,
    root: usize,
    send: &Parts<'_>,
    receive: Option<BufferMut<'_>>,
) -> Result<()> {
    let (rank, size) = (link.rank(), link.size());
    let (mut receive, wanted) = (receive, rank != root);
    if let Some(receive) = receive.as_mut().filter(|_| !wanted) {
        receive.copy_from(send.get(rank, size));
    }
    let own = receive.as_ref().map_or_else(|| send.get(rank, size), BufferMut::as_buffer);
    let (len, along_tree) = (own.len(), for_tree(link, send.is_even(), own));
    let receive = receive.filter(|_| wanted);
    let Some(link) = along_tree else {
        return match receive {
            Some(receive) => for_direct(link).receive(root, receive).await,
            None => distribute(for_direct(link), send, Some(root)).await,
        };
    };
    let tree = Binomial::new(link, root);
    let mut stage = vec![0; tree.span * len];
    if let Some((parent, mut receive)) = tree.parent().zip(receive) {
        link.receive(parent, BufferMut::bytes(&mut stage)).await?;
        receive.unpack(0, &stage[..len]);
    } else {
        for distance in 1..size {
            send.get(link.above(distance), size).pack(0, &mut stage[distance * len..][..len]);
        }
    }
    for (child, subtree) in tree.children() {
        link.send(child, Buffer::bytes(&stage[subtree.start * len..subtree.end * len])).await?;
    }
    Ok(())
}

pub(super) async fn all_gather(
    link: Link<'_>,
    send: Option<Buffer<'_>>,
    receive: &mut PartsMut<'_>,
) -> Result<()> {
    let typed = link.with(|heading| heading.typed(receive.sample(link.size())));
    let mut parts = receive.split(link.size());
    if let Some(send) = send {
        parts[link.rank()].copy_from(send);
    }
    if link.size() > 3 && parts.iter().map(BufferMut::len).sum::<usize>() <= link.size() * SHORT_SHARE {
        return by_doubling(typed, &mut parts).await;
    }
    // Around a ring: each rank passes on the part that it got last.
    let link = for_direct(link);
    for step in 1..link.size() {
        let [known, new] =
            parts.get_disjoint_mut([link.below(step - 1), link.below(step)]).expect("two ranks");
        link.swap(link.above(1), known.as_buffer(), link.below(1), new.reborrow()).await?;
    }
    Ok(())
}

/// Bruck's algorithm: the stage holds the parts from this rank's upwards, and each step doubles their number.
async fn by_doubling(link: Link<'_>, parts: &mut [BufferMut<'_>]) -> Result<()> {
    let size = link.size();
    let mut starts = vec![0; size + 1];
    for distance in 0..size {
        starts[distance + 1] = starts[distance] + parts[link.above(distance)].len();
    }
    let mut stage = vec![0; starts[size]];
    parts[link.rank()].as_buffer().pack(0, &mut stage[..starts[1]]);
    for distance in doublings(size) {
        let count = distance.min(size - distance);
        let (known, new) = stage[..starts[distance + count]].split_at_mut(starts[distance]);
        let known = Buffer::bytes(&known[..starts[count]]);
        link.swap(link.below(distance), known, link.above(distance), BufferMut::bytes(new)).await?;
    }
    for distance in 1..size {
        parts[link.above(distance)].unpack(0, &stage[starts[distance]..starts[distance + 1]]);
    }
    Ok(())
}
