//! HTML. Every text is escaped here, and figures are drawn by the page's scripts from data.

use std::collections::BTreeSet;

use quick_xml::escape::escape;
use records::NOT_A_DEVICE;
use serde_json::Value as Json;
use tables::Table;

const COLUMNS_SHOWN: usize = 40;
const CHARACTERS_SHOWN: usize = 200;
/// Nothing may be fetched.
const POLICY: &str =
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:; media-src blob:";

macro_rules! asset {
    ($name:literal) => {
        include_str!(concat!("../assets/", $name))
    };
}

/// The scripts that draw a kind of figure, each after those that it uses.
fn scripts(kind: &str) -> &'static [&'static str] {
    match kind {
        "graph" => &[asset!("vendor/dagre.js"), asset!("graph.js")],
        "wall" | "segment" => &[asset!("vendor/ogl.js"), asset!("scene.js"), asset!("aorta.js")],
        "fold" => &[asset!("vendor/ogl.js"), asset!("scene.js"), asset!("fold.js")],
        _ => &[],
    }
}

/// A page, or a part of one.
#[derive(Default)]
pub struct Page {
    html: String,
    /// Of its figures.
    kinds: BTreeSet<&'static str>,
}

impl Page {
    pub fn bytes(&self) -> usize {
        self.html.len()
    }

    pub fn append(&mut self, part: Self) {
        self.html += &part.html;
        self.kinds.extend(part.kinds);
    }

    /// An element that holds text. `tag` may carry a class, as in `p.note`.
    pub fn text(&mut self, tag: &'static str, text: &str) -> &mut Self {
        self.within(tag, |page| page.html += &escape(text))
    }

    pub fn within(&mut self, tag: &'static str, fill: impl FnOnce(&mut Self)) -> &mut Self {
        let (name, class) =
            tag.split_once('.').map_or((tag, String::new()), |(name, class)| (name, format!(" class=\"{class}\"")));
        self.html += &format!("<{name}{class}>");
        fill(self);
        self.html += &format!("</{name}>");
        self
    }

    /// Nothing, if the part is empty.
    pub fn section(&mut self, heading: &str, part: Self) {
        if !part.html.is_empty() {
            self.text("h2", heading).append(part);
        }
    }

    /// To a file beside the page.
    pub fn link(&mut self, path: &str, text: &str) {
        self.html += &format!("<a href=\"./{}\">{}</a>", escape(path.replace('%', "%25")), escape(text));
    }

