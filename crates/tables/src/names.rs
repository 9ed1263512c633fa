//! Names as people spell them.

use unicode_normalization::UnicodeNormalization;

/// What is left of a name without its letter case, its punctuation and the way its accents are encoded.
pub fn folded(name: &str) -> String {
    name.nfc().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// The place of `wanted` among `names`: as spelled, or else the only one that is the same when [`folded`].
pub fn find_name<'a>(names: impl Iterator<Item = &'a str> + Clone, wanted: &str) -> Option<usize> {
    names.clone().position(|name| name == wanted).or_else(|| {
        let wanted = folded(wanted);
        let mut alike = names.enumerate().filter(|(_, name)| folded(name) == wanted);
        alike.next().filter(|_| alike.next().is_none()).map(|(index, _)| index)
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_accent_is_found_in_either_encoding_and_is_no_punctuation() {
        let names = ["epaisseur", "E\u{301}paisseur."];
        assert_eq!(super::find_name(names.into_iter(), "\u{e9}paisseur"), Some(1));
    }
}
