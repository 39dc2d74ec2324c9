//! One worker's state for a keyed operator: all in memory, or under a budget partly on disk.

use std::hash::BuildHasher;
use std::sync::atomic::Ordering::Relaxed;

use super::output::Emitter;
use super::spill::{Capture, Decoded, Ownership, Spill, Typed};
use super::{KeyedFactory, OutputChoice};
use crate::base::{Data, Error, ErrorKind, Key, Result, blame, catch};
use crate::checkpoint::{Saved, StateEncoder, StoredState};
use crate::dataflow::operator::{Now, Operator};
use crate::dataflow::{Consumer, Held, Setup};
use crate::report::Report;
use crate::stage::exchange::{Exchange, RoutedRecord, gathering_worker};
use crate::state::{KeyHash, KeyHasher, Purpose, StateWriter};
use crate::time::{Span, TimeDomain, Timestamp};

/// The operator's state `S`, and what the hot path must know of the disk. With no budget, the two numbers
/// never call for it.
pub(super) struct Kept<S> {
    pub(super) state: S,
    /// How many records at the end of the present part may have keys that are not in memory.
    pub(super) unready: usize,
    /// A watermark before this makes no key on disk due.
    pub(super) due: Timestamp,
    pub(super) spill: Option<Box<Spill>>,
}

impl<S> Kept<S> {
    /// Called after anything that may have moved keys to or from the disk.
    fn settle(&mut self) {
        let Some(spill) = &mut self.spill else { return };
        self.due = spill.next_due(TimeDomain::Event).unwrap_or(Timestamp::MAX);
        if spill.take_has_spilled() {
            self.unready = usize::MAX;
        }
    }
}

