//! Moves the pages of long maps and lists between memory and a store.
//!
//! Such a container can be anywhere within a user's type, which only serde can see into. So while a stage
//! writes or reads its state, its [`Pager`] is in a thread-local, where the container's serde code finds it.
//! The container then writes a directory of its pages in the place of its items. Anywhere else, as in a job
//! with no budget, it is a plain map or list.
//!
//! A page on disk never changes. One that is edited gets a new number, and the old one is deleted.

use std::cell::{Cell, RefCell, RefMut};
use std::marker::PhantomData;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::HashMap;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, DeserializeOwned, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer, ser};

use crate::base::{Error, Result, raise};
use crate::checkpoint::{PageDirectory, PageId, StateEncoder, read_page};
use crate::disk::{Address, Batch, DiskStore, View};

/// About how many bytes a page has when it is written. Changing one item costs that much, and each page takes a
/// line of the directory that is read and written with its key.
const PAGE_BYTES: usize = 2048;
/// The most items on a page.
pub(crate) const PAGE: usize = 128;
/// A container with more items than this is stored as pages, however small they are.
pub(crate) const FEW: usize = 64;
/// Pages go to the store once they have this many bytes together.
const LARGEST_BATCH: usize = 4 << 20;

scoped_tls::scoped_thread_local!(static PAGER: Pager);

/// A store, with what is known of its pages.
pub(crate) struct Pager {
    /// Tells this store's pages from those of others.
    identity: u64,
    store: RefCell<DiskStore>,
    task: Cell<Option<Task>>,
    /// The view that is being read, if it is not this store's.
    foreign: RefCell<Option<View>>,
    /// The pages whose directories have been read since the last write, with their bytes. Those that the
    /// next write does not list again are deleted.
    lent: RefCell<HashMap<u64, usize>>,
    batch: RefCell<Batch>,
    pub(crate) next_page: Cell<u64>,
    /// Whether the last write has listed any page.
    pub(crate) has_listed: Cell<bool>,
    /// An error that serde could only pass on as text.
    failure: Cell<Option<Error>>,
}

/// What a stage is doing with its state.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Task {
    Weigh,
    Write,
    Read,
}

/// A page on disk. It can be read on any thread, for as long as this value lives.
#[derive(Clone)]
pub(crate) struct StoredPage {
    view: View,
    id: PageId,
    /// The `identity` of the pager whose page it is, or 0.
    owner: u64,
}

/// A page that a directory is to list.
pub(crate) enum PageSource<'p, C> {
    Stored(&'p StoredPage),
    /// A map or a list, and how many items it has.
    New(C, usize),
}

impl StoredPage {
    pub(crate) fn len(&self) -> usize {
        self.id.1
    }

    /// Reads the page's items. A failure stops the job.
    pub(crate) fn read<C: DeserializeOwned>(&self) -> C {
        let items = without_pager(|| read_page(&self.view, self.id.0)?.only());
        items.unwrap_or_else(|error| raise(error.to_string()))
    }
}

impl Pager {
    pub(crate) fn new(store: DiskStore) -> Self {
        static CREATED: AtomicU64 = AtomicU64::new(1);
        let (task, foreign, lent, batch, next_page, has_listed, failure) = Default::default();
        let (identity, store) = (CREATED.fetch_add(1, Relaxed), store.into());
        Self { identity, store, task, foreign, lent, batch, next_page, has_listed, failure }
    }

    /// Whether this thread is reading or writing state for a stage with a budget.
    pub(crate) fn is_at_work() -> bool {
        is_set()
    }

    pub(crate) fn store(&self) -> RefMut<'_, DiskStore> {
        self.store.borrow_mut()
    }

    fn run<R>(&self, task: Task, work: impl FnOnce() -> Result<R>) -> Result<R> {
        self.task.set(Some(task));
        PAGER
            .set(self, work)
            .map_err(|error| self.failure.take().unwrap_or(error))
    }

    /// Runs `encode`, in which a long container writes only what it has in memory.
    pub(crate) fn weigh(&self, encode: impl FnOnce() -> Result<()>) -> Result<()> {
        self.run(Task::Weigh, encode)
    }

    /// Runs `decode`, on entries of this store or of a `foreign` one.
    pub(crate) fn read<R>(
        &self,
        foreign: Option<&View>,
        decode: impl FnOnce() -> Result<R>,
    ) -> Result<R> {
        self.foreign.replace(foreign.cloned());
        self.run(Task::Read, decode)
    }

    /// Runs `encode`, which must write all that has been read since the last write. Gives the store the new
    /// pages, and deletes those that are no longer listed.
    pub(crate) fn write(&self, encode: impl FnOnce() -> Result<()>) -> Result<()> {
        self.has_listed.set(false);
        self.foreign.take();
        self.run(Task::Write, encode)?;
        let mut batch = self.batch.take();
        for (number, bytes) in self.lent.take() {
            batch.delete(Address::Page(number), bytes);
        }
        self.store().apply(batch)
    }

    fn keep<C, Owned>(&self, page: PageSource<'_, C>) -> Result<PageId>
    where
        C: Serialize,
        Owned: Serialize + DeserializeOwned,
    {
        let (section, len) = match page {
            // A second listing, by a clone of the container, finds the page no longer lent, and copies it.
            PageSource::Stored(page) => {
                if page.owner == self.identity
                    && self.lent.borrow_mut().remove(&page.id.0).is_some()
                {
                    return Ok(page.id);
                }
                (read_page(&page.view, page.id.0)?, page.len())
            }
            PageSource::New(items, len) => {
                let mut encoder = StateEncoder::default();
                encoder.read_back_as::<(), Owned, ()>();
                encoder.continue_sample();
                without_pager(|| encoder.checked(&items))?;
                (encoder.finish(), len)
            }
        };
        let (number, bytes) =
            (self.next_page.replace(self.next_page.get() + 1), section.to_bytes());
        self.batch.borrow_mut().put(Address::Page(number), &bytes);
        if self.batch.borrow().bytes() >= LARGEST_BATCH {
            self.store().apply(self.batch.take())?;
        }
        Ok(PageId(number, len, bytes.len()))
    }

    fn lend(&self, id: PageId) -> StoredPage {
        if let Some(view) = self.foreign.borrow().clone() {
            return StoredPage { view, id, owner: 0 };
        }
        // During a write, only the read-back check reads, and it drops its copy.
        if self.task.get() == Some(Task::Read) {
            self.lent.borrow_mut().insert(id.0, id.2);
        }
        StoredPage { view: self.store().view().clone(), id, owner: self.identity }
    }
}