    pub fn terms<'a>(&mut self, terms: impl IntoIterator<Item = (&'a str, String)>) -> &mut Self {
        self.within("dl", |list| {
            terms.into_iter().for_each(|(term, value)| _ = list.text("dt", term).text("dd", &value))
        })
    }

    /// Its first `limit` rows, rounded.
    pub fn table(&mut self, table: &Table, limit: usize) -> &mut Self {
        self.table_with(table, limit, |_, _, _| false)
    }

    /// `own` is asked to fill each cell, by its row and column, and says whether it did.
    pub fn table_with(
        &mut self,
        table: &Table,
        limit: usize,
        own: impl Fn(&mut Self, usize, &str) -> bool,
    ) -> &mut Self {
        let columns = &table.columns()[..table.columns().len().min(COLUMNS_SHOWN)];
        let cut = |text: &str| {
            escape(format!("{text:.CHARACTERS_SHOWN$}{}", text.chars().nth(CHARACTERS_SHOWN).map_or("", |_| "…")))
                .into_owned()
        };
        self.html += "<div class=\"scrolls\" tabindex=\"0\"><table><thead><tr>";
        for column in columns {
            self.within(if column.is_numeric() { "th.number" } else { "th" }, |cell| {
                cell.html += &cut(&column.name);
                column.unit.iter().filter(|unit| *unit != "1").for_each(|unit| _ = cell.text("small", unit));
            });
        }
        self.html += "</tr></thead><tbody>";
        for row in 0..table.rows().min(limit) {
            self.within("tr", |line| {
                for column in columns {
                    line.within(if column.is_numeric() { "td.number" } else { "td" }, |cell| {
                        if !own(cell, row, &column.name) {
                            cell.html += &cut(&column.cell(row).rounded());
                        }
                    });
                }
            });
        }
        self.html += "</tbody></table></div>";
        let parts = [(limit, table.rows(), "rows"), (COLUMNS_SHOWN, table.columns().len(), "columns")];
        let cuts = parts
            .into_iter()
            .filter(|(shown, all, _)| shown < all)
            .map(|(shown, all, what)| format!("The first {shown} of {all} {what}."));
        let note = table.note.as_ref().map(|note| note.replace(NOT_A_DEVICE, ""));
        self.text("p.note", cuts.chain(note).collect::<Vec<_>>().join(" ").trim())
    }

    /// `kind` names the function that draws `data`.
    pub fn figure(&mut self, kind: &'static str, title: &str, caption: &str, data: &Json) -> &mut Self {
        self.kinds.insert(kind);
        self.html += &format!("<figure data-kind=\"{kind}\">");
        let parts = caption.split('`').zip(["span", "code"].into_iter().cycle());
        self.text("h3", title)
            .within("figcaption", |caption| parts.for_each(|(text, tag)| _ = caption.text(tag, text)));
        // With no `<` in it, nothing can end the element.
        self.html += &format!(
            "<script type=\"application/json\">{}</script></figure>\n",
            data.to_string().replace('<', "\\u003c")
        );
        self
    }

    pub fn finish(self, title: &str, subtitle: &str) -> String {
        let mut all = vec![asset!("vendor/plot.js"), asset!("figures.js"), asset!("charts.js")];
        for script in self.kinds.iter().flat_map(|kind| scripts(kind)) {
            if !all.contains(script) {
                all.push(script);
            }
        }
        let scripts: String = all.iter().map(|script| format!("<script>\n{script}</script>\n")).collect();
        let (title, subtitle, style, version) =
            (escape(title), escape(subtitle), asset!("page.css"), env!("CARGO_PKG_VERSION"));
        format!(
            "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
             <meta http-equiv=\"Content-Security-Policy\" content=\"{POLICY}\">\n\
             <title>{title}</title>\n<style>\n{style}</style>\n</head>\n<body>\n\
             <header><h1>{title}</h1><p>{subtitle}</p><p class=\"warning\">{NOT_A_DEVICE}</p></header>\n\
             <noscript>The figures need JavaScript.</noscript>\n<main>{}</main>\n\
             <footer>Written by pipeline {version}. {NOT_A_DEVICE}</footer>\n{scripts}</body>\n</html>\n",
            self.html
        )
    }
}

/// To four digits, which is all that a figure shows. What is not finite becomes null in JSON.
pub fn short(value: f64) -> f64 {
    let scale = 10_f64.powi((3.0 - value.abs().log10().floor()).clamp(-15.0, 22.0) as i32);
    (value * scale).round() / scale
}

#[cfg(test)]
mod tests {
    use tables::Column;

    use super::*;

    #[test]
    fn text_stays_text_wherever_it_goes() {
        let (text, mut page) = ("</script><b a=\"", Page::default());
        let mut table = Table::new(vec![Column::new(text, vec![text]).in_unit(text)]).unwrap();
        table.note = Some(text.into());
        page.text("p", text).terms([(text, text.into())]).table(&table, 1).figure("chart", text, text, &text.into());
        page.link(text, text);
        assert!(!page.html.contains("<b") && page.html.matches("</script>").count() == 1);
        assert!(!page.finish(text, text).contains(text));
    }

    #[test]
    fn short_numbers_print_short() {
        assert_eq!([123.456, -0.000_123_456, 0.0].map(|x| short(x).to_string()), ["123.5", "-0.0001235", "0"]);
    }
}
