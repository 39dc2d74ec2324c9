//! Reads a column of text as numbers in its dictionary.
//!
//! The `parquet` crate gives each row's text as a counted reference, which costs more than the rest of a row. So it is shown
//! a column of integers instead, whose dictionary has the numbers from 0 on.

use std::sync::{Arc, OnceLock};

use parquet::basic::{Encoding, Type as Physical};
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::Int32Type;
use parquet::errors::{ParquetError, Result};
use parquet::schema::types::{ColumnDescriptor, Type};

use super::arrays::{Buffer, Strings};

/// What the pages have shown so far.
#[derive(Default)]
pub(super) struct Found {
    pub(super) dictionary: OnceLock<Strings>,
    /// Set at a page that has its own values, as writers make them once a dictionary is full. The reader then fails.
    pub(super) has_plain_page: OnceLock<()>,
}

/// A reader of the numbers in `pages`, which are those of `column`.
pub(super) fn numbers_in(
    pages: Box<dyn PageReader>,
    column: &ColumnDescriptor,
    is_text: bool,
) -> Result<(ColumnReaderImpl<Int32Type>, Arc<Found>)> {
    let integers = Type::primitive_type_builder(column.name(), Physical::INT32).build()?;
    let disguised = ColumnDescriptor::new(
        integers.into(),
        column.max_def_level(),
        column.max_rep_level(),
        column.path().clone(),
    );
    let found = Arc::<Found>::default();
    let pages = NumberPages { pages, is_text, found: found.clone() };
    Ok((ColumnReaderImpl::new(disguised.into(), Box::new(pages)), found))
}

struct NumberPages {
    pages: Box<dyn PageReader>,
    is_text: bool,
    found: Arc<Found>,
}

impl NumberPages {
    /// Each value is its length in four bytes, and then its own.
    fn keep_dictionary(&self, mut page: &[u8], count: u32) -> Option<()> {
        let (mut bytes, mut spans) = (Vec::with_capacity(page.len()), Vec::new());
        for _ in 0..count {
            let (len, rest) = page.split_first_chunk()?;
            let (value, start) = (rest.get(..u32::from_le_bytes(*len) as usize)?, bytes.len());
            bytes.extend_from_slice(value);
            spans.push([start as u32, bytes.len() as u32]);
            page = &rest[value.len()..];
        }
        self.found
            .dictionary
            .set(Strings { buffer: Buffer::new(bytes, self.is_text), spans })
            .ok()
    }
}

impl PageReader for NumberPages {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        match self.pages.get_next_page()? {
            Some(Page::DictionaryPage { buf, num_values, encoding, is_sorted }) => {
                self.keep_dictionary(&buf, num_values).ok_or_else(|| {
                    ParquetError::General("a dictionary is cut short, or repeated".into())
                })?;
                let buf = Vec::from_iter((0..num_values).flat_map(u32::to_le_bytes)).into();
                Ok(Some(Page::DictionaryPage { buf, num_values, encoding, is_sorted }))
            }
            Some(page)
                if !matches!(
                    page.encoding(),
                    Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY
                ) =>
            {
                self.found.has_plain_page.get_or_init(|| ());
                Err(ParquetError::General("a page does not use the dictionary".into()))
            }
            page => Ok(page),
        }
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        self.pages.peek_next_page()
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.pages.skip_next_page()
    }

    fn at_record_boundary(&mut self) -> Result<bool> {
        self.pages.at_record_boundary()
    }
}

impl Iterator for NumberPages {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Result<Page>> {
        self.get_next_page().transpose()
    }
}
