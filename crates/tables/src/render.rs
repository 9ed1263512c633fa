//! Tables as text, for programs and for people.

use std::fmt::Write as _;
use std::io::{self, Write};

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_array::types::Float32Type;
use comfy_table::{CellAlignment, presets};

use crate::value::shortest;
use crate::{Column, Table, Value};

/// What a spreadsheet takes for the start of a formula.
pub const FORMULA_STARTS: [char; 6] = ['=', '+', '-', '@', '\t', '\r'];

impl Table {
    /// Every digit. Text that a spreadsheet would run as a formula gets an apostrophe before it.
    pub fn write_csv(&self, out: impl Write) -> io::Result<()> {
        self.write_csv_part(out, true)
    }

    /// One of several tables with the same columns. Only the first has a header.
    pub fn write_csv_part(&self, out: impl Write, is_first: bool) -> io::Result<()> {
        let guarded = |text: String| if text.starts_with(FORMULA_STARTS) { format!("'{text}") } else { text };
        let io = |error: csv::Error| match error.into_kind() {
            csv::ErrorKind::Io(error) => error,
            other => io::Error::other(format!("{other:?}")),
        };
        let mut writer = csv::Writer::from_writer(out);
        if is_first {
            writer.write_record(self.names().map(|name| guarded(name.to_owned()))).map_err(io)?;
        }
        let (mut digits, mut text) = (ryu::Buffer::new(), String::new());
        for row in 0..self.rows() {
            for column in self.columns() {
                text.clear();
                match column.values.as_primitive_opt::<Float32Type>().filter(|values| values.is_valid(row)) {
                    // Solves have millions of these, so they skip the detour through a cell.
                    Some(values) => text.push_str(shortest(&mut digits, values.value(row))),
                    None => match column.cell(row) {
                        Value::Text(own) => text = guarded(own),
                        other => write!(text, "{other}").map_err(io::Error::other)?,
                    },
                }
                writer.write_field(&text).map_err(io)?;
            }
            writer.write_record(None::<&[u8]>).map_err(io)?;
        }
        writer.flush()
    }

    /// One array, with an object for each row of each part.
    pub fn write_json<E: From<io::Error>>(
        parts: impl IntoIterator<Item = Result<Self, E>>,
        mut out: impl Write,
    ) -> Result<(), E> {
        let mut separator = "";
        write!(out, "[")?;
        for part in parts {
            let part = part?;
            let keys: Vec<String> = part.names().map(|name| serde_json::Value::from(name).to_string()).collect();
            for row in 0..part.rows() {
                write!(out, "{}\n{{", std::mem::replace(&mut separator, ","))?;
                for (index, (key, column)) in keys.iter().zip(part.columns()).enumerate() {
                    write!(out, "{}{key}:", if index > 0 { "," } else { "" })?;
                    serde_json::to_writer(&mut out, &column.cell(row)).map_err(io::Error::from)?;
                }
                write!(out, "}}")?;
            }
        }
        Ok(writeln!(out, "\n]")?)
    }

    /// The first `limit` rows, rounded.
    pub fn to_markdown(&self, limit: usize) -> String {
        self.for_people(limit, presets::ASCII_MARKDOWN, |text| {
            let mut escaped = String::new();
            let chars: Vec<char> = text.chars().collect();
            for (index, &c) in chars.iter().enumerate() {
                let in_word = index > 0 && chars[index - 1].is_alphanumeric();
                if "\\`*[]<>|&~$".contains(c) || (c == '_' && !in_word) {
                    escaped.push('\\');
                }
                escaped.push(c);
            }
            escaped
        })
    }

    /// The first `limit` rows, rounded, as a `tabular` that needs the package booktabs.
    pub fn to_latex(&self, limit: usize) -> String {
        let escape = |c: char| match c {
            '&' | '%' | '$' | '#' | '_' | '{' | '}' => format!("\\{c}"),
            '\\' => "\\textbackslash{}".into(),
            '~' => "\\textasciitilde{}".into(),
            '^' => "\\textasciicircum{}".into(),
            '<' => "\\textless{}".into(),
            '>' => "\\textgreater{}".into(),
            '|' => "\\textbar{}".into(),
            // After a row's end, these would start its options.
            '[' | '*' => format!("{{{c}}}"),
            c if c.is_control() => " ".into(),
            c => c.into(),
        };
        let line = |text: &dyn Fn(&Column) -> String| {
            let cells: Vec<String> =
                self.columns().iter().map(|column| text(column).chars().map(escape).collect()).collect();
            cells.join(" & ") + " \\\\\n"
        };
        let alignment: String =
            self.columns().iter().map(|column| if column.is_numeric() { 'r' } else { 'l' }).collect();
        let body: String = (0..self.rows().min(limit)).map(|row| line(&|column| column.cell(row).rounded())).collect();
        let cut = (limit < self.rows()).then(|| format!("The first {limit} of {} rows.", self.rows()));
        let notes: String =
            cut.iter().chain(&self.note).map(|note| format!("% {}\n", note.replace(char::is_control, " "))).collect();
        let head = line(&heading);
        format!(
            "{notes}\\begin{{tabular}}{{{alignment}}}\n\\toprule\n{head}\\midrule\n{body}\\bottomrule\n\\end{{tabular}}\n"
        )
    }

