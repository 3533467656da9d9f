//! Generated programs through a compiler in this process, against the interpreter.

use super::{draw, fail};
use crate::finding::{self, FindingFolders};
use anyhow::bail;
use assay_oracle::{
    case::Case,
    judge::{JudgeOptions, judge_sampling},
    target::Target,
    verdict::Verdict,
};
use assay_targets::console;
use assay_triage::{Registry, recognise::Prior, reduce::Stop};
use std::{
    env, panic, process,
    sync::{LazyLock, Mutex, atomic::AtomicBool},
};

/// Ids of faults to switch on in `builtin`, with commas between them.
const FAULTS: &str = "SPIRV_ASSAY_FAULT";
/// A folder. If it is set, findings are reduced into it, and do not end the fuzzing.
const FINDINGS: &str = "SPIRV_ASSAY_FINDINGS";

pub fn differential(bytes: &[u8]) {
    static BUILTIN: LazyLock<Mutex<Session>> = LazyLock::new(|| {
        Session::start(|| {
            assay_targets::builtin::factory("builtin", &env::var(FAULTS).unwrap_or_default())?
                .connect()
        })
    });
    BUILTIN.lock().expect("a failure ends the process").take(bytes);
}

#[cfg(feature = "naga")]
pub fn naga(bytes: &[u8]) {
    static NAGA: LazyLock<Mutex<Session>> =
        LazyLock::new(|| Session::start(assay_targets::naga_in_process));
    NAGA.lock().expect("a failure ends the process").take(bytes);
}

struct Session {
    target: Box<dyn Target>,
    findings: Option<Registry<FindingFolders>>,
}

impl Session {
    fn start(connect: impl FnOnce() -> anyhow::Result<Box<dyn Target>>) -> Mutex<Self> {
        // libFuzzer's hook aborts even at a panic that is caught, and so before the case is saved.
        drop(panic::take_hook());
        let options = assay_triage::Options {
            reduce: true,
            fuel: JudgeOptions::default().fuel,
            max_findings: None,
        };
        let session = connect().and_then(|target| {
            let findings =
                env::var_os(FINDINGS).map(|folder| finding::open(folder.as_ref(), &[], options));
            Ok(Self { target, findings: findings.transpose()? })
        });
        Mutex::new(session.unwrap_or_else(|error| {
            console::complain(format!("error: {error:#}"));
            process::exit(2)
        }))
    }

    fn take(&mut self, bytes: &[u8]) {
        let case = draw(bytes, &self.target.info().features);
        if let Err(error) = self.hold(&case) {
            fail(&case, &format!("{error:#}"));
        }
    }

    fn hold(&mut self, case: &Case) -> anyhow::Result<()> {
        let judgement = judge_sampling(case, &mut *self.target, &JudgeOptions::default())?;
        let reason = judgement.reason.as_deref().unwrap_or_default();
        match (judgement.verdict, &self.findings) {
            (Verdict::Undefined, _) => bail!("the generator wrote an undefined program: {reason}"),
            (verdict, None) if verdict.is_finding() => {
                bail!("{}: {reason}", self.target.info().selector)
            }
            (verdict, Some(findings)) if verdict.is_finding() => {
                let stop = Stop {
                    deadline: None,
                    interrupt: &AtomicBool::new(false),
                    keep_unfinished: false,
                };
                for new in findings
                    .examine(case, &judgement, &mut *self.target, &stop, Prior::default())?
                    .new
                {
                    console::complain(format!("finding {}: {}", new.id, new.summary));
                }
            }
            _ => {}
        }
        Ok(())
    }
}
