//! Some of DataFusion's functions panic on an odd argument, such as a negative length. That is the
//! record's fault, and must cost no more than the record.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use datafusion_common::{Result, exec_err};

thread_local! {
    static EVALUATING: Cell<bool> = const { Cell::new(false) };
}

/// Turns a panic in `evaluate` into an error, and prints nothing for it.
pub fn contained<T>(evaluate: impl FnOnce() -> Result<T>) -> Result<T> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !EVALUATING.get() {
                report(panic);
            }
        }));
    });
    EVALUATING.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(evaluate));
    EVALUATING.set(false);
    outcome.unwrap_or_else(|_| exec_err!("a function cannot take these arguments"))
}
