use records::record;

record! {
    pub struct Reply in "replies" about "What a method said of each vignette or test pair, by its row, with the figures filled in" {
        method: String,
        /// How long it was tuned in stage two.
        tuning: String,
        /// `vignettes` or `pairs`.
        about: String,
        row: usize,
        text: String,
        false_numbers: usize,
        /// For a pair, whether it is the pair's answer word for word.
        exact: Option<bool>,
    }
}
