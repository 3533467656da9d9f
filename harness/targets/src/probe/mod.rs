//! A tool advertises nothing, so its features are found by sending it tiny modules.
//!
//! Only a clean refusal switches a feature off. Whatever else goes wrong is for the cases to report.

mod module;
mod snippets;

use super::overrides::{self, Switch};
use anyhow::bail;
use assay_ir::{Environment, Features, Version, binary};
use assay_oracle::target::Response;
use module::Probe;

pub(super) type Send<'a> = &'a mut dyn FnMut(&[u32]) -> anyhow::Result<Response>;

/// The name of each feature that was switched off, and why its probe was refused.
pub(crate) type LeftOut = Vec<(String, String)>;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Manner {
    /// For a program, which is slow to start: many probes share a module, which is halved while it
    /// is refused. A crash, a hang or bad output ends the probing.
    Together,
    /// For a library: each probe has a module, one that crashes counts as taken, and
    /// one that runs out of time is an error.
    Singly,
    /// For a user's function: as `Together`, but a module that crashes is halved too, and a probe
    /// that crashes alone counts as taken.
    Function,
    /// For a chain, whose later steps never see dead code: as `Function`, but each probe's result
    /// is stored, and there are more probes.
    Thorough,
}

#[derive(PartialEq)]
enum Answer {
    Taken,
    Refused(String),
    /// A crash, a hang or bad output.
    Failed,
}

pub(super) fn tool(
    environments: &[Environment],
    manner: Manner,
    send: Send,
) -> anyhow::Result<Vec<Features>> {
    within(environments.iter().copied().map(Features::everything).collect(), manner, send)
}

/// What the tool takes of these features. One that takes nothing keeps them all.
pub(super) fn within(
    most: Vec<Features>,
    manner: Manner,
    send: Send,
) -> anyhow::Result<Vec<Features>> {
    Ok(survey(most, manner, send)?.0)
}

pub(super) fn thoroughly(
    most: Vec<Features>,
    send: Send,
) -> anyhow::Result<(Vec<Features>, LeftOut)> {
    survey(most, Manner::Thorough, send)
}

/// A module that uses a specialization constant and, in a shader, a buffer.
pub(super) fn interface(environment: Environment) -> anyhow::Result<Vec<u32>> {
    let mut features = Features::everything(environment);
    features.version = Version::v1(0);
    module::assemble(&features, &[snippets::interface(environment)], true)
}

fn survey(
    most: Vec<Features>,
    manner: Manner,
    send: Send,
) -> anyhow::Result<(Vec<Features>, LeftOut)> {
    let mut prober = Prober { send, manner, has_ended: false, left_out: LeftOut::new() };
    let mut found = Vec::new();
    for features in &most {
        found.extend(prober.environment(features.clone())?);
    }
    Ok((if found.is_empty() { most } else { found }, prober.left_out))
}

type Round = fn(&Features) -> Vec<Probe>;

struct Prober<'a> {
    send: Send<'a>,
    manner: Manner,
    has_ended: bool,
    left_out: LeftOut,
}

