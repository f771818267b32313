//! Keeps the failure of a parser from costing more than its file.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::mpsc,
    thread,
    time::Duration,
};

use dossier_proto::{Error, Result};

const DEADLINE: Duration = Duration::from_secs(60);
const STACK_BYTES: usize = 64 << 20;

pub fn catching_panics<T>(parse: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(parse)).unwrap_or_else(|panic| {
        let owned = panic.downcast_ref::<String>().map(String::as_str);
        let cause = owned.or_else(|| panic.downcast_ref::<&str>().copied()).unwrap_or("no cause");
        Err(gave_up(&format!("its parser failed ({})", crate::text::preview(cause, 120))))
    })
}

/// Runs a parser of a complex format on a thread of its own, which is abandoned if it hangs.
pub fn with_deadline<T: Send + 'static>(
    parse: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let (sender, receiver) = mpsc::channel();
    let builder = thread::Builder::new().name("parser".to_owned()).stack_size(STACK_BYTES);
    builder.spawn(move || drop(sender.send(catching_panics(parse))))?;
    receiver.recv_timeout(DEADLINE).unwrap_or_else(|_| {
        Err(gave_up(&format!("its parser did not finish in {} s", DEADLINE.as_secs())))
    })
}

fn gave_up(cause: &str) -> Error {
    Error::failed(cause)
        .hint("Save the file again from its program, or leave it out with --exclude")
}
