//! The threads that tasks run on. They are kept from task to task: starting them takes longer than a
//! short task does, and the allocator holds on to what each thread has freed, so fewer threads take less memory.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Result, anyhow};
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::log::{LogSlot, TaskLog};

type Pool = (ThreadPool, Arc<LogSlot>);

static IDLE: Mutex<Vec<Pool>> = Mutex::new(Vec::new());

/// On `cores` threads, whose traces go to `log`. A panic becomes an error.
pub fn run(cores: usize, log: &Arc<TaskLog>, work: impl FnOnce() -> Result<()> + Send) -> Result<()> {
    let kept = idle().extract_if(.., |(pool, _)| pool.current_num_threads() == cores).next();
    let (pool, slot) = kept.map_or_else(|| start(cores), Ok)?;
    slot.set(Some(log.clone()));
    let result = catch_unwind(AssertUnwindSafe(|| pool.install(work)));
    slot.set(None);
    idle().push((pool, slot));
    result.unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(anyhow!("a bug in pipeline: {}", message.unwrap_or("it panicked")))
    })
}

fn start(cores: usize) -> Result<Pool> {
    let slot = Arc::new(LogSlot::default());
    let (threads, captured) = (ThreadPoolBuilder::new().num_threads(cores).stack_size(16 << 20), slot.clone());
    Ok((threads.start_handler(move |_| captured.clone().capture_thread()).build()?, slot))
}

fn idle() -> MutexGuard<'static, Vec<Pool>> {
    IDLE.lock().unwrap_or_else(PoisonError::into_inner)
}
