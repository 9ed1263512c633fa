//! Text with a comma, semicolon, tab or bar between its cells.

use std::collections::BTreeMap;

use crate::sheet::Sheet;
use crate::{Decimal, ReadOptions, TableError};

const BYTE_LIMIT: usize = 1 << 30;

pub fn read(bytes: &[u8], options: &ReadOptions) -> Result<Sheet, TableError> {
    if bytes.len() > BYTE_LIMIT {
        return Err(TableError::Invalid("text tables are limited to 1 GiB; save it as Parquet".into()));
    }
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    if let Some(at) = text.find(|c| c == '\0' || malformed && c == char::REPLACEMENT_CHARACTER) {
        let line = text[..at].matches('\n').count() as u64 + 1;
        return Err(TableError::AtLine {
            line,
            cause: "this is not UTF-8 text; save the file as \"CSV UTF-8\"".into(),
        });
    }
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let declared = text.strip_prefix("sep=").and_then(|rest| rest.chars().next());
    let separator = match options.separator.or(declared) {
        Some(separator) if separator.is_ascii() => separator as u8,
        Some(other) => return Err(TableError::Invalid(format!("the separator `{other}` is not an ASCII character"))),
        None => separator(&text),
    };
    let mut sheet = Sheet::default();
    sheet.usual_decimal = (separator != b';').then_some(Decimal::Point);
    let mut reader = reader(&text, separator);
    let mut record = csv::StringRecord::new();
    let mut previous = (1, 0);
    while reader.read_record(&mut record).map_err(|error| TableError::Invalid(error.to_string()))? {
        // The reader's position is before the empty lines that it skips.
        let start = record.position().map_or(0, |position| position.byte() as usize);
        let start = text.len() - text[start..].trim_start_matches('\n').len();
        let line = previous.0 + text[previous.1..start].matches('\n').count() as u64;
        previous = (line, start);
        let raw = &text[start..reader.position().byte() as usize];
        if record.iter().any(|cell| cell.contains('\n')) && raw.matches('"').count() % 2 == 1 {
            return Err(TableError::AtLine { line, cause: "a quotation mark opens here and is never closed".into() });
        }
        if line > 1 || declared.is_none() {
            sheet.push(line, record.iter())?;
        }
    }
    Ok(sheet)
}

fn reader(text: &str, separator: u8) -> csv::Reader<&[u8]> {
    csv::ReaderBuilder::new().delimiter(separator).has_headers(false).flexible(true).from_reader(text.as_bytes())
}

/// The one that cuts the most of the first lines into the same number of cells, of which one line
/// could be a header. A comma loses a tie, because it may be a decimal mark.
fn separator(text: &str) -> u8 {
    let score = |&separator: &u8| {
        let mut widths: BTreeMap<usize, (usize, bool)> = BTreeMap::new();
        for record in reader(text, separator).records().take(200).flatten() {
            let (count, has_header) = widths.entry(record.len()).or_default();
            *count += 1;
            *has_header |= record.iter().all(|cell| Decimal::Point.parse(cell.trim()).is_none());
        }
        widths.iter().filter(|&(&width, &(_, has_header))| width > 1 && has_header).map(|(_, (count, _))| *count).max()
    };
    let lone_column = text.lines().next().is_some_and(|line| !line.contains(','));
    match [b',', b'|', b';', b'\t']
        .iter()
        .map(|separator| (score(separator), *separator))
        .max_by_key(|(score, _)| *score)
    {
        Some((Some(_), separator)) => separator,
        _ if lone_column => b'\t',
        _ => b',',
    }
}
