use engine::Kinds;

/// Every stage kind, with the fingerprint of the crate that holds it.
pub fn all() -> Kinds {
    Kinds::default()
        .with::<stages::LatinHypercube>(env!("CODE_STAGES"))
        .with::<stages::Grid>(env!("CODE_STAGES"))
        .with::<stages::TableFile>(env!("CODE_STAGES"))
        .with::<stages::Command>(env!("CODE_STAGES"))
        .with::<stages::Gather>(env!("CODE_STAGES"))
        .with::<stages::Extract>(env!("CODE_STAGES"))
        .with::<fe_stages::Meshing>(env!("CODE_FE_STAGES"))
        .with::<fe_stages::Solve>(env!("CODE_FE_STAGES"))
        .with::<fe_stages::PlotFile>(env!("CODE_FE_STAGES"))
        .with::<surrogate::Surrogate>(env!("CODE_SURROGATE"))
        .with::<aorta_sim::Cases>(env!("CODE_AORTA_SIM"))
        .with::<aorta_sim::Meshing>(env!("CODE_AORTA_SIM"))
        .with::<aorta_sim::Solve>(env!("CODE_AORTA_SIM"))
        .with::<aorta_sim::Standardize>(env!("CODE_AORTA_SIM"))
        .with::<aorta_import::Import>(env!("CODE_AORTA_IMPORT"))
        .with::<aorta_learn::Recipe>(env!("CODE_AORTA_LEARN"))
        .with::<aorta_compare::Variants>(env!("CODE_AORTA_COMPARE"))
        .with::<aorta_compare::Evaluate>(env!("CODE_AORTA_COMPARE"))
        .with::<aorta_compare::Tabulate>(env!("CODE_AORTA_COMPARE"))
        .with::<aorta_compare::Attribution>(env!("CODE_AORTA_COMPARE"))
        .with::<aorta_compare::FirstGuess>(env!("CODE_AORTA_COMPARE"))
        .with::<aorta_compare::Predict>(env!("CODE_AORTA_COMPARE"))
}
