//! Ctrl-C. The first signal asks a run to stop, and the second ends the process.

use std::io::IsTerminal;
use std::sync::OnceLock;

use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

static SIGNALLED: OnceLock<watch::Receiver<bool>> = OnceLock::new();

/// Takes over SIGINT, SIGTERM and SIGHUP for the rest of the process's life.
pub fn listen() -> std::io::Result<()> {
    let (sender, receiver) = watch::channel(false);
    if SIGNALLED.set(receiver).is_err() {
        return Ok(());
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    // Under `nohup` SIGHUP is ignored, and listening for it would undo that.
    let third = if std::io::stderr().is_terminal() { SignalKind::hangup() } else { SignalKind::terminate() };
    let (mut interrupt, mut terminate, mut hangup) = {
        let _inside = runtime.enter();
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?, signal(third)?)
    };
    let hears_hangup = third == SignalKind::hangup();
    let listen = async move {
        loop {
            tokio::select! { _ = interrupt.recv() => (), _ = terminate.recv() => (), _ = hangup.recv(), if hears_hangup => () }
            if sender.send_replace(true) {
                std::process::exit(130);
            }
        }
    };
    std::thread::Builder::new().spawn(move || runtime.block_on(listen)).map(drop)
}

pub fn has_come() -> bool {
    SIGNALLED.get().is_some_and(|signalled| *signalled.borrow())
}

pub async fn comes() {
    match SIGNALLED.get() {
        Some(signalled) => drop(signalled.clone().wait_for(|signalled| *signalled).await),
        None => std::future::pending().await,
    }
}