fn task() -> Option<Task> {
    PAGER.is_set().then(|| PAGER.with(|pager| pager.task.get())).flatten()
}

/// How many items like these make a page.
pub(crate) fn items_per_page<T: Serialize>(sample: impl IntoIterator<Item = T>) -> usize {
    let (mut encoder, mut count) = (StateEncoder::default(), 0);
    for item in sample {
        // An item that cannot be encoded is reported when it is written.
        let _ = without_pager(|| encoder.value(&item));
        count += 1;
    }
    (PAGE_BYTES * count / encoder.bytes().len().max(1)).clamp(1, PAGE)
}

/// Whether a container in memory is to be stored as pages, given its length and its first and last item.
pub(crate) fn is_long<T: Serialize>(len: usize, ends: impl FnOnce() -> [Option<T>; 2]) -> bool {
    len > 2 && is_set() && (len > FEW || len > 2 * items_per_page(ends().into_iter().flatten()))
}

/// Whether a stage with a budget is writing or reading its state.
pub(crate) fn is_set() -> bool {
    task().is_some()
}

/// Runs `work` as if no pager were set. The containers within a page are thus plain.
fn without_pager<R>(work: impl FnOnce() -> R) -> R {
    let Some(task) = task() else { return work() };
    PAGER.with(|pager| pager.task.set(None));
    let result = work();
    PAGER.with(|pager| pager.task.set(Some(task)));
    result
}

/// The pager's task, if `S` is the serializer that does it. A user's `Serialize` may use one of its own.
pub(crate) fn task_of<S: Serializer>() -> Option<Task> {
    task().filter(|_| typeid::of::<S>() == typeid::of::<&mut StateEncoder>())
}

/// Keeps `pages`, and writes their directory. A new page is checked by reading it back as an `Owned`. Call
/// this only if the task is to write.
pub(crate) fn serialize_pages<'p, Owned, B, C, S>(
    pages: impl Iterator<Item = (B, PageSource<'p, C>)>,
    to: S,
) -> Result<S::Ok, S::Error>
where
    Owned: Serialize + DeserializeOwned,
    B: Serialize,
    C: Serialize,
    S: Serializer,
{
    let pages = PAGER.with(|pager| {
        pager.has_listed.set(true);
        let pages = pages.map(|(least, page)| Ok((least, pager.keep::<C, Owned>(page)?)));
        pages
            .collect::<Result<_>>()
            .map_err(|error| pager.failure.set(Some(error)))
    });
    let pages = pages.map_err(|()| ser::Error::custom("a page cannot be written"))?;
    to.serialize_some(&PageDirectory { pages })
}

/// What has been read of a container: its items `C`, or its pages with their least keys `B`.
pub(crate) enum Form<C, B> {
    Plain(C),
    Paged(Vec<(B, StoredPage)>),
}

impl<'de, C: Deserialize<'de>, B: Deserialize<'de>> Deserialize<'de> for Form<C, B> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        match task() {
            Some(_) => from.deserialize_any(EitherForm(PhantomData)),
            None => C::deserialize(from).map(Self::Plain),
        }
    }
}

struct EitherForm<C, B>(PhantomData<(C, B)>);

impl<'de, C: Deserialize<'de>, B: Deserialize<'de>> Visitor<'de> for EitherForm<C, B> {
    type Value = Form<C, B>;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a map or a list")
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, items: A) -> Result<Self::Value, A::Error> {
        C::deserialize(SeqAccessDeserializer::new(items)).map(Form::Plain)
    }

    fn visit_map<A: de::MapAccess<'de>>(self, entries: A) -> Result<Self::Value, A::Error> {
        C::deserialize(MapAccessDeserializer::new(entries)).map(Form::Plain)
    }

    fn visit_some<D: Deserializer<'de>>(self, from: D) -> Result<Self::Value, D::Error> {
        let pages = PageDirectory::<B>::deserialize(from)?.pages.into_iter();
        Ok(Form::Paged(
            PAGER.with(|pager| pages.map(|(least, id)| (least, pager.lend(id))).collect()),
        ))
    }
}
