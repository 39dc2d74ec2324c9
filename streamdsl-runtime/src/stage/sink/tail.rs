//! The sending side of a sink: it encodes rows, and sends them to the writer a piece at a time.

use smallvec::SmallVec;

use super::writing_worker;
use crate::base::{Result, Site, blame};
use crate::connector::Encoder;
use crate::dataflow::{
    Batch, Consumer, EncodedPart, Meta, Outlet, Outline, OutlinePart, Pick, Setup, SplicedSink,
    StageId, StageMetrics, StepContext, Stride,
};
use crate::time::Grid;

/// The end of a chain that feeds the sink stage `to`.
pub(crate) struct SinkTail<E> {
    pub(crate) site: Site,
    pub(crate) encoder: E,
    pub(crate) to: StageId,
}

pub struct EncodeState<B> {
    batch: [B; 1],
    outlet: Outlet,
    writer: usize,
    piece_size: usize,
    /// The size of a piece whose rows this worker makes, which may take any time.
    stride: Stride,
    in_piece: usize,
    /// Those of the piece's rows that other workers have encoded, and so have counted.
    spliced: usize,
    /// The rows that this worker has encoded and passed on.
    total: u64,
    /// Before a merge: which of the keyed operator's rows the batch's were made of.
    kept: Option<RowNumbers>,
    /// After such a merge: a buffer for `pick_present`.
    present: Vec<Pick>,
}

/// Ascending numbers of rows. Mostly none is left out, and they are then only counted.
#[derive(Default)]
struct RowNumbers {
    /// It starts with all the numbers below this.
    unbroken: u32,
    rest: Vec<u32>,
}

impl RowNumbers {
    #[inline(always)]
    fn push(&mut self, row: u32) {
        if row == self.unbroken { self.unbroken += 1 } else { self.rest.push(row) }
    }
}

impl<B: Batch> EncodeState<B> {
    #[inline(never)]
    fn send_full(&mut self, row: u32, cx: &mut StepContext<'_>) -> Result<()> {
        self.stride.end(cx)?;
        self.send(false, cx)?;
        cx.go_on(row)
    }

    fn send(&mut self, last: bool, cx: &mut StepContext<'_>) -> Result<()> {
        self.total += (self.in_piece - self.spliced) as u64;
        (self.in_piece, self.spliced) = (0, 0);
        self.outlet.send(self.writer, &mut self.batch, last, cx)
    }
}

impl<E> SinkTail<E> {
    /// A chain is compiled in several places, and the row's `Serialize` is inlined only if it has one
    /// caller.
    #[inline(never)]
    fn encode<T>(&self, batch: &mut E::Batch, row: u32, value: T) -> Result<()>
    where
        E: Encoder<T>,
    {
        blame(
            &self.site,
            row,
            #[inline(always)]
            || self.encoder.encode(batch, row, value),
        )
    }
}

impl<T, E: Encoder<T>> Consumer<T> for SinkTail<E> {
    type State = EncodeState<E::Batch>;
    const ORDERED: bool = true;

    fn state(&self, setup: &Setup<'_>) -> Self::State {
        EncodeState {
            batch: Default::default(),
            outlet: Outlet::new(self.to, setup),
            writer: writing_worker(self.to, setup),
            piece_size: setup.batch_size,
            stride: Stride::new(setup.batch_size),
            in_piece: 0,
            spliced: 0,
            total: 0,
            kept: None,
            present: Vec::new(),
        }
    }

    fn grid(&self, _stages: &[Grid]) -> Grid {
        Grid::Never
    }

    #[inline(always)]
    fn record(
        &self,
        state: &mut Self::State,
        meta: Meta,
        value: T,
        cx: &mut StepContext<'_>,
    ) -> Result<()> {
        self.encode(&mut state.batch[0], meta.row, value)?;
        if E::Batch::SPLICE.is_some()
            && let Some(kept) = &mut state.kept
        {
            kept.push(meta.row);
            return Ok(());
        }
        state.in_piece += 1;
        if state.in_piece < state.stride.rows { Ok(()) } else { state.send_full(meta.row, cx) }
    }

