//! Brings a sink's drafts back to a checkpoint. No visible part is touched.

use super::home::{FoundDraft, Home, home_of};
use super::names::PartNames;
use super::publisher::Published;
use super::visible::VisibleParts;
use crate::base::Result;
use crate::checkpoint::{RestoreContext, StartKind, refusal, would_repeat};
use crate::formats::{SavedColumns, Sealing};
use crate::io::file::output::saved::{
    Extent, NEW_COLUMNS, NEW_FILE, OTHER_KIND, PartId, PartProgress, SavedOutput, SavedParts,
    absolute,
};
use crate::objects::is_url;

/// What a restore has found, and the sink will do once it is opened.
#[derive(Default)]
pub(super) struct Resumption {
    /// These two are beyond all that the checkpoint and the journal know of.
    pub(super) serial: u64,
    pub(super) next: u64,
    /// The parts that take further rows, each with the length to which its draft is cut back.
    pub(super) open: Vec<(PartProgress, u64)>,
    /// The parts to publish at once.
    pub(super) finished: Vec<PartId>,
    /// The header and the columns that further rows must have, if there have been rows.
    pub(super) header: Option<Vec<u8>>,
    pub(super) columns: SavedColumns,
    /// The journal's name, and its entry if it is whole.
    pub(super) journal: Option<String>,
    pub(super) published: Option<Published>,
    /// Whether the open parts take no further row, since the columns have changed.
    pub(super) finishes_open: bool,
    /// Whether drafts may have rows that will not come again. What is taken back is then copied aside.
    pub(super) is_in_doubt: bool,
    /// What to take back first, if the checkpoint's parts were written under their real names.
    pub(super) visible: Option<VisibleParts>,
    /// These two are as the checkpoint has them.
    pub(super) is_single: bool,
    #[cfg_attr(not(feature = "s3"), expect(dead_code))]
    pub(super) extents: Vec<(u64, Vec<Extent>)>,
    /// Whether the sink's folder is created if it is missing.
    pub(super) makes_folder: bool,
}

impl Resumption {
    /// Compares the files and the journal with the checkpoint. Gives `None` if the sink is to start anew.
    pub(super) fn plan(
        saved: SavedOutput,
        names: &PartNames,
        sealing: Option<Sealing>,
        header: Option<&[u8]>,
        context: &RestoreContext<'_>,
    ) -> Result<Option<Self>> {
        let (has_rows, own_path) = (saved.has_rows(), absolute(names.path()));
        // A sink that would be single writes parts if its input never ends.
        let is_same_kind = |parts: &SavedParts| names.is_single || !parts.is_single;
        let mut plan = match saved {
            SavedOutput::Parts(parts)
                if is_same_kind(&parts) && (has_rows || parts.path == own_path) =>
            {
                let (mut names, had_open) = (names.clone(), !parts.open.is_empty());
                names.is_single = parts.is_single;
                let plan = Self::of_drafts(parts, &names, sealing, context)?;
                // Later rows alone would take the place of the whole.
                if names.is_single && had_open && plan.open.is_empty() && !context.has_ended {
                    let change = format_args!(
                        "the unfinished {} is no longer there to add to",
                        names.path().display()
                    );
                    return context
                        .allow(change, "Start from the newest checkpoint", NEW_FILE)
                        .map(|()| None);
                }
                plan
            }
            SavedOutput::File(position)
                if position.part > 0
                    && !is_url(names.path())
                    && !names.is_single
                    && (has_rows || position.path == Some(own_path)) =>
            {
                VisibleParts::plan(position, names, context)?
            }
            _ if has_rows => {
                return context.allow(OTHER_KIND, "Undo that", NEW_FILE).map(|()| None);
            }
            _ => return Ok(None),
        };
        if has_rows
            && header
                .zip(plan.header.as_deref())
                .is_some_and(|(now, was)| now != was)
        {
            if plan.is_single {
                return Err(refusal(format!(
                    "{NEW_COLUMNS}, and its one unfinished file cannot have both"
                )));
            }
            context.allow(NEW_COLUMNS, "Undo that", "go on in a new part")?;
            plan.finishes_open = true;
        }
        if !has_rows || plan.finishes_open {
            (plan.header, plan.columns) = Default::default();
        }
        Ok(Some(plan))
    }

