//! Excel and OpenDocument workbooks.

use std::io::Cursor;

use bytes::Bytes;
use calamine::{Data, Reader, SheetVisible};

use crate::sheet::Sheet;
use crate::{Decimal, ReadOptions, TableError, find_name};

/// The named sheet, or else the only visible one that holds a table.
pub fn read(bytes: Bytes, options: &ReadOptions) -> Result<Sheet, TableError> {
    let unreadable = |error: calamine::Error| TableError::Invalid(format!("this workbook cannot be read: {error}"));
    let mut workbook = calamine::open_workbook_auto_from_rs(Cursor::new(bytes)).map_err(unreadable)?;
    let all = workbook.sheet_names();
    let names: Vec<String> = match &options.sheet {
        Some(wanted) => {
            let missing =
                || TableError::Invalid(format!("there is no sheet `{wanted}`; the sheets are {}", all.join(", ")));
            vec![all[find_name(all.iter().map(String::as_str), wanted).ok_or_else(missing)?].clone()]
        }
        None => {
            let visible = workbook.sheets_metadata().iter().filter(|sheet| sheet.visible == SheetVisible::Visible);
            visible.map(|sheet| sheet.name.clone()).collect()
        }
    };
    let mut filled = vec![];
    for name in names {
        let range = workbook.worksheet_range(&name).map_err(unreadable)?;
        if range.height() > 1 || options.sheet.is_some() {
            filled.push((name, range));
        }
    }
    if filled.len() > 1 {
        let names: Vec<&str> = filled.iter().map(|(name, _)| name.as_str()).collect();
        return Err(TableError::Invalid(format!(
            "the sheets {} all hold cells; choose one with `sheet`",
            names.join(", ")
        )));
    }
    let mut sheet = Sheet::default();
    sheet.usual_decimal = Some(Decimal::Point);
    sheet.typed = true;
    if let Some((_, range)) = filled.first() {
        let top = range.start().map_or(0, |(row, _)| u64::from(row));
        for (line, row) in (top + 1..).zip(range.rows()) {
            let cells: Vec<String> = row.iter().map(|cell| text(cell, line)).collect::<Result<_, _>>()?;
            sheet.push(line, cells.iter().map(String::as_str))?;
        }
    }
    Ok(sheet)
}

fn text(cell: &Data, line: u64) -> Result<String, TableError> {
    Ok(match cell {
        Data::Float(value) => crate::Value::Float(*value).to_string(),
        Data::DateTime(date) if date.is_datetime() => match date.to_ymd_hms_milli() {
            (year, month, day, 0, 0, 0, 0) => format!("{year:04}-{month:02}-{day:02}"),
            (year, month, day, h, m, s, _) => format!("{year:04}-{month:02}-{day:02}T{h:02}:{m:02}:{s:02}"),
        },
        Data::Error(calamine::CellErrorType::NA) => String::new(),
        Data::Error(error) => return Err(TableError::AtLine { line, cause: format!("a formula ends in {error}") }),
        other => other.to_string(),
    })
}
