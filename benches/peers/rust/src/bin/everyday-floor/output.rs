//! A buffered CSV writer for fields that need no quotes. Fields are stored as whole words.

use std::fs::File;
use std::io::Write;

const BUFFER: usize = 128 << 10;
/// A row's length is a `u8`, and its last field is stored with up to 20 bytes.
const ROW: usize = 256 + 20;

/// The four digits of each number below 10,000.
static DIGITS: [u32; 10_000] = {
    let (mut all, mut n) = ([0; 10_000], 0);
    while n < 10_000 {
        all[n as usize] = (n / 1000) | (n / 100 % 10) << 8 | (n / 10 % 10) << 16 | (n % 10) << 24;
        n += 1;
    }
    all
};

#[inline(always)]
fn eight_digits(n: i64) -> Option<u64> {
    let n = n as usize;
    (n < 100_000_000).then(|| u64::from(DIGITS[n / 10_000]) | u64::from(DIGITS[n % 10_000]) << 32)
}

pub struct Output {
    file: File,
    buf: Box<[u8; BUFFER + ROW]>,
    len: usize,
}

impl Output {
    pub fn create(path: &str) -> Self {
        let file = File::create(path).unwrap_or_else(|e| panic!("{path}: {e}"));
        Output { file, buf: Box::new([0; BUFFER + ROW]), len: 0 }
    }

    #[inline(always)]
    pub fn row(&mut self, fill: impl FnOnce(Row) -> Row) {
        let bytes = (&mut self.buf[self.len..][..ROW]).try_into().unwrap();
        let row = fill(Row { bytes, len: 0 });
        row.bytes[usize::from(row.len - 1)] = b'\n';
        self.len += usize::from(row.len);
        if self.len >= BUFFER {
            self.flush();
        }
    }

    #[cold]
    pub fn flush(&mut self) {
        self.file.write_all(&self.buf[..self.len]).expect("write");
        self.len = 0;
    }
}

/// A field of `N` bytes that is formatted once for many rows.
pub struct Formatted<const N: usize>([u8; N]);

impl<const N: usize> Formatted<N> {
    pub fn new(text: &str) -> Self {
        Formatted(text.as_bytes().try_into().expect("a field of the usual width"))
    }
}

/// Each field is followed by a comma, and the last comma becomes the newline.
pub struct Row<'a> {
    bytes: &'a mut [u8; ROW],
    len: u8,
}

impl Row<'_> {
    /// Appends the first `len` bytes of `padded`.
    #[inline(always)]
    fn field<const N: usize>(mut self, padded: [u8; N], len: usize) -> Self {
        self.bytes[self.len.into()..][..N].copy_from_slice(&padded);
        self.len += len as u8;
        self.bytes[usize::from(self.len)] = b',';
        self.len += 1;
        self
    }

    #[inline(always)]
    pub fn formatted<const N: usize>(self, field: &Formatted<N>) -> Self {
        self.field(field.0, N)
    }

    /// Text of up to 16 bytes, padded with zeros.
    #[inline(always)]
    pub fn text(self, padded: u128) -> Self {
        self.field(padded.to_le_bytes(), 16 - padded.leading_zeros() as usize / 8)
    }

    /// Up to eight digits are made without a branch, and more by `itoa`.
    #[inline(always)]
    pub fn int(self, n: i64) -> Self {
        let Some(digits) = eight_digits(n) else { return self.long_int(n) };
        self.last_digits(digits, 8 - (digits | 1 << 56).trailing_zeros() as usize / 8)
    }

    /// An integer whose width is known, so that the next field's place need not wait for its digits.
    #[inline(always)]
    pub fn int_of_width(self, n: i64, width: usize) -> Self {
        let Some(digits) = eight_digits(n) else { return self.long_int(n) };
        self.last_digits(digits, width)
    }

    #[inline(always)]
    fn last_digits(self, digits: u64, width: usize) -> Self {
        self.field(((digits | 0x3030_3030_3030_3030) >> (64 - 8 * width)).to_le_bytes(), width)
    }

    #[inline(always)]
    fn long_int(self, n: i64) -> Self {
        let mut digits = itoa::Buffer::new();
        let digits = digits.format(n).as_bytes();
        self.bytes[self.len.into()..][..digits.len()].copy_from_slice(digits);
        self.field([], digits.len())
    }

    /// An integer that nearly always has one digit.
    #[inline(always)]
    pub fn small_int(self, n: u32) -> Self {
        if n < 10 {
            self.field([b'0' + n as u8], 1)
        } else {
            self.int(n.into())
        }
    }

    /// A number with one decimal, given in tenths.
    pub fn tenths(mut self, n: i64) -> Self {
        self.bytes[usize::from(self.len)] = b'-';
        self.len += u8::from(n < 0);
        let row = self.int(n.abs() / 10);
        row.bytes[usize::from(row.len - 1)] = b'.';
        row.small_int((n.abs() % 10) as u32)
    }
}
