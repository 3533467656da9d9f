//! Between the modules of a stage and the one program that they make.

mod split;

pub use split::{Layout, Linked, Symbol};

use crate::case::CaseModule;
use assay_ir::{Checked, Stage};
use assay_reference::LinkError;
use std::{
    borrow::Cow,
    collections::{BTreeMap, btree_map::Entry},
    ops::Deref,
};

/// The modules of a case as they were read, and the program of each stage that has libraries.
#[derive(Default)]
pub struct Programs {
    modules: Vec<Checked>,
    /// By the indices of a stage's modules.
    linked: BTreeMap<Vec<usize>, Checked>,
}

impl Programs {
    /// `modules` are `sources`, read.
    pub fn link<'a>(
        sources: &[CaseModule],
        modules: Vec<Checked>,
        stages: impl Iterator<Item = &'a Stage>,
    ) -> Result<Self, LinkError> {
        let mut linked = BTreeMap::new();
        for stage in stages.filter(|stage| !stage.libraries.is_empty()) {
            if let Entry::Vacant(entry) = linked.entry(Vec::from_iter(stage.modules())) {
                let named = stage.modules().map(|it| (sources[it].name.as_str(), &modules[it]));
                entry.insert(read(&assay_reference::link(&Vec::from_iter(named))?)?);
            }
        }
        Ok(Self { modules, linked })
    }

    /// The program of a stage that it was made for.
    pub fn of(&self, stage: &Stage) -> &Checked {
        self.linked.get(&Vec::from_iter(stage.modules())).unwrap_or(&self.modules[stage.module])
    }
}

impl Deref for Programs {
    type Target = [Checked];

    fn deref(&self) -> &[Checked] {
        &self.modules
    }
}

fn read(words: &[u32]) -> Result<Checked, LinkError> {
    assay_ir::read(words).map_err(|error| match error.is_unsupported() {
        true => LinkError::Unsupported(format!("what it links: {}", error.message())),
        false => LinkError::Invalid(error.message().into()),
    })
}

/// The binary of a stage's program: its module, or what that and its libraries make.
pub fn program_words<'a>(
    sources: &'a [CaseModule],
    stage: &Stage,
) -> Result<Cow<'a, [u32]>, LinkError> {
    let source = |index: usize| {
        sources.get(index).ok_or_else(|| LinkError::Invalid(format!("there is no module {index}")))
    };
    if stage.libraries.is_empty() {
        return Ok(Cow::Borrowed(&source(stage.module)?.words));
    }
    let named = |index| source(index).and_then(|it| Ok((it.name.as_str(), read(&it.words)?)));
    let modules = stage.modules().map(named).collect::<Result<Vec<_>, _>>()?;
    let modules = Vec::from_iter(modules.iter().map(|(name, module)| (*name, module)));
    assay_reference::link(&modules).map(Cow::Owned)
}
