//! A full disk. Many programs ignore a write that fails, and what they leave
//! must not be cached. Space that another task gave back since would hide that, so the disk is looked
//! at whenever a task's folder goes.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::time::UNIX_EPOCH;

use crate::{Store, hold};

/// With less free than this, a disk counts as full.
const SLACK: u64 = 64 << 10;
/// The most that programs can write between a look at the disk and the removal after it.
const SURGE: u64 = 16 << 20;
/// A file that holds space for `gc`, since on a full disk SQLite cannot even open its database.
const RESERVE: (&str, usize) = ("reserve", 128 << 10);

impl Store {
    pub fn keep_reserve(&self) {
        let path = self.root.join(RESERVE.0);
        if !path.metadata().is_ok_and(|metadata| metadata.len() == RESERVE.1 as u64) {
            // Not zeros, which a file system may store in no space at all. A full disk shows soon enough.
            let mut bytes = vec![0; RESERVE.1];
            blake3::Hasher::new().finalize_xof().fill(&mut bytes);
            let _ = fs::write(path, bytes);
        }
    }

    pub fn release_reserve(root: &Path) {
        // There may be none.
        let _ = fs::remove_file(root.join(RESERVE.0));
    }

    /// How often the disk has been found full. A program's outputs are whole if this is the same
    /// after its folder is cleared as before it started.
    pub fn shortages(&self) -> u64 {
        *hold(&self.shortages)
    }

    pub(crate) fn note_shortage(&self) {
        *hold(&self.shortages) += 1;
    }

    /// Removes a task's folder.
    pub fn clear(&self, folder: &Path) {
        let mut shortages = hold(&self.shortages);
        // A quota shows only when something is written.
        let refused = tempfile::tempfile_in(&self.root).and_then(|mut probe| probe.write_all(&[0; 8 << 10])).is_err();
        let before = self.free_bytes();
        let size = if before < SURGE + SLACK { measure(folder).0 } else { 0 };
        // The next run clears what is left.
        let _ = fs::remove_dir_all(folder);
        *shortages += u64::from(refused || before < SLACK || size > 0 && self.free_bytes() < size.min(SURGE) + SLACK);
    }

    /// Some file systems do not say.
    #[allow(clippy::unnecessary_cast, reason = "their types differ between systems")]
    fn free_bytes(&self) -> u64 {
        let disk = nix::sys::statvfs::statvfs(&self.root).ok().filter(|disk| disk.blocks() > 0);
        disk.map_or(u64::MAX, |disk| (disk.blocks_available() as u64).saturating_mul(disk.fragment_size() as u64))
    }
}

/// The bytes below a path, and when the newest of them were written.
pub fn measure(path: &Path) -> (u64, u64) {
    let Ok(metadata) = path.symlink_metadata() else { return (0, 0) };
    let modified = metadata.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok()).unwrap_or_default();
    let below = metadata.is_dir().then(|| fs::read_dir(path).into_iter().flatten().flatten()).into_iter().flatten();
    let own = (if metadata.is_file() { metadata.len() } else { 0 }, modified.as_secs());
    below.map(|entry| measure(&entry.path())).fold(own, |all, one| (all.0 + one.0, all.1.max(one.1)))
}