    /// The first `limit` rows, rounded.
    pub fn to_terminal(&self, limit: usize) -> String {
        self.for_people(limit, "     ──            ", str::to_owned)
    }

    fn for_people(&self, limit: usize, style: &str, escape: impl Fn(&str) -> String) -> String {
        let safe = |text: &str| escape(&text.replace(char::is_control, " "));
        let mut grid = comfy_table::Table::new();
        grid.load_preset(style).set_header(self.columns().iter().map(|column| safe(&heading(column))));
        let shown = self.rows().min(limit);
        for row in 0..shown {
            grid.add_row(self.columns().iter().map(|column| safe(&column.cell(row).rounded())));
        }
        for (cells, _) in grid.column_iter_mut().zip(self.columns()).filter(|(_, column)| column.is_numeric()) {
            cells.set_cell_alignment(CellAlignment::Right);
        }
        let mut text = grid.trim_fmt() + "\n";
        if shown < self.rows() {
            text += &format!("\nThe first {shown} of {} rows.\n", self.rows());
        }
        if let Some(note) = &self.note {
            text += &format!("\n{}\n", safe(note));
        }
        text
    }
}

/// The unit is added unless the name already ends with it.
fn heading(column: &Column) -> String {
    let ends_with = |unit: String| column.name.ends_with(&format!("_{unit}"));
    let named = |unit: &str| ["pct", "percent"].iter().any(|word| ends_with(unit.to_lowercase().replace('%', word)));
    match column.unit.as_deref() {
        Some(unit) if unit != "1" && !named(unit) => format!("{} ({unit})", column.name),
        _ => column.name.clone(),
    }
}

impl Value {
    /// Fractions to four significant digits.
    pub fn rounded(&self) -> String {
        match self.clone().canonical() {
            Self::Float(x) if (1e-3..1e7).contains(&x.abs()) => {
                format!("{x:.*}", (3.0 - x.abs().log10().floor()).max(0.0) as usize)
            }
            Self::Float(x) => format!("{x:.3e}"),
            other => other.to_string(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample() -> Table {
        let names = Column::new("name", vec!["=1+1", "a|<b>"]);
        Table::new(vec![names, Column::new("peak", vec![-1.234_567_f64, 120.0]).in_unit("kPa")]).unwrap()
    }

    #[test]
    fn text_stays_text_in_csv_and_reads_back() {
        let mut csv = vec![];
        sample().write_csv(&mut csv).unwrap();
        assert_eq!(csv, b"name,peak\n'=1+1,-1.234567\na|<b>,120\n");
        let back = crate::read("t.csv", csv.into(), &Default::default()).unwrap();
        assert_eq!(back.columns()[0], sample().columns()[0]);
    }

    #[test]
    fn text_stays_text_in_latex() {
        let table =
            Table::new(vec![Column::new("a_b", vec!["[\\input{x}] 5% & $"]), Column::new("n", vec![0.123_456])]);
        let rows = "a\\_b & n \\\\\n\\midrule\n{[}\\textbackslash{}input\\{x\\}] 5\\% \\& \\$ & 0.1235 \\\\\n";
        let expected = format!("\\begin{{tabular}}{{lr}}\n\\toprule\n{rows}\\bottomrule\n\\end{{tabular}}\n");
        assert_eq!(table.unwrap().to_latex(10), expected);
    }

    #[test]
    fn text_stays_text_in_markdown() {
        let expected = "| name     | peak (kPa) |\n|----------|------------|\n| =1+1     |     -1.235 |\n| a\\|\\<b\\> |        120 |\n";
        assert_eq!(sample().to_markdown(10), expected);
    }
}
