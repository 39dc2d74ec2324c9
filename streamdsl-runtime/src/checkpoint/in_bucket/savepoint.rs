//! Writes a savepoint to a bucket, where nothing can be renamed. It counts once its checkpoint's file, which comes
//! last, is there.

use std::path::Path;

use streamdsl_object_store::Depth;

use super::BucketFolder;
use crate::base::Result;
use crate::checkpoint::savepoint::{MARK, exists_already};
use crate::checkpoint::storage::Storage;
use crate::checkpoint::store::numbers_in;
use crate::checkpoint::{Checkpoint, Store};
use crate::objects::Access;

/// Fails unless there is nothing at `target` but what an attempt at a savepoint has left, and gives that.
pub(in crate::checkpoint) fn check_vacant(target: &Path, access: &Access) -> Result<Vec<String>> {
    let BucketFolder(folder) = BucketFolder::open(target, access)?;
    let listed = folder
        .list(Depth::All)
        .map_err(|cause| folder.cannot("list", cause))?;
    let names = Vec::from_iter(listed.into_iter().map(|(name, _)| name));
    let is_unfinished = names.iter().any(|name| name == MARK.0)
        && numbers_in(&names).is_empty()
        && is_savepoint(target, access)?;
    if names.is_empty() || is_unfinished { Ok(names) } else { Err(exists_already()) }
}

pub(in crate::checkpoint) fn is_savepoint(directory: &Path, access: &Access) -> Result<bool> {
    let BucketFolder(folder) = BucketFolder::open(directory, access)?;
    let mark = folder
        .bucket
        .get(&folder.key_of(MARK.0))
        .map_err(|cause| folder.cannot("use", cause))?;
    Ok(mark.is_some_and(|(text, _)| text == MARK.1.as_bytes()))
}

pub(in crate::checkpoint) fn write(
    checkpoint: &Checkpoint,
    target: &Path,
    access: &Access,
) -> Result<()> {
    let (folder, left) = (BucketFolder::open(target, access)?, check_vacant(target, access)?);
    folder
        .abort_uploads(&left)
        .and_then(|()| folder.put(MARK.0, &|out| out.write_all(MARK.1.as_bytes())))
        .map_err(|cause| folder.0.cannot("write", cause))?;
    Store::look_at(target, access)?.add(checkpoint)
}