    #[inline(always)]
    fn watermark(
        &self,
        _state: &mut Self::State,
        _meta: Meta,
        _cx: &mut StepContext<'_>,
    ) -> Result<()> {
        Ok(())
    }

    fn end_step(&self, state: &mut Self::State, cx: &mut StepContext<'_>) -> Result<()> {
        state.send(true, cx)
    }

    #[inline(always)]
    fn encodes_before_merge(&self) -> bool {
        E::Batch::SPLICE.is_some()
    }

    fn each_sink(&self, state: &mut Self::State, visit: &mut dyn FnMut(&mut dyn SplicedSink)) {
        visit(state);
    }

    fn outline(&self) -> Outline {
        Outline::end(OutlinePart::Sink(self.site, self.to))
    }

    fn add_metrics(&self, state: &Self::State, metrics: &mut StageMetrics) -> u64 {
        metrics.took(state.total)
    }
}

/// What one worker has encoded of one part of a keyed operator's output.
#[derive(Default)]
struct KeptRows<B> {
    batch: B,
    /// For each of the operator's rows, its index in `batch` or `ABSENT`. It is empty if each has
    /// its own index.
    indices: Vec<u32>,
}

/// A row that was filtered out, or went to another sink.
const ABSENT: u32 = u32::MAX;

const OWN_PART: &str = "a sink is given the parts that it made";

impl<B: Batch> SplicedSink for EncodeState<B> {
    fn keep_rows(&mut self) {
        self.kept = Some(RowNumbers::default());
    }

    fn hand_over(&mut self, rows: u32, part: &mut Option<EncodedPart>) {
        let part = part.get_or_insert_with(|| Box::<KeptRows<B>>::default());
        let KeptRows::<B> { batch, indices } = part.downcast_mut().expect(OWN_PART);
        std::mem::swap(batch, &mut self.batch[0]);
        self.batch[0].clear();

        let RowNumbers { unbroken, rest } =
            self.kept.as_mut().expect("it was told to keep its rows");
        self.total += u64::from(*unbroken) + rest.len() as u64;
        indices.clear();
        if *unbroken < rows {
            indices.extend(0..*unbroken);
            indices.resize(rows as usize, ABSENT);
            for (&row, index) in rest.iter().take_while(|&&row| row < rows).zip(*unbroken..) {
                indices[row as usize] = index;
            }
        }
        *unbroken = 0;
        rest.clear();
    }

    fn splice(
        &mut self,
        lanes: &[&EncodedPart],
        picks: &[Pick],
        cx: &mut StepContext<'_>,
    ) -> Result<()> {
        let splice = B::SPLICE.expect("only a sink that can splice encodes before the merge");
        let lanes = lanes.iter().map(|part| part.downcast_ref().expect(OWN_PART));
        let lanes = SmallVec::<[&KeptRows<B>; 16]>::from_iter(lanes);
        let batches = SmallVec::<[&B; 16]>::from_iter(lanes.iter().map(|lane| &lane.batch));
        let mut present = std::mem::take(&mut self.present);
        let mut picks = if lanes.iter().all(|lane| lane.indices.is_empty()) {
            picks
        } else {
            pick_present(&lanes, picks, &mut present)
        };
        while !picks.is_empty() {
            let now;
            (now, picks) = picks.split_at(picks.len().min(self.piece_size - self.in_piece));
            splice(&mut self.batch[0], &batches, now);
            self.in_piece += now.len();
            self.spliced += now.len();
            if self.in_piece == self.piece_size {
                self.send(false, cx)?;
                cx.go_on(now[now.len() - 1].origin)?;
            }
        }
        self.present = present;
        Ok(())
    }
}

/// The picks whose rows have reached this sink, with their indices in its batches.
#[inline(never)]
fn pick_present<'p, B>(
    lanes: &[&KeptRows<B>],
    picks: &[Pick],
    out: &'p mut Vec<Pick>,
) -> &'p [Pick] {
    out.clear();
    out.extend_from_slice(picks);
    let mut len = 0;
    for &pick in picks {
        let indices = &lanes[pick.lane as usize].indices;
        let index = indices.get(pick.index as usize).copied().unwrap_or(pick.index);
        out[len] = Pick { index, ..pick };
        len += usize::from(index != ABSENT);
    }
    &out[..len]
}
