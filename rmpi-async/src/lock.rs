//! Waiting for a lock without keeping it from others while the waiter is not polled.
//!
//! The engine waits in the future's place, so that the future can sleep and still gets its fair turn. It holds the
//! lock only for a short while, though. A future that comes too late asks again, and is given longer.

use std::sync::Arc;
use std::time::Duration;

use rmpi_core::error::Site;
use rmpi_core::message::Procedure;
use rmpi_core::rma::{CallOrder, Window};
use rmpi_safe::error::Result;
use tokio::task::coop;

use crate::completion::Completion;

const FIRST_GRACE: Duration = Duration::from_millis(2);
const LONGEST_GRACE: Duration = Duration::from_millis(128);

/// The guard that a procedure from `request` gives.
pub(crate) async fn acquire<T, F>(
    site: Site,
    order: CallOrder,
    request: impl FnOnce(Arc<Window>) -> Procedure<F> + Copy + Send + 'static,
) -> Result<T>
where
    T: Send + 'static,
    F: Future<Output = Result<T>> + Send + 'static,
{
    let mut grace = FIRST_GRACE;
    loop {
        // The budget comes first, since running out of it must not part a lock from the poll that took it.
        coop::consume_budget().await;
        let offer = match order.then(request).try_outcome() {
            Ok(outcome) => return site.raise(outcome),
            Err(rest) => coop::unconstrained(Completion::stopping(site, rest.perishable(grace))),
        };
        if let Some(guard) = offer.await?.take() {
            return Ok(guard);
        }
        grace = LONGEST_GRACE.min(2 * grace);
    }
}
