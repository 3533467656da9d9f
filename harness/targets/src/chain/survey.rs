//! Finds out what a chain can express, and that it changes no more of an interface than it says.

use super::{Chain, Subject, interface::Listing, memory::Memory, promises, run};
use crate::{
    overrides::Switch,
    probe::{self, LeftOut},
    remote::Remote,
    worker::Recipe,
};
use anyhow::ensure;
use assay_ir::{Environment, Features, PipelineStage, binary, spirv::Decoration};
use assay_oracle::target::Response;
use std::collections::BTreeMap;

/// No language gives an entry point this name of itself.
const ENTRY: &str = "assay";

pub(crate) fn survey(
    chain: &Chain,
    recipe: &Recipe,
    remote: &mut Remote,
) -> anyhow::Result<(Vec<Features>, LeftOut)> {
    let kinds = [Environment::Vulkan, Environment::OpenCl];
    let kinds = kinds.into_iter().filter(|&kind| chain.takes.is_none_or(|it| it == kind));
    let mut most = Vec::from_iter(kinds.map(Features::everything));
    for features in &mut most {
        for name in &chain.lacks {
            Switch::parse(name)?.set(features, false);
        }
        check_interface(chain, features.environment, remote)?;
    }
    let mut memory = Memory::open(chain, recipe);
    let found = probe::thoroughly(most, &mut |words| {
        memory.recall(words, || {
            let response = send(chain, words, "main", remote)?;
            let listings = Listing::of(words).zip(written(&response));
            let dropped = listings.and_then(|(input, output)| promises::dropped(&input, &output));
            Ok(dropped.map_or(response, |it| Response::Unsupported(format!("it drops {it}"))))
        })
    });
    memory.save();
    found
}

fn send(
    chain: &Chain,
    words: &[u32],
    entry: &str,
    remote: &mut Remote,
) -> anyhow::Result<Response> {
    let stage = Listing::of(words).and_then(|it| it.stage());
    let subject = Subject::new(entry, stage.unwrap_or(PipelineStage::Compute));
    let input = chain.prepare(words, &BTreeMap::new());
    remote.patiently(|remote| Ok(run::pass(chain, &input, &subject, remote)?.reply.response))
}

fn written(response: &Response) -> Option<Listing> {
    let Response::Translated(bytes) = response else { return None };
    Listing::of(&binary::words_from_bytes(bytes).ok()?)
}

/// Each of these would otherwise make a false finding of nearly every case.
fn check_interface(chain: &Chain, kind: Environment, remote: &mut Remote) -> anyhow::Result<()> {
    let Some(mut input) = Listing::of(&probe::interface(kind)?) else { return Ok(()) };
    input.name_entry_point(ENTRY);
    let response = send(chain, &input.words(), ENTRY, remote)?;
    if let Response::Inconclusive(why) = response {
        anyhow::bail!(why);
    }
    // What is no valid module is for the cases to report.
    let is_valid = |output: &Listing| assay_ir::read(&output.words()).is_ok();
    let Some(output) = written(&response).filter(is_valid) else { return Ok(()) };
    ensure!(
        output.entry_names().iter().any(|name| name == ENTRY),
        "it renames the entry point: if it is meant to, give its chain renames-entry-point = true"
    );
    ensure!(
        chain.folds_constants || output.decorated(Decoration::SpecId).next().is_some(),
        "it drops specialization constants: if it is meant to, give its chain folds-constants = true"
    );
    let slots = Vec::from_iter(output.slots().into_values());
    ensure!(
        input.slots().values().all(|slot| slots.is_empty() || slots.contains(slot)),
        "it renumbers bindings: if it is meant to, give its chain `binding-names`"
    );
    Ok(())
}
