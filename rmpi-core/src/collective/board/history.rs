//! Comparing the ranks' earlier posts, which a rank that only sent at the time has not read.

use std::sync::atomic::{Ordering, fence};

use super::memory::{Board, SLOTS};
use crate::collective::heading::{Heading, Tense};
use crate::collective::link::Link;
use crate::error;
use crate::error::Result;

/// Fails with the first round up to `last`, and still on the board, in which a rank has made another call than this rank.
#[cold]
pub(super) fn check(link: Link<'_>, board: &Board, last: u64) -> Result<()> {
    for round in board.round().saturating_sub(SLOTS) + 1..=last {
        let Some(ours) = board.heading_at(link.rank(), round) else { continue };
        for rank in 0..link.size() {
            // Ranks may have different types in one call, so long as each pair that exchanges data agrees.
            if let Some(theirs) = board.heading_at(rank, round).filter(|it| it.essence() != ours.essence()) {
                Heading::compare((ours, 0), (theirs, 0), link.actual(rank), Tense::Past)?;
            }
        }
    }
    Ok(())
}

/// Like [`check`], for a rank that will post no more. It also fails if another has made more calls, or fewer.
pub(super) fn check_end(link: Link<'_>, board: &mut Board) -> Result<()> {
    // Pairs with itself: of two ranks that end at once, one sees all the other's posts.
    fence(Ordering::SeqCst);
    let round = board.round();
    check(link, board, round)?;
    for rank in 0..link.size() {
        let other = link.actual(rank);
        if let Some(call) = board.heading_at(rank, round + 1).map(Heading::call) {
            return Err(error!(Other, "rank {other} was in {call} after this rank's last call"));
        }
        if board.has_left(rank) && !board.has_posted(rank, round) {
            let call = board.label(link.rank()).heading.call();
            return Err(error!(Other, "this rank was in {call} after rank {other}'s last call"));
        }
    }
    Ok(())
}
