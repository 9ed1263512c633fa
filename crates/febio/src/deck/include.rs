//! Decks that are spread over several files.

/// The names in a deck's `<Include>` elements and `from` attributes. FEBio runs in the main deck's
/// folder, so they are relative to that. `text` may still be a template, and so not yet XML.
pub fn included_files(text: &str) -> Vec<&str> {
    let mut names = vec![];
    let mut rest = text;
    while let Some((_, after)) = rest.split_once('<') {
        if after.starts_with("!--") {
            rest = after.split_once("-->").map_or("", |(_, rest)| rest);
            continue;
        }
        let (tag, content) = after.split_once('>').unwrap_or((after, ""));
        rest = content;
        // Sections, and nothing else, start with a capital.
        if tag.trim() == "Include" {
            names.extend(content.split('<').next().map(str::trim));
        } else if tag.starts_with(char::is_uppercase) {
            let value = tag.split_once(" from").and_then(|(_, value)| value.trim_start().strip_prefix('='));
            names.extend(value.and_then(|value| value.split(['"', '\'']).nth(1)));
        }
    }
    names
}

#[cfg(test)]
mod tests {
    #[test]
    fn both_forms_are_found_outside_comments() {
        let deck =
            "<Include> a.feb </Include><!-- <Include>old.feb</Include> --><Mesh from = 'b c.feb'/><bc from=\"x\"/>";
        assert_eq!(super::included_files(deck), ["a.feb", "b c.feb"]);
    }
}