    fn of_drafts(
        mut saved: SavedParts,
        names: &PartNames,
        sealing: Option<Sealing>,
        context: &RestoreContext<'_>,
    ) -> Result<Self> {
        let home = home_of(names, sealing, &context.access)?;
        let published = Published::read(saved.journal.as_deref(), context)?;
        if let StartKind::Rewind { is_undone: true, .. } = context.start_kind {
            // Today's drafts may have the checkpoint's numbers, and other rows.
            context.allow(
                "the job has since gone back to before this checkpoint, and its parts with it",
                "Start from an earlier checkpoint",
                "go on in new parts, though rows may be missing or come twice",
            )?;
            (saved.open, saved.finished) = Default::default();
            saved.next = saved.next.max(published.map_or(0, |entry| entry.next));
        }
        let has_moved = saved.path != absolute(names.path());
        let next = next_number(&saved, published, has_moved, names, &*home, context)?;

        // A missing draft is no loss if it has been published, and has not been left at an old path.
        let find_at_old_path = || {
            home_of(&PartNames::new(saved.path.clone().into()), sealing, &context.access)?
                .find_drafts(&saved, context)
        };
        let left = has_moved.then(find_at_old_path).transpose()?.unwrap_or_default();
        let is_out = |id: &PartId, serial: u64, needs_close: bool| -> Result<bool> {
            let began = |entry: Published| (entry.serial, entry.is_closed) >= (serial, needs_close);
            let is_left = left.get(&id.number).is_some_and(|found| *found != FoundDraft::Out);
            // A single file of that name may be the one that the job is to replace.
            Ok(!is_left
                && (published.is_some_and(began)
                    || (!names.is_single || context.has_ended) && home.has(&names.part(id))?))
        };
        let found = home.find_drafts(&saved, context)?;
        let (mut open, mut finished, mut lost) = (Vec::new(), Vec::new(), Vec::new());
        for publication in saved.finished {
            for id in publication.parts {
                match found.get(&id.number) {
                    Some(FoundDraft::Out) => {}
                    Some(_) => finished.push(id),
                    None if is_out(&id, publication.serial, false)? => {}
                    None => lost.push(id.number),
                }
            }
        }
        for (part, len) in saved.open {
            match found.get(&part.id.number) {
                Some(&FoundDraft::Len(found)) if found >= len => open.push((part, len)),
                Some(FoundDraft::Sealed) => finished.push(part.id),
                Some(FoundDraft::Out) => {}
                None if is_out(&part.id, saved.serial, true)? => {}
                _ => lost.push(part.id.number),
            }
        }
        if let Some(&first) = lost.first() {
            let others = match lost.len() - 1 {
                0 => String::new(),
                count => format!(" (and {count} more)"),
            };
            context.allow(
                format_args!(
                    "the unfinished part {}{others} has gone, or has been cut short",
                    names.draft(first).display()
                ),
                "Put it back as it was",
                "go on without its rows",
            )?;
        }
        Ok(Self {
            serial: saved.serial.max(published.map_or(0, |entry| entry.serial)),
            next,
            open,
            finished,
            header: Some(saved.header),
            columns: SavedColumns { count: saved.columns, paths: saved.fields },
            journal: saved.journal,
            published,
            finishes_open: false,
            is_in_doubt: has_moved || !lost.is_empty() || context.start_kind != StartKind::Newest,
            visible: None,
            is_single: saved.is_single,
            extents: saved.extents,
            makes_folder: true,
        })
    }
}

/// The number to go on with. If a newer checkpoint has been lost after it let parts appear, their rows
/// cannot be taken back, and the user must accept that.
fn next_number(
    saved: &SavedParts,
    published: Option<Published>,
    has_moved: bool,
    names: &PartNames,
    home: &dyn Home,
    context: &RestoreContext<'_>,
) -> Result<u64> {
    let by_journal = published
        .filter(|entry| entry.serial > saved.serial)
        .map(|entry| entry.next);
    let last_part = if !names.is_single && (published.is_none() || has_moved) {
        home.last_part()?
    } else {
        None
    };
    let by_folder = last_part.map(|(last, _)| last + 1).filter(|&next| next > saved.next);
    let next = by_journal.max(by_folder);
    if let StartKind::Rewind { may_repeat, .. } = context.start_kind {
        // Without the journal, later parts may have appeared and been moved away.
        if !may_repeat && (next.is_some() || published.is_none()) {
            return Err(would_repeat(format_args!("the parts of {}", names.path().display())));
        }
        return Ok(next.unwrap_or(0).max(saved.next));
    }
    let Some(next) = next else { return Ok(saved.next) };
    context.allow(
        format_args!(
            "parts of {} have appeared that may have rows from after the checkpoint",
            names.path().display()
        ),
        "Put back the newest checkpoint",
        "write those rows again, in new parts",
    )?;
    Ok(next.max(saved.next))
}
