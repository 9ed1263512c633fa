//! The ratios that this run has found, for one table at its end.

use std::sync::Mutex;

use tables::{Column, Table};

static FOUND: Mutex<Vec<[String; 3]>> = Mutex::new(vec![]);

/// `ratio` is the peer's time over ours, or None if the peer did not run.
pub fn record(peer: &str, work: &str, ratio: Option<f64>) {
    let ratio = ratio.map_or("not measured".to_owned(), |ratio| format!("{ratio:.2}"));
    FOUND.lock().unwrap().push([peer.to_owned(), work.to_owned(), ratio]);
}

pub fn print() {
    let found = FOUND.lock().unwrap();
    let column = |(place, name): (usize, &str)| Column::new(name, Vec::from_iter(found.iter().map(|row| &*row[place])));
    let columns = ["peer", "work", "its time over ours"].into_iter().enumerate().map(column);
    if !found.is_empty() {
        print!("\n{}", Table::new(columns.collect()).unwrap().to_terminal(usize::MAX));
    }
}