impl Prober<'_> {
    /// `None` if the tool takes no such module.
    fn environment(&mut self, mut features: Features) -> anyhow::Result<Option<Features>> {
        let is_thorough = self.manner == Manner::Thorough;
        loop {
            match self.ask(&features, &[])? {
                Answer::Refused(_) => {}
                Answer::Failed if self.manner == Manner::Function || is_thorough => {
                    return Ok(Some(features));
                }
                _ => break,
            }
            let Some(minor) = features.version.minor.checked_sub(1) else { return Ok(None) };
            features.version = Version::v1(minor);
        }
        // Each round's modules lean on what the rounds before it left switched on.
        let rounds: [(Round, bool); 7] = [
            (snippets::extensions, true),
            (snippets::capabilities, true),
            (snippets::further_capabilities, is_thorough),
            (snippets::constructs, true),
            (snippets::further_constructs, is_thorough),
            (snippets::draws, true),
            (snippets::stages, true),
        ];
        for (round, _) in rounds.into_iter().filter(|&(_, is_played)| is_played) {
            let probes = round(&features);
            let is_shared = self.manner != Manner::Singly;
            let mut refused = Vec::new();
            for batch in probes.chunk_by(|a, b| is_shared && a.stage() == b.stage()) {
                self.sift(&features, batch, &mut refused)?;
            }
            refused.iter().for_each(|switch| switch.set(&mut features, false));
        }
        overrides::drop_dependents(&mut features);
        Ok(Some(features))
    }

    fn sift(
        &mut self,
        features: &Features,
        batch: &[Probe],
        refused: &mut Vec<Switch>,
    ) -> anyhow::Result<()> {
        let answer = self.ask(features, batch)?;
        if answer == Answer::Taken || self.has_ended {
            return Ok(());
        }
        if let [probe] = batch {
            if let Answer::Refused(why) = answer {
                refused.push(probe.switch.clone());
                self.left_out.push((probe.switch.name(), why));
            }
            return Ok(());
        }
        let (first, second) = batch.split_at(batch.len() / 2);
        self.sift(features, first, refused)?;
        self.sift(features, second, refused)
    }

    fn ask(&mut self, features: &Features, batch: &[Probe]) -> anyhow::Result<Answer> {
        if self.has_ended {
            return Ok(Answer::Taken);
        }
        match (self.send)(&module::assemble(features, batch, self.manner == Manner::Thorough)?)? {
            Response::Refused(why) | Response::Unsupported(why) => Ok(Answer::Refused(why)),
            Response::Translated(bytes) if binary::is_spirv(&bytes) => Ok(Answer::Taken),
            // What is left on by mistake gets the probes that lean on it refused.
            Response::TimedOut if self.manner == Manner::Singly => {
                bail!(
                    "a tiny module ran out of time: the machine is too busy, or --timeout too short"
                )
            }
            _ => {
                self.has_ended = self.manner == Manner::Together;
                Ok(Answer::Failed)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Inventory;
    use assay_ir::{Construct, Op, spirv::Capability, text::disassemble};

    const BOTH: [Environment; 2] = [Environment::Vulkan, Environment::OpenCl];

    fn probe(mut answer: impl FnMut(&str) -> Option<Response>) -> Vec<Features> {
        let mut send = |words: &[u32]| {
            let copy = Response::Translated(binary::bytes_from_words(words));
            Ok(answer(&disassemble(words)?).unwrap_or(copy))
        };
        tool(&BOTH, Manner::Together, &mut send).unwrap()
    }

    #[test]
    fn a_refusal_switches_off_its_feature_alone() {
        let dislikes = ["OpCapability Kernel", "OpTypeFloat 64", "OpSMod"];
        let found = probe(|text| {
            dislikes.iter().any(|each| text.contains(each)).then(|| Response::Refused("no".into()))
        });
        let [features] = &found[..] else { panic!("it takes kernels") };
        let everything = Features::everything(Environment::Vulkan);
        let gone: Vec<_> = everything.capabilities.difference(&features.capabilities).collect();
        assert_eq!(gone, [&Capability::Float64]);
        assert_eq!(features.refused, [Construct::Op(Op::SMod)].into());
    }

    #[test]
    fn a_capability_goes_if_what_it_brings_is_refused() {
        let everything = Features::everything(Environment::Vulkan);
        for (disliked, lost) in [
            ("OpExecutionModeId", &["FloatControls2", "maintenance4"][..]),
            ("RoundingModeRTZ 16", &["rounding-mode-rtz-f16"]),
            ("OpTypeUntypedPointerKHR", &["UntypedPointersKHR"]),
            ("OpSUDotAccSat", &["OpSUDotAccSat"]),
        ] {
            let found =
                probe(|text| text.contains(disliked).then(|| Response::Refused("no".into())));
            let [found, most] =
                [&found[0], &everything].map(|it| Inventory::of(std::slice::from_ref(it)));
            assert_eq!(found.lacks_of(&most), lost);
        }
    }

    #[test]
    fn a_stage_or_a_varying_that_is_refused_is_switched_off() {
        let most = Inventory::of(&[Features::everything(Environment::Vulkan)]);
        for (disliked, lost) in [
            ("OpEntryPoint Fragment", "draws"),
            ("OpEntryPoint TessellationEvaluation", "Tessellation"),
            ("OpSetMeshOutputsEXT", "MeshShadingEXT"),
            (" Component 1", "Decoration:Component"),
            ("OpKill", "OpKill"),
        ] {
            let found =
                probe(|text| text.contains(disliked).then(|| Response::Refused("no".into())));
            assert_eq!(Inventory::of(&found[..1]).lacks_of(&most), [lost]);
        }
    }

    #[test]
    fn a_library_whose_probe_runs_out_of_time_has_no_known_features() {
        assert!(tool(&BOTH, Manner::Singly, &mut |_| Ok(Response::TimedOut)).is_err());
    }

    #[test]
    fn a_broken_tool_keeps_every_feature() {
        let garbage = Response::Translated(b"garbage".to_vec());
        for response in [Response::TimedOut, Response::Crashed("abort".into()), garbage] {
            let mut sent = 0;
            let found = probe(|_| {
                sent += 1;
                Some(response.clone())
            });
            assert_eq!((found, sent), (BOTH.map(Features::everything).into(), 1));
        }
        assert_eq!(probe(|_| Some(Response::Refused("no".into()))), BOTH.map(Features::everything));
    }
}