impl<K, T, Op, Choice, C> KeyedFactory<K, T, Op, Choice, C>
where
    K: Key,
    T: Data,
    Op: Operator<K, T>,
    Choice: OutputChoice<Op::Out, Op::Side>,
    C: Consumer<Choice::Item>,
{
    pub(super) fn empty_state(&self, setup: &Setup<'_>) -> Kept<Op::State> {
        let spill = setup.budget.map(|budget| {
            let claim = budget.claim();
            let maker = claim.budget().program.map(|program| self.maker(program, setup));
            Spill::new(claim, size_of::<(K, Op::Saved)>(), maker).into()
        });
        let state = match spill {
            Some(_) => self.operator.state(),
            None => self.operator.state_of_one(setup.workers),
        };
        Kept { state, unready: 0, due: Timestamp::MAX, spill }
    }

    /// See `StoreHeader::maker`. One program can build several jobs, and with other spans in each run.
    fn maker(&self, program: u32, setup: &Setup<'_>) -> u64 {
        let about = self.operator.describe();
        let texts = (std::any::type_name::<Self>(), about.detail(), about.strategy);
        let gatherer = self.gatherer(setup);
        let place = (setup.worker, setup.workers, gatherer, KeyHasher::default().hash(&0).bits());
        foldhash::quality::FixedState::default().hash_one((program, texts, place))
    }

    /// The worker that has all keys, if one does.
    fn gatherer(&self, setup: &Setup<'_>) -> Option<usize> {
        (Exchange::for_keys::<K>() == Exchange::Gather).then(|| gathering_worker(self.id, setup))
    }

    /// Runs `work` if there is a budget. `watermark` is the last that the operator has been given.
    #[inline(always)]
    fn with_spill<R: Default>(
        &self,
        kept: &mut Kept<Op::State>,
        watermark: Timestamp,
        work: impl FnOnce(&mut Spill, &mut dyn Decoded) -> Result<R>,
    ) -> Result<R> {
        let Some(spill) = &mut kept.spill else { return Ok(R::default()) };
        let state = &mut Typed::new(&*self.operator, &mut kept.state, watermark);
        let outcome = blame(&self.site, 0, || work(spill, state));
        kept.settle();
        outcome
    }

    /// Loads the keys of a group of the `coming` records, or more.
    #[cold]
    #[inline(never)]
    pub(super) fn admit(
        &self,
        kept: &mut Kept<Op::State>,
        coming: &[RoutedRecord<K, T>],
        watermark: Timestamp,
    ) -> Result<()> {
        let hashes = coming.iter().map(|record| record.hash);
        let ready = self.with_spill(kept, watermark, |spill, state| spill.admit(state, hashes))?;
        kept.unready = coming.len() - ready;
        Ok(())
    }

    pub(super) fn load(
        &self,
        kept: &mut Kept<Op::State>,
        hashes: impl ExactSizeIterator<Item = KeyHash>,
        watermark: Timestamp,
    ) -> Result<()> {
        self.with_spill(kept, watermark, |spill, state| spill.load_for(state, hashes))
    }

    pub(super) fn make_room(&self, kept: &mut Kept<Op::State>, watermark: Timestamp) -> Result<()> {
        self.with_spill(kept, watermark, |spill, state| spill.make_room(state).map(drop))
    }

    /// Prepares for telling the operator that the time in `domain` is `now`: loads the keys that are due. If
    /// they do not fit, this fires them in turns, and telling the operator again then does nothing.
    #[cold]
    #[inline(never)]
    pub(super) fn wake_stored(
        &self,
        kept: &mut Kept<Op::State>,
        (domain, now): (TimeDomain, Now),
        (watermark_before, row): (Timestamp, u32),
        out: &mut Emitter<'_, '_, K, Choice::Item, Choice, C>,
    ) -> Result<()> {
        let until = match domain {
            TimeDomain::Event => now.watermark,
            TimeDomain::Processing => now.clock - Span::from_millis(1),
        };
        let Some(spill) = &kept.spill else { return Ok(()) };
        let mut capture = Capture::new(spill.scratch_file());
        let round = self.with_spill(kept, watermark_before, |spill, state| {
            spill.begin_round(state, (domain, until))
        });
        let Some(mut round) = round? else { return Ok(()) };
        loop {
            let fire = || match domain {
                TimeDomain::Event => self.operator.watermark(&mut kept.state, now, &mut capture),
                TimeDomain::Processing => self.operator.alarm(&mut kept.state, now, &mut capture),
            };
            // A key of a later turn may fail at an earlier time, or emit rows that come before the failure.
            let failure = catch(|| blame(&self.site, row, fire)).err();
            let has_failed = failure.is_some();
            capture.end_turn(failure);
            let has_more = self.with_spill(kept, watermark_before, |spill, state| {
                spill.next_turn(state, &mut round, has_failed)
            })?;
            if !has_more || !C::ORDERED {
                blame(&self.site, row, || capture.replay(out))?;
            }
            if !has_more {
                return Ok(());
            }
            out.show_progress()?;
        }
    }

    /// Has the operator remove all keys, for the record at `row`. Those on disk are loaded for that in turns.
    #[cold]
    #[inline(never)]
    pub(super) fn truncate(
        &self,
        kept: &mut Kept<Op::State>,
        row: u32,
        out: &mut Emitter<'_, '_, K, Choice::Item, Choice, C>,
    ) -> Result<()> {
        let Some(spill) = kept.spill.as_ref().filter(|spill| spill.has_keys_on_disk()) else {
            return blame(&self.site, row, || self.operator.truncate(&mut kept.state, out));
        };
        let (mut capture, mut next) = (Capture::new(spill.scratch_file()), 0);
        loop {
            blame(&self.site, row, || self.operator.truncate(&mut kept.state, &mut capture))?;
            capture.end_turn(None);
            let load =
                |spill: &mut Spill, state: &mut dyn Decoded| spill.load_rest(state, &mut next);
            if !self.with_spill(kept, Timestamp::MIN, load)? {
                return blame(&self.site, row, || capture.replay(out));
            }
            out.show_progress()?;
        }
    }

    /// The earliest processing-time timer.
    pub(super) fn next_alarm(&self, kept: &Kept<Op::State>) -> Option<Timestamp> {
        let stored = kept
            .spill
            .as_ref()
            .and_then(|spill| spill.next_due(TimeDomain::Processing));
        self.operator.next_alarm(&kept.state).into_iter().chain(stored).min()
    }

    pub(super) fn held(&self, kept: &Kept<Op::State>) -> Held {
        let in_memory = self.operator.held(&kept.state);
        kept.spill.as_ref().map_or(in_memory, |spill| spill.held(in_memory))
    }

    pub(super) fn count_losses(&self, kept: &Kept<Op::State>, report: &mut Report) {
        self.operator.count_losses(&kept.state, report);
        kept.spill
            .iter()
            .for_each(|spill| report.absorb(spill.losses.clone()));
    }

    /// Adds to `report` what is lost with the keys that are only on disk.
    pub(super) fn count_stored(
        &self,
        kept: &mut Kept<Op::State>,
        watermark: Timestamp,
        report: &mut Report,
    ) -> Result<()> {
        let Some(spill) = &mut kept.spill else { return Ok(()) };
        let scratch = &mut self.operator.state();
        let scratch = &mut Typed::new(&*self.operator, scratch, watermark);
        blame(&self.site, 0, || spill.count_pending(scratch, report))
    }

    pub(super) fn save(&self, kept: &mut Kept<Op::State>, watermark: Timestamp) -> Result<Saved> {
        let stored =
            self.with_spill(kept, watermark, |spill, state| spill.save(state).map(Some))?;
        let mut saved = match stored {
            Some(saved) => saved,
            None => {
                let mut out = StateWriter::new(StateEncoder::default(), Purpose::Section);
                let state = Typed::new(&*self.operator, &mut kept.state, watermark);
                blame(&self.site, 0, || state.save(&mut out))?;
                Saved::of_section(out.encoder.finish())
            }
        };
        saved.watermark = watermark;
        Ok(saved)
    }

    /// Takes this worker's keys from what all workers have saved.
    pub(super) fn restore_keys(
        &self,
        kept: &mut Kept<Op::State>,
        stored: &StoredState,
        setup: &Setup<'_>,
    ) -> Result<()> {
        let (hasher, gatherer) = (KeyHasher::default(), self.gatherer(setup));
        let owner = |chosen: usize| {
            if setup.is_stopping.load(Relaxed) {
                let why = "stopped while it restored its checkpoint, which is unchanged";
                return Err(Error::new(ErrorKind::Stopped, why));
            }
            Ok(gatherer.unwrap_or(chosen))
        };
        if let Some(spill) = &mut kept.spill {
            let is_own = &|chosen| Ok(owner(chosen)? == setup.worker);
            let state = &mut Typed::new(&*self.operator, &mut kept.state, stored.watermark);
            spill.restore(state, stored, &Ownership { workers: setup.workers, is_own })?;
            kept.settle();
            return Ok(());
        }
        if setup.workers > 1 {
            // Each worker starts at a different section, so that they divide the work of finding the keys'
            // owners.
            let sections = stored.sections.iter().cycle().skip(setup.worker);
            for section in sections.take(stored.sections.len()) {
                section
                    .share_out(setup.workers, |key: &K| owner(hasher.route(key, setup.workers).1));
            }
        }
        let mut take = |(key, saved): (K, Op::Saved)| {
            let (hash, chosen) = hasher.route(&key, setup.workers);
            if owner(chosen)? == setup.worker {
                self.operator
                    .restore(&mut kept.state, (hash.into(), key), saved, stored.watermark);
            }
            Ok(())
        };
        stored.each_section(|section| section.each_of(setup.worker, &mut take))
    }
}
