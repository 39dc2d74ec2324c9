//! Pins workers to cores within the process's affinity mask. This does nothing except on Linux.

pub(in crate::engine) use os::{choose_cores, pin_to};

/// Runs `work` on this thread, with the cores that it had before it was pinned.
///
/// A job's functions run on its workers, and a new thread inherits the cores of the thread that starts it.
/// So if such a function starts a thread or a thread pool, it should do that inside `work`. On a thread
/// that is not pinned, this only calls `work`.
///
/// ```
/// let helper = streamdsl::on_all_cores(|| std::thread::spawn(|| 6 * 7));
/// assert_eq!(helper.join().unwrap(), 42);
/// ```
pub fn on_all_cores<R>(work: impl FnOnce() -> R) -> R {
    let _unpinned = os::unpin();
    work()
}

#[cfg(target_os = "linux")]
mod os {
    use std::cell::Cell;

    use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};

    use crate::connector::Share;
    use crate::engine::core::Settings;

    thread_local! {
        /// For a thread that is pinned: its core, and the cores that it had before.
        static PINNED: Cell<Option<(usize, CpuSet)>> = const { Cell::new(None) };
    }

    /// A core for each worker, or `None` if the workers are not to be pinned. By default they are pinned
    /// only if the job has a worker for every core of the mask. A container with a CPU quota sees all the
    /// machine's cores, and several such jobs might choose the same few.
    ///
    /// The choice starts at the current core, which the scheduler chose. If several processes of the job
    /// share the machine, `machine` says which of them this is, and each takes its own run of cores.
    pub(in crate::engine) fn choose_cores(
        settings: &Settings<'_>,
        machine: Option<Share>,
    ) -> Option<Vec<usize>> {
        let (allowed, workers) = (sched_getaffinity(None).ok()?, settings.threads);
        let mut cores: Vec<usize> = (0..CpuSet::MAX_CPU).filter(|&c| allowed.is_set(c)).collect();
        let current = sched_getcpu();
        let (first, processes) = match machine {
            Some(Share { process, processes }) => (process * workers, processes),
            None => (cores.iter().position(|&core| core == current).unwrap_or(0), 1),
        };
        let spare = cores.len().checked_sub(workers * processes)?;
        cores.rotate_left(first);
        settings.pin.unwrap_or(spare == 0).then_some(cores)
    }

    pub(in crate::engine) fn pin_to(core: usize) {
        let mut only = CpuSet::new();
        only.set(core);
        // A sandbox may forbid pinning. The job is correct without it, so a failure is ignored.
        let before = sched_getaffinity(None).ok();
        PINNED.set(
            before
                .filter(|_| sched_setaffinity(None, &only).is_ok())
                .map(|all| (core, all)),
        );
    }

    /// A guard that pins the thread to this core again when it is dropped.
    pub(super) struct Unpinned(usize);

    pub(super) fn unpin() -> Option<Unpinned> {
        let (core, all) = PINNED.take()?;
        let _ = sched_setaffinity(None, &all);
        Some(Unpinned(core))
    }

    impl Drop for Unpinned {
        fn drop(&mut self) {
            pin_to(self.0);
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod os {
    use crate::connector::Share;
    use crate::engine::core::Settings;

    pub(in crate::engine) fn choose_cores(
        Settings { pin: _wish, .. }: &Settings<'_>,
        _machine: Option<Share>,
    ) -> Option<Vec<usize>> {
        None
    }

    pub(in crate::engine) fn pin_to(_core: usize) {}

    pub(super) struct Unpinned;

    pub(super) fn unpin() -> Unpinned {
        Unpinned
    }
}
