#[derive(Debug, thiserror::Error)]
pub enum TableError {
    #[error("{file}: {cause}")]
    InFile { file: String, cause: Box<TableError> },
    #[error("line {line}: {cause}")]
    AtLine { line: u64, cause: String },
    #[error("there is no column `{name}`; {}", hint(name, known))]
    NoColumn { name: String, known: Vec<String> },
    #[error("{0}")]
    Invalid(String),
    #[error(transparent)]
    Arrow(#[from] arrow_schema::ArrowError),
    #[error(transparent)]
    Parquet(#[from] parquet::errors::ParquetError),
}

fn hint(name: &str, known: &[String]) -> String {
    match nearest(name, known.iter().map(String::as_str)) {
        Some(near) => format!("did you mean `{near}`?"),
        None => format!("the columns are {}", known.join(", ")),
    }
}

/// The name that `typed` is most likely a slip for.
pub fn nearest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let score = |name: &str| {
        let name = name.to_lowercase();
        let part = typed.len() >= 3 && (name.starts_with(&typed) || name.ends_with(&typed));
        strsim::normalized_damerau_levenshtein(&typed, &name).max(if part { 0.65 } else { 0.0 })
    };
    let scored = known.into_iter().map(|name| (score(name), name)).filter(|(score, _)| *score >= 0.6);
    scored.min_by(|a, b| b.0.total_cmp(&a.0)).map(|(_, name)| name)
}
