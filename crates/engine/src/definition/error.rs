use std::ops::Range;
use std::sync::Arc;

/// A mistake in a definition or a call, found before its stage runs.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct DefinitionError {
    pub message: String,
    pub hint: Option<String>,
    place: Option<Place>,
}

#[derive(Debug)]
pub struct Text {
    /// Its path in the project, or the option that gave it.
    pub name: String,
    pub content: String,
}

#[derive(Clone, Debug)]
pub struct Place {
    pub text: Arc<Text>,
    pub span: Range<usize>,
}

impl Place {
    pub fn error(&self, message: impl Into<String>) -> DefinitionError {
        DefinitionError { place: Some(self.clone()), ..DefinitionError::new(message) }
    }
}

impl DefinitionError {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), hint: None, place: None }
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    /// Hints at the nearest of `known`, or else lists them.
    pub fn suggest<'a>(self, typed: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        let known: Vec<&str> = known.into_iter().collect();
        match tables::nearest(typed, known.iter().copied()) {
            Some(near) => self.hint(format!("did you mean `{near}`?")),
            None if known.is_empty() => self,
            None => self.hint(format!("choose from {}", known.join(", "))),
        }
    }

    /// The file, line and column, then the line with the mistake underlined.
    pub fn excerpt(&self) -> Option<String> {
        let Place { text, span } = self.place.as_ref()?;
        let start = text.content.floor_char_boundary(span.start);
        let line_start = text.content[..start].rfind('\n').map_or(0, |at| at + 1);
        let line = text.content[line_start..].lines().next().unwrap_or_default();
        let number = (text.content[..start].matches('\n').count() + 1).to_string();
        let column = text.content[line_start..start].chars().count();
        let marked = line.char_indices().filter(|(at, _)| span.contains(&(line_start + at))).count();
        let (margin, shown) = (" ".repeat(number.len()), line.replace(char::is_control, " "));
        let marks = " ".repeat(column) + &"^".repeat(marked.max(1));
        Some(format!("{margin}--> {}:{number}:{}\n{number} | {shown}\n{margin} | {marks}", text.name, column + 1))
    }
}
